// A query that asks for nothing but minimums and maximums, each of which an index might hold.
#pragma once

#include "planner/merge/merge.hpp"

namespace partials {

// It is enough for an input to send, in `column`, the result of `function` over its rows.
struct Extreme {
    const Column *column;
    Expr *argument; // over the query's own tables
    Oid function;
};

// Empty for any other query.
List *extremes_of(const Merge &merge);

} // namespace partials
