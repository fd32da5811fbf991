// What may differ if it is computed more or less often than the server's plan would compute it.
// The server's test for volatile functions stops at a subquery that it has already planned.
#pragma once

#include "pg/list.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// True if evaluating the expressions may call a volatile function, in a subquery or not.
bool has_volatile_call(const PlannerInfo *root, const void *expressions);

// True if computing the table or join may call a volatile function, or draw a sample.
bool is_volatile_relation(PlannerInfo *root, const RelOptInfo *rel);

// True if it has more than one right result, as a LIMIT has among ties.
bool chooses_rows_freely(PlannerInfo *root, const RelOptInfo *rel);

// True if the query reads a recursive CTE's last rows, whose scans all share one position.
bool reads_work_table(const PlannerInfo *root);

} // namespace partials
