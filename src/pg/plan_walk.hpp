// Visits the nodes of a finished plan. The server has a walker only for running ones.
#pragma once

#include <initializer_list>

#include "pg/list.hpp"

extern "C" {
#include "nodes/execnodes.h"
#include "nodes/plannodes.h"
}

namespace partials {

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
    else if (IsA(plan, CustomScan))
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

} // namespace partials
