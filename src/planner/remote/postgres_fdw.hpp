// Everything that depends on postgres_fdw's private plan format.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/plannodes.h"
}

namespace partials {

// What one shard is asked.
struct ShardQuery {
    const char *sql;
    List *parameters; // Expr, sent as text in $1, $2, ...
    List *columns;    // TargetEntry, one for each column of the answer, giving its type
};

// True if the scan is one of ours, and then its query.
bool shard_query_of(const ForeignScan *scan, ShardQuery *query);

} // namespace partials
