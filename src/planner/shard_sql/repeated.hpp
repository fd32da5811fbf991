// Statistics of rows that all have the same argument.
#pragma once

#include "plan/piece.hpp"

namespace partials {

// The piece, without its filter, over `count` rows with its argument; the count is above zero.
// Null where no formula gives what adding the rows one by one would.
Expr *over_repeated_argument(const Piece &piece, Expr *count);

} // namespace partials
