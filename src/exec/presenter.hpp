// Custom Scan (Partials), the top of a two-phase plan.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"
}

namespace partials {

// What a subquery yields in a plan that aggregates inside it.
struct SubqueryOutputs {
    PlannerInfo *planner;
    List *outputs; // TargetEntry
};

struct Presented {
    Path *merge;
    List *gates;      // tested once, before any input is read
    List *functions;  // EXECUTE on these is required at each execution
    List *subqueries; // SubqueryOutputs
    List *routes;     // texts, for EXPLAIN
    Path *fallback;   // or null: see fallback.hpp
};

// Presents the merge's columns as `grouped`'s own.
Path *presenter_path(RelOptInfo *grouped, const Presented &presented);

// The plan that a Partials node can give way to, and its state once it has. Null for other nodes.
const Plan *fallback_in(const Plan *plan);
PlanState *fallback_that_ran(PlanState *node);

void register_presenter();

} // namespace partials
