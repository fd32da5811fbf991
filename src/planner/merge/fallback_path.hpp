// Chooses the plan that a merge of fused scans can give way to: see exec/fallback.hpp.
#pragma once

#include "planner/grouping.hpp"
#include "planner/inputs/offer.hpp"

namespace partials {

// The server's cheapest path that can stand in for `merge`, or null. Call it before add_path(),
// which frees the paths that it drops.
Path *fallback_path(const Grouping &grouping, const Layout &layout, const Path *merge);

// True if the groups are estimated from statistics that are not outgrown, with no guess. A local
// plan needs that if it has no fallback.
bool groups_are_known(const Grouping &grouping, const Layout &layout, const Terms &terms);

} // namespace partials
