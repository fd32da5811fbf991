// Custom Scan (Partials), the top of a two-phase plan.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// Presents `merge`'s columns as `grouped`'s own. It tests `gates` once, before any input is read,
// and requires EXECUTE on `functions` at each execution.
Path *presenter_path(RelOptInfo *grouped, Path *merge, List *gates, List *functions);

void register_presenter();

} // namespace partials
