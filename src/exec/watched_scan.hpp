// Stands between the executor and a scan of postgres_fdw's. It counts the shard's rows and time for
// EXPLAIN, names the server in errors, and makes the scans that run our SQL safe to rescan.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/execnodes.h"
}

namespace partials {

// From then on, each statement's scans are watched from its start.
void register_watched_scans();

// Watches the scans at and below an initialized node, unless they are watched already.
void watch_shard_scans(PlanState *node);

// Zero for a node that is not a watched scan.
int64 rows_of_watched_scan(const PlanState *node);

} // namespace partials
