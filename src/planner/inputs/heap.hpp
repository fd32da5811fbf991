// What the planner asks of the fused scan.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// The parts that the plan reads from a summary besides its count and sum.
struct SummaryNeeds {
    bool min = false;
    bool max = false;
    bool squares = false;
};

// An aggregate over one input's rows, whose results the plan merges.
struct FusedPiece {
    Aggref *aggregate;
    SummaryNeeds needs; // only where the aggregate is summarize()
};

struct FusedRequest {
    PlannerInfo *root;
    RelOptInfo *table;  // a base table or partition, whose baserestrictinfo the scan applies
    List *keys;         // Expr over the table's own columns
    List *pieces;       // FusedPiece
    PathTarget *target; // for the path: it describes the keys, then the pieces, by position
    double groups;      // the estimate for the whole table
};

// A path that emits keys and pieces, or null where the fused scan does not apply. It may emit a
// group any number of times, and without keys no row at all. A partial path is parallel aware.
Path *fused_scan_path(const FusedRequest &request, bool partial);

// True unless partials.fused_scan is off, or the server is of a newer version than it knows.
bool fused_scan_enabled();

void register_fused_scan();

} // namespace partials
