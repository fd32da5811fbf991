// A mirrored join has the server's own join beside it, so the subqueries that they read are each
// planned twice. The server expects to finish a subquery's plan once.
#pragma once

#include "pg/list.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// The planners of the query's subqueries in FROM, at any depth.
List *subquery_planners(const PlannerInfo *root);

// Why one of them cannot be planned twice, or null.
const char *why_no_second_plan(const PlannerInfo *root);

// Call this once both plans are made.
void allow_second_plan(const PlannerInfo *root);

// A planner by which the server can finish, as an InitPlan, part of `root`'s own query.
PlannerInfo *planner_for_init_plan(const PlannerInfo *root);

} // namespace partials
