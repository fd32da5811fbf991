// What a fused scan costs, in the units of the plans that it competes with.
#pragma once

#include "exec/fused/groups/feeds.hpp"

namespace partials::fused {

// Sets the rows and costs of a path whose workers are already chosen.
void cost_fused_scan(Path &path, const FusedRequest &request, const Feeds &pieces);

} // namespace partials::fused
