#include "planner/inputs/rows.hpp"

#include "pg/trees/expressions.hpp"
#include "planner/conditions.hpp"
#include "planner/costs/merge_cost.hpp"
#include "planner/inputs/ways.hpp"
#include "planner/mirrors/pruning.hpp"
#include "planner/mirrors/registry.hpp"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
}

namespace partials {
namespace {

// An ordinary Agg that groups by the keys and by every set of values. No plan node only filters, so
// rows that fail the level's conditions get a group of their own, which HAVING drops.
class RowAggregate {
public:
    RowAggregate(const QueryLevel *level, const Layout &layout)
        : level_(level), layout_(layout), passes_(tested_in_turn(level->conditions)),
          rows_(create_empty_pathtarget()) {
        List *pieces = NIL;
        for (const Column *column : each<Column>(layout.columns())) {
            Expr *result = as_expr(translate(level, as_node(column->source)));
            if (column->groups()) {
                result = add_key(only_where(passes_, result));
                if (column->role == Column::Role::value)
                    values_ = lappend(values_, result);
            } else {
                pieces = lappend(pieces, column->source);
                result = part_sent(*column->piece, with_filter(castNode(Aggref, result)));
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
        const auto project = [&](Path *path) { return projected(input, path); };
        const List *partial = input->rel->partial_pathlist;
        ways_ = lappend(
            ways_, palloc_copy(Way{project(input->rel->cheapest_total_path),
                                   partial == NIL ? nullptr : project(nth<Path>(partial, 0))}));
    }

    Path *path() const {
        const auto aggregate = [&](Path *rows) {
            if (layout_.first_rows() != nullptr)
                return first_of(rows, NIL);
            return cheapest_of(aggregate_paths(level_->root, shape_over(rows, clauses_), rows));
        };
        return cheaper_way(level_->root, rows_relation(), ways_, aggregate_cost_per_row(layout_),
                           aggregate);
    }

    // Groups one input's rows as they come from `scan`, whose order begins as `order` does.
    Path *stream(const Input *input, Path *scan, const List *order) const {
        PlannerInfo *root = level_->root;
        List *clauses = own_clauses(order);
        List *others = list_copy(clauses_);
        for (const SortGroupClause *clause : each<SortGroupClause>(clauses))
            others =
                list_delete_ptr(others, get_sortgroupref_clause(clause->tleSortGroupRef, clauses_));
        if (!grouping_is_sortable(others))
            return nullptr;
        clauses = list_concat(clauses, others);
        Path *rows = sorted_by(root, clauses, rows_of(input, scan), scan->pathkeys);
        return sorted_aggregate_path(root, shape_over(rows, clauses), rows);
    }

    // One input's first rows, with no more sorting than the order of `scan` leaves to do.
    Path *first_rows(const Input *input, Path *scan) const {
        return first_of(rows_of(input, scan), scan->pathkeys);
    }

private:
    Path *first_of(Path *rows, List *known_order) const {
        List *keys = own_clauses(layout_.first_rows()->keys);
        if (passes_ != nullptr)
            keys = lappend(keys, llast(clauses_));
        Path *first = first_rows_path(level_->root, shape_over(rows, keys),
                                      own_clauses(layout_.first_rows()->order), rows, known_order);
        first->pathkeys = NIL; // they are over the columns as the level has them
        return first;
    }

    // The query's clauses, with the labels that their columns have here.
    List *own_clauses(const List *wanted) const {
        List *clauses = deep_copy(wanted);
        for (SortGroupClause *clause : each<SortGroupClause>(clauses))
            clause->tleSortGroupRef = layout_.position_of(clause) + 1;
        return clauses;
    }

    Path *rows_of(const Input *input, Path *scan) const {
        return append_path(level_->root, rows_relation(), list_make1(projected(input, scan)));
    }

    Path *projected(const Input *input, Path *scan) const {
        PathTarget *target = target_of(within(input, as_node(rows_->exprs)), rows_);
        return &create_projection_path(level_->root, input->rel, scan, target)->path;
    }

    RelOptInfo *rows_relation() const {
        PathTarget *rows = target_of(as_node(rows_->exprs), rows_);
        rows->cost = {};
        return with_target(pruned_by_mirrors(level_, level_->rel), rows);
    }

    AggShape shape_over(const Path *rows, List *clauses) const {
        PlannerInfo *root = level_->root;
        const PathTarget unlabelled{};
        RelOptInfo *rel = with_target(rows->parent, target_of(as_node(results_), &unlabelled));
        rel->consider_parallel =
            rel->consider_parallel && is_parallel_safe(root, as_node(results_));
        List *keys = get_sortgrouplist_exprs(clauses, make_tlist_from_pathtarget(rows_));
        return {rel, clauses != NIL, clauses, passes_ != nullptr ? list_make1(passes_) : NIL,
                estimate_groups_of_values(root, list_difference_ptr(keys, values_), values_,
                                          rows->rows)};
    }

    Expr *add_key(Expr *key) {
        // Among first rows a column needs only its label, and may be of a type with no equality.
        SortGroupClause *clause = default_grouping(key);
        if (clause == nullptr)
            clause = makeNode(SortGroupClause);
        clause->tleSortGroupRef = list_length(clauses_) + 1;
        clauses_ = lappend(clauses_, clause);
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
    List *values_ = NIL; // those of the keys that are the layout's values
    List *clauses_ = NIL;
    List *ways_ = NIL;
};

} // namespace

Offer offer_from_rows_in_order(const Input *input, const Request &request) {
    const Paging *paging = request.paging;
    if (paging == nullptr || !paging->streams || input->level->through != nullptr ||
        request.layout.first_rows() != nullptr)
        return {};
    const RowAggregate rows(input->level, request.layout);
    const auto cost_of_page = [&](const Path *path) {
        return path->startup_cost + paging->share * (path->total_cost - path->startup_cost);
    };
    Path *best = nullptr;
    for (Path *scan : each<Path>(input->rel->pathlist)) {
        if (scan->param_info != nullptr || scan->pathkeys == NIL ||
            linitial(scan->pathkeys) != linitial(paging->pathkeys))
            continue;
        Path *stream = rows.stream(input, scan, paging->order);
        if (stream != nullptr && (best == nullptr || cost_of_page(stream) < cost_of_page(best)))
            best = stream;
    }
    const Path *usual = input->rel->cheapest_total_path;
    const Cost whole = usual->total_cost + usual->rows * aggregate_cost_per_row(request.layout);
    return best != nullptr && cost_of_page(best) < whole ? Offer::of(best, true) : Offer{};
}

Offer offer_first_rows_in_order(const Input *input, const Request &request) {
    if (request.layout.first_rows() == nullptr)
        return {};
    const RowAggregate rows(input->level, request.layout);
    const auto first_rows = [&](Path *scan) {
        Path *first = rows.first_rows(input, scan);
        const Paging *paging = request.paging;
        if (paging == nullptr || paging->limit == nullptr)
            return first;
        return &create_limit_path(input->level->root, first->parent, first, nullptr,
                                  as_node(paging->limit), LIMIT_OPTION_COUNT, 0,
                                  static_cast<int64>(clamp_row_est(paging->groups)))
                    ->path;
    };
    List *paths = NIL;
    for (Path *scan : each<Path>(input->rel->pathlist))
        if (scan->param_info == nullptr && scan->pathkeys != NIL)
            paths = lappend(paths, first_rows(scan));
    Path *best = cheapest_of(paths);
    if (best == nullptr ||
        best->total_cost > first_rows(input->rel->cheapest_total_path)->total_cost)
        return {};
    return Offer::of(best);
}

Path *aggregated_rows(const QueryLevel *level, const List *inputs, const Layout &layout) {
    return with_mirrors_announced(level->root, [&] {
        RowAggregate rows(level, layout);
        for (const Input *input : each<Input>(inputs))
            rows.add(input);
        return rows.path();
    });
}

} // namespace partials
