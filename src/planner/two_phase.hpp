// Plans an aggregation in two phases: inputs send partial results, and one Agg merges them.
#pragma once

#include "planner/grouping.hpp"

namespace partials {

// Adds our paths to the server's, puts them in their place, or leaves the query alone.
void plan_in_two_phases(const Grouping &grouping);

} // namespace partials
