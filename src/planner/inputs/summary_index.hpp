// The summary indexes through which a fused scan could read its table.
#pragma once

#include "planner/costs/fused_cost.hpp"

namespace partials {

// Of a column's values with the order of its rows; 0 if unknown.
double correlation_of(PlannerInfo *root, Expr *column);

// Those of the table, or of its smallest summary index. It is cheap to ask.
BlockNumber fewest_pages_to_read(const RelOptInfo *table);

// A fused::IndexUse for each that can spare the scan some of the heap.
List *summary_index_uses(const fused::Scan &scan, const fused::Feeds &feeds);

// The columns that an expression, or a list of them, reads: each once.
List *columns_of(const void *expression);

} // namespace partials
