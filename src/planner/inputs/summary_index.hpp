// The summary indexes through which a fused scan could read its table.
#pragma once

#include "planner/fused_cost.hpp"

namespace partials {

// A cheap test of whether a table has any that may be used.
bool has_summary_index(const RelOptInfo *table);

// A fused::IndexUse for each that can spare the scan some of the heap.
List *summary_index_uses(const fused::Scan &scan, const fused::Feeds &feeds);

} // namespace partials
