#include <algorithm>

#include "planner/subplans.hpp"

#include "pg/trees/walk.hpp"

extern "C" {
#include "optimizer/optimizer.h"
}

namespace partials {
namespace {

// The choice stays inside its AlternativeSubPlan, which is how the server learns that the plan is
// still needed when another node chooses the other one.
Expr *chosen_for(double rows, Expr *expression) {
    return as_expr(replace_nodes(as_node(expression), [&](Node *node) -> Node * {
        if (!IsA(node, AlternativeSubPlan))
            return nullptr;
        const auto cost = [&](const SubPlan *plan) {
            return plan->startup_cost + rows * plan->per_call_cost;
        };
        SubPlan *best = nullptr;
        for (SubPlan *plan : each<SubPlan>(castNode(AlternativeSubPlan, node)->subplans))
            if (best == nullptr || cost(plan) <= cost(best))
                best = plan;
        AlternativeSubPlan *choice = makeNode(AlternativeSubPlan);
        choice->subplans = list_make1(chosen_for(rows, as_expr(best)));
        return as_node(choice);
    }));
}

} // namespace

fused::Task with_subplans_chosen(PlannerInfo *root, const RelOptInfo *table,
                                 const fused::Task &task, double share) {
    if (!root->hasAlternativeSubPlans)
        return task;
    fused::Task chosen = task;
    chosen.keys = chosen.pieces = chosen.conditions = NIL;
    double reaching = table->tuples;
    for (Expr *condition : each<Expr>(task.conditions)) {
        // The server's own scan reckons with twice the rows that pass.
        const double rows = std::max(reaching, 2 * table->rows) * share;
        chosen.conditions = lappend(chosen.conditions, chosen_for(rows, condition));
        reaching *= clause_selectivity(root, as_node(condition), 0, JOIN_INNER, nullptr);
    }
    const auto for_passing_rows = [&](Expr *expression) {
        return chosen_for(table->rows * share, expression);
    };
    for (Expr *key : each<Expr>(task.keys))
        chosen.keys = lappend(chosen.keys, for_passing_rows(key));
    for (const Piece *piece : each<Piece>(task.pieces))
        chosen.pieces = lappend(chosen.pieces, palloc_copy(piece->rewritten(for_passing_rows)));
    return chosen;
}

} // namespace partials
