// Lets a cached plan depend on settings, which the server's plan cache knows nothing of.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// Has the plan made again once TimeZone or timezone_abbreviations is set.
void record_plan_zone_dependency(PlannerInfo *root);

} // namespace partials
