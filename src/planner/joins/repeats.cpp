#include "planner/joins/repeats.hpp"

#include "pg/trees/expressions.hpp"
#include "planner/joins/hand_made.hpp"
#include "planner/paths.hpp"

extern "C" {
#include "optimizer/cost.h"
#include "optimizer/tlist.h"
#include "utils/fmgroids.h"
}

namespace partials {

Path *repeated_and_aggregated(PlannerInfo *root, const Layout &wanted, Path *joined, double count) {
    PathTarget *columns = by_position(joined->pathtarget);
    PathTarget *repeated = create_empty_pathtarget();
    int next = 0;
    const auto next_column = [&](Index label) {
        add_column_to_pathtarget(repeated, nth<Expr>(columns->exprs, next), label);
        return nth<Expr>(columns->exprs, next++);
    };
    PathTarget *results = create_empty_pathtarget();
    List *clauses = NIL;
    for (const Column *column : each<Column>(wanted.columns())) {
        if (column->groups()) {
            SortGroupClause *clause = default_grouping(column->source);
            clause->tleSortGroupRef = list_length(clauses) + 1;
            clauses = lappend(clauses, clause);
            add_column_to_pathtarget(results, next_column(clause->tleSortGroupRef), 0);
            continue;
        }
        Aggref *call = with_arguments(castNode(Aggref, column->source), NIL);
        call->aggfilter = column->piece->filter != nullptr ? next_column(0) : nullptr;
        for (TargetEntry *argument : each<TargetEntry>(call->args))
            argument->expr = next_column(0);
        add_column_to_pathtarget(results, part_sent(*column->piece, as_expr(call)), 0);
    }
    Expr *series = call_function(F_GENERATE_SERIES_INT8_INT8,
                                 {bigint_constant(1), nth<Expr>(columns->exprs, next)});
    castNode(FuncExpr, series)->funcretset = true;
    RelOptInfo *rel = with_target(joined->parent, columns);
    repeated->width = columns->width;
    Path *rows = with_set(root, renamed(root, rel, joined), repeated, series, count);
    const AggShape shape{with_target(rel, set_pathtarget_cost_width(root, results)), clauses != NIL,
                         clauses, NIL, joined->rows};
    return nth<Path>(aggregate_paths(root, shape, rows), 0);
}

} // namespace partials
