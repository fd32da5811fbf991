// When a read must stay on postgres_fdw's connection: only there does it see the transaction's
// own writes, and the snapshot that postgres_fdw keeps until the transaction ends.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/plannodes.h"
}

namespace partials::direct {

// Why none of the statement's shards may be read directly, or null.
const char *why_statement_needs_postgres_fdw(const PlannedStmt *statement);

// A shard's query that goes through postgres_fdw binds only its own server for the rest of the
// transaction. Otherwise one shard without a replica would take failover from all the others.
void bind_to_postgres_fdw(Oid server);
bool is_bound_to_postgres_fdw(Oid server);

// For a plan that a running statement has only now decided to use.
void note_late_plan(const Plan *plan);

void watch_postgres_fdw();

} // namespace partials::direct
