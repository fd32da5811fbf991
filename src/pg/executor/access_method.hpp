// What an index access method needs from the server, where versions differ.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "commands/vacuum.h"
#include "utils/snapmgr.h"
}

namespace partials {

// Checks for interrupts, and in a vacuum sleeps as its cost settings say.
inline void pause_for_vacuum_cost() {
#if PG_VERSION_NUM >= 180000
    vacuum_delay_point(false);
#else
    vacuum_delay_point();
#endif
}

// With old_snapshot_threshold, a page can be all-visible although a snapshot sees other rows there.
inline bool all_visible_holds_for_every_snapshot() {
#if PG_VERSION_NUM >= 170000
    return true;
#else
    return old_snapshot_threshold < 0;
#endif
}

} // namespace partials
