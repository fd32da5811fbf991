// The plan node that reads one shard directly.
#pragma once

#include "plan/postgres_fdw.hpp"

extern "C" {
#include "nodes/execnodes.h"
}

namespace partials::direct {

// A node that yields the same rows as the foreign scan, through `user`'s mappings.
Plan *make_direct_scan(const ForeignScan *scan, const ShardQuery &query, Oid user);

bool is_direct_scan(const PlanState *node);

// That it has received, over all its reads.
int64 rows_of_direct_scan(PlanState *node);

// Queues the node's read with its statement's scheduler, unless it has been asked already.
void request_direct_scan(PlanState *node);

} // namespace partials::direct
