#include <algorithm>

#include "planner/subplans.hpp"

#include "pg/trees/walk.hpp"
#include "planner/mirrors/second_plan.hpp"

extern "C" {
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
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

bool runs_with_changing_parameters(const PlannerInfo *root) {
    for (const PlannerInfo *outer = root->parent_root; outer != nullptr; outer = outer->parent_root)
        if (outer->plan_params != NIL || outer->hasRecursion)
            return true;
    return false;
}

bool reads_one_table(PlannerInfo *root) {
    int table = 0;
    return bms_get_singleton_member(root->all_baserels, &table) &&
           planner_rt_fetch(table, root)->rtekind == RTE_RELATION;
}

// The conditions of a lone table are never repeated within a node.
Node *repeatable_expressions(PlannerInfo *root) {
    List *parts = list_make2(root->processed_tlist, root->parse->havingQual);
    if (reads_one_table(root))
        return as_node(parts);
    for (PlannerInfo *planner : each<PlannerInfo>(lcons(root, subquery_planners(root))))
        parts = lappend(parts, list_make3(planner->processed_tlist, planner->append_rel_list,
                                          planner->parse->jointree));
    return as_node(parts);
}

bool is_hashed(Node *node) {
    return IsA(node, SubPlan) && castNode(SubPlan, node)->useHashTable;
}

} // namespace

// Each copy of a hashed subquery has its own table, but they share the plan. The first to run it
// again clears the mark by which the others would know that its parameters had changed.
const char *why_subplans_cannot_be_repeated(PlannerInfo *root) {
    if (runs_with_changing_parameters(root) && any_node(repeatable_expressions(root), is_hashed))
        return "the aggregation reads an outer query's values and has a hashed subquery; write "
               "that as a join";
    return nullptr;
}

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
