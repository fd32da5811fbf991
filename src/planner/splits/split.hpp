// How each aggregate splits into what inputs compute and what merges it.
#pragma once

#include "plan/layout.hpp"

namespace partials {

// One aggregate of the query, being split.
struct Split {
    Layout &layout;
    const Aggref *call;
    bool summaries_travel;         // every input can build this extension's states
    bool shards_can_compare;       // every shard orders the arguments as they are ordered here
    bool shards_finish;            // see whole_results.hpp
    bool gives_first_row;          // only its first element is read: see first_splits.hpp
    const char *refusal = nullptr; // why there is no split

    Expr *refuse(const char *why);
};

// Adds the columns that the aggregate needs and returns the expression that computes it from them,
// or null with a refusal.
Expr *split_aggregate(Split &split);

// True for the built-in min and max.
bool is_extreme(const Aggref *call);

// True if the order in which rows arrive is known not to matter to the aggregate.
bool ignores_order(const Aggref *call);

} // namespace partials
