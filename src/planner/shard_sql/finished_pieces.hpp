// A piece whose FILTER or argument a shard cannot compute.
#pragma once

#include "planner/shard_sql/selector.hpp"

namespace partials {

// The piece of one of the shard's groups, over what this selects; null if there is no way.
// It is NULL, even for a count, where no row contributes.
Expr *finished_piece(Selector &selector, const Piece &piece);

} // namespace partials
