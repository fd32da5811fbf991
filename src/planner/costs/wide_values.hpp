// Foresees values that do not fit an accumulator's fixed-width form.
#pragma once

#include "exec/fused/groups/feeds.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials::fused {

// True if statistics, types or a division suggest that many of the values are such.
bool expects_wide_values(PlannerInfo *root, const Feeds &feeds);

} // namespace partials::fused
