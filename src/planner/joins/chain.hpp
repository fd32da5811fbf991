// The joins above a fact's partial rows.
#pragma once

#include "planner/joins/lowering.hpp"

namespace partials {

// Joins the rows of `first` to each dimension, and makes the lowering's outputs of them. Null if
// the server has no way to make one of the joins.
Path *joined_path(const Star &star, const Routes *routes, const Lowering &lowering, Path *first);

// The same rows, of which none is made unless the star's gates are open.
Path *gated_path(const Star &star, Path *rows);

} // namespace partials
