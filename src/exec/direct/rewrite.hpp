// Direct reads: shards' queries sent over libpq connections of our own, with failover to replicas
// and hedging. The planner always plans postgres_fdw scans, and each execution chooses anew which
// of them to replace, because the choice depends on what the transaction has done.
//
//   rewrite, transport    which scans are replaced
//   scan                  the node that replaces one
//   scheduler             a statement's wait loop over all its shards
//   shard                 failover and hedging among one shard's copies
//   shard_copy            the conversation with one server
//   spool                 an answer, held back until it is whole
//   pool, endpoint        connections, and the rules for making them
//   addresses             a server's hosts, each with its own timeout
//   declarations          which servers are replicas of which
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/execnodes.h"
#include "nodes/plannodes.h"
}

namespace partials {

// True if the server has replicas, or partials.direct_reads is on. Cached plans are invalidated
// when the answer may have changed.
bool reads_directly(Oid server);

// The plan to initialise in place of `child`, which is left untouched: itself, or a shallow copy
// in which direct reads replace shard scans.
Plan *direct_reads_plan(Plan *child, EState *estate, int eflags);

// Asks all the shards that `child` is going to read directly. Call it before the child's first
// row, and again after each rescan; otherwise the shards are asked one after another.
void start_direct_reads(PlanState *child);

void register_direct_reads();

} // namespace partials
