// Set-returning functions over a fact's own columns.
#pragma once

#include "planner/joins/star.hpp"

namespace partials {

// True if the fact has shards, none of them inside a subquery, and they all have this function.
bool shards_have_set(const QueryLevel *fact, const RelOptInfo *table);

// True if a step to such a function does no more than a shard's FROM clause can.
bool only_expands(const Step &step);

// True if the step could raise an error on some row.
bool expansion_may_fail(PlannerInfo *root, const Step &step);

// Has the fact's shards make the star's expansions. Its other inputs become one, of expanded rows.
void expand_fact(const Star &star, QueryLevel *fact);

// The call, if the step is an inner join to one function with one column; otherwise null. It can
// then run on partial rows that have its arguments, in place of the columns that those are made of.
FuncExpr *lone_set_of(PlannerInfo *root, const Step &step);

// The conditions on the rows of a step to a function, in the server's order.
List *conditions_of_set(PlannerInfo *root, const Step &step);

// The function's columns that the query reads, if only in the function's own conditions.
List *columns_read_of_set(const Step &step);

} // namespace partials
