// The fact is the part of a join whose rows are grouped where they lie.
#pragma once

#include "planner/inputs/levels.hpp"

namespace partials {

// The inputs of the largest table or subquery in a join, with the tables that its shards can join
// to it. Null if there is none that could send partial rows.
QueryLevel *fact_of_join(const Input *join);

// The conditions of a sharded fact that have a subquery, which only the coordinator can run, and
// those that must not run before them. They are in the server's order.
List *conditions_held_back(PlannerInfo *root, RelOptInfo *fact);

// For an input of a fact, the sets of keys that its join adds, over the input's own columns.
List *keys_added_for(const Input *input);

// As translate_for_scan(), for an input that may be part of a fact. Null if the expression reads a
// dimension.
Expr *translate_through_joins(const Input *input, const Expr *expression);

} // namespace partials
