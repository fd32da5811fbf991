// Chooses the plan that a merge of fused scans can give way to: see exec/fallback.hpp.
#pragma once

#include "plan/layout.hpp"
#include "planner/grouping.hpp"

namespace partials {

// The server's cheapest path that can stand in for `merge`, or null. Call it before add_path(),
// which frees the paths that it drops.
Path *fallback_path(const Grouping &grouping, const Layout &layout, const Path *merge);

} // namespace partials
