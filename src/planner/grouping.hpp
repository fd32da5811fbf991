// An aggregation or a DISTINCT that the server has planned, and that we may plan in two phases.
#pragma once

#include "planner/inputs/levels.hpp"

namespace partials {

struct Grouping {
    const QueryLevel *level;
    const PathTarget *rows; // what the server's own aggregation reads
    RelOptInfo *result;     // with the server's paths
    List *clauses;          // SortGroupClause, as the query wrote them
    List *needed_clauses;   // those that the server has not found needless
    List *having;
    bool has_sets;                 // GROUP BY () alone is a plain aggregation
    bool keeps_first_rows = false; // DISTINCT ON
    List *first_by = NIL;          // its ORDER BY clauses after the keys
};

} // namespace partials
