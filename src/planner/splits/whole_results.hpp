// Aggregates that would have to send each distinct value, but that shards can finish themselves
// because of how the rows are partitioned. Each shard must then send a group only once.
#pragma once

#include "planner/inputs/levels.hpp"

namespace partials {

// True for a count(DISTINCT) if no value of a group is on two shards, and for a percentile or mode
// if no group is.
bool shards_can_finish(const QueryLevel *level, const List *keys, const Aggref *call);

} // namespace partials
