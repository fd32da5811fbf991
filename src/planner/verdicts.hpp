// Tells why shards send rows: to partials_explain, or as the error of `require`.
#pragma once

#include "planner/inputs/offer.hpp"

extern "C" {
#include "nodes/plannodes.h"
}

namespace partials {

struct Verdict {
    Oid table;
    const char *reason;
};

// True if anyone would hear of a shard that sends rows.
bool verdicts_are_wanted();

// Reports the shards under `level` that do not take part. `reason`, if given, holds for them all.
void report_pulled_shards(const QueryLevel *level, const Terms &terms, const char *reason);

// Plans a query and lists a Verdict for each shard that sends rows to an aggregate or a DISTINCT.
PlannedStmt *plan_with_verdicts(Query *query, const char *text, List **verdicts);

} // namespace partials
