// Has Citus split our aggregates, and not take them for the built-ins of the same names.
#pragma once

#include "pg/trees/planning.hpp"

namespace partials::citus {

// Changes no planning on a server without Citus.
void register_hooks();

// Citus has the server plan a statement over its tables only to watch which conditions meet. It
// must not see the joins that we try, and has no use for our paths.
bool discards_plan(const PlannerInfo *root);

} // namespace partials::citus
