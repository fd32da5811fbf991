// The first phase: one path on which every input sends its rows of the layout.
#pragma once

#include "plan/layout.hpp"
#include "planner/inputs/levels.hpp"

namespace partials {

struct FirstPhase {
    Path *path;
    List *gates;      // one-time conditions that must be tested above the path
    List *subqueries; // SubqueryOutputs, for the subqueries that the path enters
    bool fused;       // some table is read by a fused scan
};

FirstPhase plan_first_phase(const QueryLevel *level, const Layout &layout);

// How many rows a shard is expected to send.
double rows_sent_by(const Input *shard, const Layout &layout);

} // namespace partials
