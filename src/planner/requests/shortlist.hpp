// Where each group lies on one shard, that shard knows its result, and need send only the groups
// that can make it into the query's. The merge applies HAVING, ORDER BY and LIMIT all the same.
#pragma once

#include "planner/requests/paging.hpp"

namespace partials {

struct Shortlist {
    List *having;
    double share;       // of the groups, that HAVING probably keeps
    List *order;        // SortGroupClause of ORDER BY, if there is a limit
    List *sort_keys;    // Expr for each
    Expr *limit;        // a bigint, or null
    double most_groups; // that the limit probably lets through
};

// Null if a group may span inputs, or the query wants them all.
const Shortlist *shortlist_of(const Grouping &grouping, Ties ties = Ties::may_be_cut);

} // namespace partials
