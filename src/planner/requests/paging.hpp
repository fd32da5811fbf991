// A query that wants only its first groups should cost those, whatever the table's size.
//
// Inputs can send their groups in key order, to be merged as a stream, and where nothing drops
// groups after the merge, a shard need send no more of them than the query's LIMIT.
#pragma once

#include "planner/grouping.hpp"

namespace partials {

struct Paging {
    List *order;      // SortGroupClause, for all the keys that tell groups apart
    List *pathkeys;   // the same order
    Expr *limit;      // a bigint that the first groups are cut to, or null
    double groups;    // how many will probably be read
    double share;     // of all
    bool streams;     // inputs should send groups in order, a few at a time
    bool is_optional; // only an outer query has the LIMIT, and it will choose by cost
};

// Null if all the groups are wanted, or in an order that no input can give.
const Paging *paging_of(const Grouping &grouping);

// What becomes of the groups that sort with the last one within a limit.
enum class Ties : uint8 { may_be_cut, pass };

// How many groups, in their final order, the query's LIMIT and OFFSET reach: a bigint that is the
// same for every row. Null if there is no such bound.
Expr *limit_on_groups(PlannerInfo *root, Ties ties = Ties::may_be_cut);

} // namespace partials
