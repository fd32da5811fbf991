// The paths of the second phase.
#pragma once

#include "planner/merge/merge.hpp"
#include "planner/requests/paging.hpp"

namespace partials {

// The ways to merge the rows of `first`. With `paging` there is one, in its order.
List *merge_paths(const Grouping &grouping, const Merge &merge, Path *first, const Paging *paging);

// The server's own paths for the grouping sets, which the merge imitates.
List *grouping_sets_models(const Grouping &grouping);

} // namespace partials
