// What a table's conditions say about its rows and about one column.
#pragma once

#include "plan/buckets.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// The server has no statistics for a condition such as `at > $1` or `doc ->> 'k' = 'x'`, and takes
// a fixed share of the rows to pass it.
enum class Guesses { believed, ignored };

// The rows of a table or join if they all pass the conditions that the server can only guess at.
double rows_without_guesses(PlannerInfo *root, const RelOptInfo *rel);

struct Restriction {
    double low = -unbounded;
    double high = unbounded;
    double share = 1; // of the rows that pass its other comparisons
};

Restriction restriction_of(PlannerInfo *root, const RelOptInfo *table, const Node *column,
                           Guesses guesses);

} // namespace partials
