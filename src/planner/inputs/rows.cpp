#include "planner/inputs/rows.hpp"

#include "pg/expressions.hpp"
#include "planner/estimate.hpp"
#include "planner/inputs/ways.hpp"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
}

namespace partials {
namespace {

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
        ways_ = lappend(
            ways_, palloc_copy(Way{project(input->rel->cheapest_total_path),
                                   partial == NIL ? nullptr : project(nth<Path>(partial, 0))}));
    }

    Path *path() const {
        PlannerInfo *root = level_->root;
        const PathTarget unlabelled{};
        PathTarget *results = target_of(as_node(results_), &unlabelled);
        List *having = passes_ != nullptr ? list_make1(passes_) : NIL;
        const auto aggregate = [&](Path *rows) {
            RelOptInfo *rel = with_target(rows->parent, results);
            rel->consider_parallel =
                rel->consider_parallel && is_parallel_safe(root, as_node(results->exprs));
            const AggShape shape{rel, clauses_ != NIL, clauses_, having,
                                 estimate_groups(root, keys_, rows->rows)};
            return cheapest_of(aggregate_paths(root, shape, rows));
        };
        PathTarget *rows = target_of(as_node(rows_->exprs), rows_);
        rows->cost = {};
        return cheaper_way(root, with_target(level_->rel, rows), ways_,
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
    List *ways_ = NIL;
};

} // namespace

Path *aggregated_rows(const QueryLevel *level, const List *inputs, const Layout &layout) {
    RowAggregate rows(level, layout);
    for (const Input *input : each<Input>(inputs))
        rows.add(input);
    return rows.path();
}

} // namespace partials
