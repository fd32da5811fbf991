// A piece whose FILTER or argument a shard cannot compute.
#pragma once

#include "plan/layout.hpp"
#include "planner/shard_sql/finished_values.hpp"

namespace partials {

// The piece of one of the shard's groups, over what this selects; null if there is no way.
// It is NULL, even for a count, where no row contributes.
Expr *finished_piece(Sender &sender, const Piece &piece, Place place = {});

// True if computing the piece over rows that stock skips raises no error.
bool is_safe_for_all_rows(const Piece &piece);

// An input that groups sends nothing for no rows. A declared merge may need its one row even then.
bool needs_row_for_no_rows(const Layout &layout);

} // namespace partials
