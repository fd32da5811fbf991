// Rewrites a query's aggregation as a merge of the rows that its inputs send.
#pragma once

#include "plan/layout.hpp"
#include "planner/inputs/levels.hpp"

namespace partials {

struct Merge {
    Layout layout;
    PathTarget *target = nullptr; // the query's own, column for column, over the layout
    List *having = NIL;
    const char *refusal = nullptr; // why the aggregation does not split
};

// `rows` is what the server's own aggregation reads, and `target` what it yields.
Merge plan_merge(const QueryLevel *level, const PathTarget *rows, const PathTarget *target,
                 const List *having);

} // namespace partials
