// Has the server skip, at run time, the partitions that hold none of a mirror's keys.
#pragma once

#include "planner/inputs/levels.hpp"

namespace partials {

// `table`, or a copy with more conditions for an Append of its partitions to prune by.
RelOptInfo *pruned_by_mirrors(const QueryLevel *level, RelOptInfo *table);

} // namespace partials
