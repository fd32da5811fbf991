// Keeps Citus from taking our aggregates over states for the built-ins of the same names.
#pragma once

namespace partials {

// Changes no planning on a server without Citus.
void register_citus_hooks();

} // namespace partials
