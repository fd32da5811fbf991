// Whether lookups in a mirror can do a step's work.
#pragma once

#include "planner/joins/route.hpp"

namespace partials {

// The route with a mirror, not yet planned, if the step can have one; otherwise group first.
JoinRoute *mirrored_if_possible(const Star &star, int index);

} // namespace partials
