// The last resort for a piece that has no formula over equal rows, such as a tally of a dimension's
// column: each joined partial row is repeated as often as it counts, and aggregated here.
#pragma once

#include "planner/joins/lowering.hpp"

namespace partials {

// `joined` has the outputs of a lowering that repeats rows, and stands for about `count` of them.
// The result has the wanted layout.
Path *repeated_and_aggregated(PlannerInfo *root, const Layout &wanted, Path *joined, double count);

} // namespace partials
