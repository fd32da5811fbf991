// Lets a cached plan depend on settings and labels, which the server's plan cache knows nothing of.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// Has the plan made again once TimeZone or timezone_abbreviations is set.
void record_plan_zone_dependency(PlannerInfo *root);

// Has the plan made again once the labels of any enum change.
void record_plan_enum_dependency(PlannerInfo *root);

// Has the plan made again once one of the extension's settings that steer the planner changes.
void record_plan_settings_dependency(PlannerInfo *root);
void announce_settings_change();

// The assign hook of such a setting.
template <typename Value, const Value &Setting>
void replan_on_change(Value value, void * /*extra*/) {
    if (value != Setting)
        announce_settings_change();
}

} // namespace partials
