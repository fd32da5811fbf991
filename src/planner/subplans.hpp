// Subqueries that the server evaluates through a hash table.
#pragma once

#include "exec/fused/loop.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// The server plans some subqueries twice, hashed and not, and later keeps the one that suits the
// number of rows that the node puts out. A fused scan evaluates far more rows than that. This is
// the task with one plan left for each subquery, for a process that reads `share` of the table.
fused::Task with_subplans_chosen(PlannerInfo *root, const RelOptInfo *table,
                                 const fused::Task &task, double share);

// Splitting may copy any expression of the query. Null unless a subquery would not survive that.
const char *why_subplans_cannot_be_repeated(PlannerInfo *root);

} // namespace partials
