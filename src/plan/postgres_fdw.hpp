// Everything that depends on postgres_fdw's private formats.
#pragma once

#include <optional>

#include "pg/server.hpp"

extern "C" {
#include "foreign/foreign.h"
#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"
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

// For a scan of postgres_fdw's that is one of ours, how many rows a fetch brings.
std::optional<int> own_fetch_size_of(const ForeignScan *scan);

// True if the scan is ours, or one in which postgres_fdw itself has the shard aggregate.
bool shard_aggregates(const ForeignScan *scan);

// The SQL that a postgres_fdw scan sends; null for another wrapper's.
const char *remote_sql_of(const ForeignScan *scan);

// What a running scan shares with the others on its connection.
struct ScanConnection {
    pgsocket socket;
    AsyncRequest *const *pending; // the request whose answer is yet to be read, or null
};

ScanConnection connection_of(const ForeignScanState *scan);

// Why this server's scans cannot run our SQL, or null.
const char *postgres_fdw_refusal(const ForeignServer *server);

// True if the server's own plan for this table or join would have the shard test the condition.
bool postgres_fdw_sends(const RelOptInfo *rel, const RestrictInfo *condition);

// postgres_fdw writes the constants of a select list in the session's styles, so that a shard may
// read 01/02/2025 as another date. True if these expressions are at such a risk.
bool postgres_fdw_may_misspell(List *expressions);

struct ShardScan {
    const char *sql;
    List *parameters;   // Expr
    List *answer;       // PlaceHolderVar for each column, in terms of which the target is written
    int rows_in_memory; // how many rows one fetch may bring, unless an option says otherwise

    // For a scan that is read a few rows at a time, and probably not to its end.
    struct Stream {
        double rows_wanted;
        double rows_per_group; // that the shard reads for each that it sends
    };
    std::optional<Stream> stream{};
};

// A path on which postgres_fdw runs our SQL. `rel` is a private copy of a foreign table's, whose
// relids name all the tables read and whose conditions gate the scan.
Path *shard_scan_path(PlannerInfo *root, RelOptInfo *rel, const ShardScan &scan);

} // namespace partials
