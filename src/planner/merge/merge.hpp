// Rewrites a query's aggregation as a merge of the rows that its inputs send.
#pragma once

#include "plan/layout.hpp"
#include "planner/grouping.hpp"

namespace partials {

struct Merge {
    Layout layout;
    PathTarget *target = nullptr; // the query's own, column for column, over the layout
    List *having = NIL;
    const char *refusal = nullptr; // why the aggregation does not split
};

Merge plan_merge(const Grouping &grouping);

} // namespace partials
