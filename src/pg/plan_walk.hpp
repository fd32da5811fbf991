// Visits the nodes of a finished plan. The server has a walker only for running ones.
#pragma once

#include "pg/list.hpp"

extern "C" {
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

} // namespace partials
