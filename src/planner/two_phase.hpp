// Plans an aggregation in two phases: inputs send partial results, and one Agg merges them.
#pragma once

namespace partials {

// Installs the planner's hooks and setting.
void register_planner();

} // namespace partials
