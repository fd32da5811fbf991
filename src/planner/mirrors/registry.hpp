// Leads from a lookup, wherever it has been copied or translated to, back to its mirror.
#pragma once

#include "planner/inputs/levels.hpp"
#include "planner/mirrors/mirror.hpp"

extern "C" {
#include "nodes/plannodes.h"
}

namespace partials {

// For as long as the current memory context lasts.
void remember_mirror(Mirror *mirror);

// Null for anything but a lookup in a mirror of the statement that `root` is part of.
Mirror *mirror_behind(const PlannerInfo *root, const Node *expression);

// The input's relation, or a copy with as many rows as the lookups of its level are to leave.
RelOptInfo *after_lookups(const Input *input);

// An InitPlan that sets the statement's mirrors and has no plan, or null if there are none.
SubPlan *announcement_of_mirrors(const PlannerInfo *root);

// The server lets workers read a parameter only if an InitPlan sets it, and a mirror gets its own
// only once its plan is chosen. So paths that may read mirrors are made inside this.
template <typename Body>
auto with_mirrors_announced(PlannerInfo *root, Body body) {
    SubPlan *announcement = announcement_of_mirrors(root);
    if (announcement != nullptr)
        root->init_plans = lappend(list_copy(root->init_plans), announcement);
    auto result = body();
    if (announcement != nullptr)
        root->init_plans = list_delete_ptr(list_copy(root->init_plans), announcement);
    return result;
}

} // namespace partials
