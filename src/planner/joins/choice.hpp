// Chooses a route for each dimension.
#pragma once

#include "planner/joins/lowering.hpp"

namespace partials {

// The routes' mirrors are planned.
Routes *choose_routes(const Star &star, const Layout &wanted);

// The conditions by which the fact drops rows, in the best order.
List *lookup_conditions(const Routes *routes);

} // namespace partials
