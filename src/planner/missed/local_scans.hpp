// How a finished plan reads local tables, and why a fused scan leaves a summary index unused.
#pragma once

#include <optional>

#include "exec/fused/loop.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

struct LocalScan {
    Oid table;
    const RangeTblEntry *entry;
    const Scan *node;
    std::optional<fused::Task> task; // of a fused scan
};

// A LocalScan for each, without those of plans that run only if another gives way.
List *local_scans(const PlannedStmt *plan);

// For a fused scan of `table`. Null if it uses a summary index, or if the table has none.
const char *why_index_is_unused(const LocalScan &scan, const RelOptInfo *table);

} // namespace partials
