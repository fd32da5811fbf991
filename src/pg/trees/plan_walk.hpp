// Visits the nodes of a finished plan. The server has a walker only for running ones.
#pragma once

#include <initializer_list>

#include "pg/list.hpp"

extern "C" {
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "nodes/plannodes.h"
}

namespace partials {

// Among a custom scan's flags: its `custom_plans` run only if its own plan turns out not to serve.
constexpr uint32 has_spare_plans = uint32{1} << 31;

// For a plan that is initialized once the query runs. It may share a WITH query's rows with an
// InitPlan, which lacks this flag, and may ask no more of them than that did.
inline int flags_for_late_plan(int flags) {
    return flags & ~EXEC_FLAG_SKIP_TRIGGERS;
}

// Spare plans are left out.
template <typename Visit>
void for_each_plan_node(const Plan *plan, const Visit &visit) {
    if (plan == nullptr)
        return;
    visit(plan);
    List *members = NIL;
    if (IsA(plan, Append))
        members = reinterpret_cast<const Append *>(plan)->appendplans;
    else if (IsA(plan, MergeAppend))
        members = reinterpret_cast<const MergeAppend *>(plan)->mergeplans;
    else if (IsA(plan, CustomScan) &&
             (reinterpret_cast<const CustomScan *>(plan)->flags & has_spare_plans) == 0)
        members = reinterpret_cast<const CustomScan *>(plan)->custom_plans;
    else if (IsA(plan, SubqueryScan))
        members = list_make1(reinterpret_cast<const SubqueryScan *>(plan)->subplan);
    for (const Plan *member : each<Plan>(members))
        for_each_plan_node(member, visit);
    for_each_plan_node(plan->lefttree, visit);
    for_each_plan_node(plan->righttree, visit);
}

// The nodes that a running one reads rows from. The server's walker also enters its subplans.
template <typename Visit>
void for_each_child(PlanState *node, const Visit &visit) {
    if (IsA(node, AppendState))
        for (int index = 0; index < castNode(AppendState, node)->as_nplans; ++index)
            visit(castNode(AppendState, node)->appendplans[index]);
    else if (IsA(node, MergeAppendState))
        for (int index = 0; index < castNode(MergeAppendState, node)->ms_nplans; ++index)
            visit(castNode(MergeAppendState, node)->mergeplans[index]);
    else if (IsA(node, SubqueryScanState))
        visit(castNode(SubqueryScanState, node)->subplan);
    for (PlanState *child : {node->lefttree, node->righttree})
        if (child != nullptr)
            visit(child);
}

// The main plan of a running statement, and each of its subplans.
template <typename Visit>
void for_each_tree(const QueryDesc *query, Visit visit) {
    visit(query->planstate);
    for (PlanState *subplan : each<PlanState>(query->estate->es_subplanstates))
        if (subplan != nullptr)
            visit(subplan);
}

inline bool names_foreign_table(const PlannedStmt *statement) {
    for (const RangeTblEntry *entry : each<RangeTblEntry>(statement->rtable))
        if (entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_FOREIGN_TABLE)
            return true;
    return false;
}

// The inner side of a join, unless it cannot run before the outer side has given it parameters.
inline PlanState *independent_inner(const PlanState *join) {
    const bool waits =
        IsA(join, NestLoopState) && castNode(NestLoop, join->plan)->nestParams != NIL;
    return waits ? nullptr : innerPlanState(join);
}

} // namespace partials
