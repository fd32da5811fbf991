// What a fused scan costs, in the units of the plans that it competes with.
#pragma once

#include "exec/fused/piece.hpp"

namespace partials::fused {

// Sets the rows and costs of a path whose workers are already chosen.
void cost_fused_scan(Path &path, const FusedRequest &request, const Pieces &pieces);

} // namespace partials::fused
