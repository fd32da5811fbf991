#include "planner/splits/row_counts.hpp"

#include "pg/trees/expressions.hpp"
#include "pg/trees/relations.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
}

namespace partials {
namespace {

// A row whose columns are all NULL is still a row, and is counted.
bool is_always_a_row(const PlannerInfo *root, Expr *value) {
    if (IsA(value, PlaceHolderVar)) {
        const PlaceHolderVar *held = castNode(PlaceHolderVar, value);
        return !may_be_missing(root, held->phrels) && is_always_a_row(root, held->phexpr);
    }
    // The row of a view or subquery that was merged into the query.
    if (IsA(value, RowExpr))
        return !contain_volatile_functions(as_node(value));
    if (!IsA(value, Var) || castNode(Var, value)->varattno != InvalidAttrNumber)
        return false;
    const auto table = static_cast<int>(castNode(Var, value)->varno);
    const RTEKind kind = planner_rt_fetch(table, root)->rtekind;
    return (kind == RTE_RELATION || kind == RTE_SUBQUERY) &&
           !may_be_missing(root, bms_make_singleton(table));
}

} // namespace

Node *with_rows_counted(const PlannerInfo *root, Node *expression) {
    return replace_nodes(expression, [&](Node *node) -> Node * {
        if (!IsA(node, Aggref))
            return nullptr;
        const Aggref *call = castNode(Aggref, node);
        const bool counts_rows = call->aggfnoid == F_COUNT_ANY && call->aggdistinct == NIL &&
                                 is_always_a_row(root, argument_of(call, 0));
        return counts_rows ? as_node(call_aggregate(F_COUNT_, {}, call->aggfilter)) : node;
    });
}

} // namespace partials
