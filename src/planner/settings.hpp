// The planner's settings.
#pragma once

namespace partials {

enum class Pushdown { off, on, always, require };

Pushdown pushdown_setting();

// True if shards are to send totals whatever the estimates say.
bool pushes_regardless();

// True unless partials.fused_scan is off, or the server is of a newer version than it knows.
bool fused_scan_enabled();
bool summary_index_enabled();

void register_planner_settings();

} // namespace partials
