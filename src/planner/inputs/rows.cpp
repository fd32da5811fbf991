// Each table gets a fused scan where that is cheaper. The rows of all the other inputs go through
// one ordinary Agg, so that memory does not grow with the number of partitions.
#include "planner/inputs/rows.hpp"

#include "pg/expressions.hpp"
#include "planner/estimate.hpp"
#include "planner/paths.hpp"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
}

namespace partials {
namespace {

// The rows of several inputs, as one process would read them and as workers would.
class Alternatives {
public:
    void add(Path *serial, Path *partial) {
        serial_ = lappend(serial_, serial);
        if (partial != nullptr)
            partial_ = lappend(partial_, partial);
        else
            whole_ = lappend(whole_, serial);
    }

    bool empty() const { return serial_ == NIL; }

    // The cheaper way to append them all and apply `step` in each process.
    template <typename Step>
    Path *cheaper(PlannerInfo *root, RelOptInfo *rel, Cost merge_per_row, Step step) const {
        Path *serial = step(append_path(root, rel, serial_));
        Path *shared = parallel_append_path(root, rel, whole_, partial_);
        Path *partial = shared == nullptr ? nullptr : step(shared);
        if (partial == nullptr || !partial->parallel_safe || partial->parallel_workers == 0)
            return serial;
        Path *gathered = gather_path(root, partial);
        const auto cost = [&](const Path *path) {
            return path->total_cost + path->rows * merge_per_row;
        };
        return cost(gathered) < cost(serial) ? gathered : serial;
    }

private:
    List *serial_ = NIL;
    List *partial_ = NIL;
    List *whole_ = NIL;
};

Cost aggregate_cost_per_row(const Layout &layout) {
    return cpu_operator_cost * (list_length(layout.columns()) + 1);
}

// The fused scans of one table, for each branch.
struct FusedScans {
    List *serial = NIL;
    List *partial = NIL; // may hold nulls
};

FusedRequest fused_request(const Input *input, const List *columns) {
    PlannerInfo *root = input->level->root;
    FusedRequest request{root, input->rel, NIL, NIL, stand_in_target(root, columns), 1};
    for (const Column *column : each<Column>(columns)) {
        Expr *source = translate_for_scan(input, column->source);
        if (column->groups())
            request.keys = lappend(request.keys, source);
        else
            request.pieces = lappend(
                request.pieces, palloc_copy(FusedPiece{castNode(Aggref, source), column->needs}));
    }
    request.groups = estimate_groups(root, request.keys, input->rel->rows);
    return request;
}

// Empty where the table's usual plan is cheaper, or the only one.
FusedScans fused_scans(const Input *input, const Layout &layout) {
    const Path *usual = input->rel->cheapest_total_path;
    Cost budget = usual->total_cost + usual->rows * aggregate_cost_per_row(layout);
    // Each branch scans the table anew, and all must see the same rows.
    if (!fused_scan_enabled() || !might_fuse(input, budget) || input->level->conditions != NIL ||
        (layout.branch_count() > 1 &&
         contain_volatile_functions(as_node(input->rel->baserestrictinfo))))
        return {};
    budget *= layout.branch_count();
    FusedScans scans;
    for (int branch = 0; branch < layout.branch_count(); ++branch) {
        const FusedRequest request = fused_request(input, layout.columns_in(branch));
        Path *serial = fused_scan_path(request, false);
        if (serial == nullptr || (budget -= serial->total_cost) < 0)
            return {};
        scans.serial = lappend(scans.serial, serial);
        scans.partial = lappend(scans.partial,
                                serial->parallel_safe ? fused_scan_path(request, true) : nullptr);
    }
    return scans;
}

// Widens a branch's rows to the whole layout.
Path *with_null_columns(PlannerInfo *root, Path *path, const Layout &layout, int branch) {
    if (layout.branch_count() == 1)
        return path;
    PathTarget *target = create_empty_pathtarget();
    for (const Column *column : each<Column>(layout.columns()))
        add_column_to_pathtarget(
            target, column->is_in(branch) ? column->stand_in : null_like(column->stand_in), 0);
    target->width = path->pathtarget->width;
    return &create_projection_path(root, path->parent, path, target)->path;
}

Path *fused_branch(const QueryLevel *level, const List *tables, const Layout &layout, int branch) {
    Alternatives scans;
    for (const FusedScans *table : each<FusedScans>(tables))
        scans.add(nth<Path>(table->serial, branch), nth<Path>(table->partial, branch));
    RelOptInfo *rel =
        with_target(level->rel, stand_in_target(level->root, layout.columns_in(branch)));
    Path *path = scans.cheaper(level->root, rel, aggregate_cost_per_row(layout),
                               [](Path *appended) { return appended; });
    return with_null_columns(level->root, path, layout, branch);
}

// All of the conditions, each tested only where those before it hold; null if there are none.
Expr *in_turn(const List *conditions) {
    Expr *test = nullptr;
    for (Expr *condition : each<Expr>(conditions))
        test = only_where(test, condition);
    return test;
}

// An ordinary Agg that groups by the keys and by every set of values. No plan node only filters, so
// rows that fail the level's conditions get a group of their own, which HAVING drops.
class RowAggregate {
public:
    RowAggregate(const QueryLevel *level, const Layout &layout)
        : level_(level), layout_(layout), passes_(in_turn(level->conditions)),
          rows_(create_empty_pathtarget()) {
        List *pieces = NIL;
        for (const Column *column : each<Column>(layout.columns())) {
            Expr *result = as_expr(translate(level, as_node(column->source)));
            if (column->groups()) {
                result = add_key(only_where(passes_, result));
            } else {
                pieces = lappend(pieces, column->source);
                result = with_filter(castNode(Aggref, result));
            }
            results_ = lappend(results_, result);
        }
        if (passes_ != nullptr)
            add_key(passes_);
        const List *columns =
            pull_var_clause(as_node(pieces), PVC_RECURSE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS);
        add_new_columns_to_pathtarget(rows_, castNode(List, translate(level, as_node(columns))));
    }

    void add(const Input *input) {
        PathTarget *target = target_of(within(input, as_node(rows_->exprs)), rows_);
        const auto project = [&](Path *path) {
            return &create_projection_path(level_->root, input->rel, path, target)->path;
        };
        const List *partial = input->rel->partial_pathlist;
        inputs_.add(project(input->rel->cheapest_total_path),
                    partial == NIL ? nullptr : project(nth<Path>(partial, 0)));
    }

    bool empty() const { return inputs_.empty(); }

    Path *path() const {
        PlannerInfo *root = level_->root;
        const PathTarget unlabelled{};
        PathTarget *results = target_of(as_node(results_), &unlabelled);
        List *having = passes_ != nullptr ? list_make1(passes_) : NIL;
        const auto aggregate = [&](Path *rows) {
            RelOptInfo *rel = with_target(rows->parent, results);
            rel->consider_parallel =
                rel->consider_parallel && is_parallel_safe(root, as_node(results->exprs));
            const AggShape aggregation{rel, clauses_ != NIL, clauses_, having,
                                       estimate_groups(root, keys_, rows->rows)};
            return cheapest_of(aggregate_paths(root, aggregation, rows));
        };
        PathTarget *rows = target_of(as_node(rows_->exprs), rows_);
        rows->cost = {};
        return inputs_.cheaper(root, with_target(level_->rel, rows),
                               aggregate_cost_per_row(layout_), aggregate);
    }

private:
    Expr *add_key(Expr *key) {
        SortGroupClause *clause = default_grouping(key);
        clause->tleSortGroupRef = list_length(clauses_) + 1;
        clauses_ = lappend(clauses_, clause);
        keys_ = lappend(keys_, key);
        add_column_to_pathtarget(rows_, key, clause->tleSortGroupRef);
        return key;
    }

    Expr *with_filter(const Aggref *piece) const {
        Aggref *copy = palloc_copy(*piece);
        copy->aggfilter =
            piece->aggfilter != nullptr ? only_where(passes_, piece->aggfilter) : passes_;
        return as_expr(copy);
    }

    PathTarget *target_of(Node *expressions, const PathTarget *labels) const {
        PathTarget *target = create_empty_pathtarget();
        target->exprs = castNode(List, expressions);
        target->sortgrouprefs = labels->sortgrouprefs;
        return set_pathtarget_cost_width(level_->root, target);
    }

    const QueryLevel *level_;
    const Layout &layout_;
    Expr *passes_;
    PathTarget *rows_; // what the Agg reads
    List *results_ = NIL;
    List *keys_ = NIL;
    List *clauses_ = NIL;
    Alternatives inputs_;
};

} // namespace

bool might_fuse(const Input *input, Cost cost) {
    const RelOptInfo *rel = input->rel;
    return IS_SIMPLE_REL(rel) && rel->rtekind == RTE_RELATION && !input->is_foreign() &&
           rel->pages * seq_page_cost < cost;
}

LocalPaths local_paths(const QueryLevel *level, const List *inputs, const Layout &layout) {
    List *fused = NIL;
    RowAggregate rows(level, layout);
    for (const Input *input : each<Input>(inputs)) {
        const FusedScans scans = fused_scans(input, layout);
        if (scans.serial != NIL)
            fused = lappend(fused, palloc_copy(scans));
        else
            rows.add(input);
    }
    LocalPaths result{.fused = fused != NIL};
    for (int branch = 0; result.fused && branch < layout.branch_count(); ++branch)
        result.paths = lappend(result.paths, fused_branch(level, fused, layout, branch));
    if (!rows.empty())
        result.paths = lappend(result.paths, rows.path());
    return result;
}

} // namespace partials
