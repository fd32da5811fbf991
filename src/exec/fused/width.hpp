// Foresees values that do not fit an accumulator's fixed-width form.
#pragma once

#include "exec/fused/piece.hpp"

namespace partials::fused {

// True if statistics, types or a division suggest that many of the values are such.
bool expects_wide_values(PlannerInfo *root, const Pieces &pieces);

} // namespace partials::fused
