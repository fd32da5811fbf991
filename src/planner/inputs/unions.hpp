// The arms of a UNION ALL that the server could not flatten, as when they differ in type.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

struct UnionArm {
    RelOptInfo *rel; // a subquery, with a path
    List *columns;   // Expr: each column of the union, over the arm's own
};

// Empty unless the query is nothing but a UNION ALL.
List *union_arms(PlannerInfo *root);

} // namespace partials
