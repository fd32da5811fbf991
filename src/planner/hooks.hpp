// Where the server's planner calls ours.
#pragma once

namespace partials {

// Installs the planner's hooks and settings.
void register_planner();

} // namespace partials
