// The planner's settings.
#pragma once

namespace partials {

enum class Pushdown { off, on, require };

Pushdown pushdown_setting();

// True unless partials.fused_scan is off, or the server is of a newer version than it knows.
bool fused_scan_enabled();

void register_planner_settings();

} // namespace partials
