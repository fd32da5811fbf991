// The first server header of every file. Standard headers go before it, because the server
// redefines names such as printf; further server headers go after it, inside extern "C".
#pragma once

extern "C" {
#include "postgres.h"

#include "fmgr.h"
#include "nodes/pg_list.h"
#include "nodes/primnodes.h"
}

static_assert(PG_VERSION_NUM >= 140000, "partials needs PostgreSQL 14 or later");

namespace partials {

// The fused scan writes to a heap scan's state, and shard scans make postgres_fdw's plans. Neither
// is a public interface, so both stand down on a major version that the tests have not seen.
constexpr bool knows_server_internals = PG_VERSION_NUM < 190000;

} // namespace partials
