// Whether partitioning keeps rows apart. Like pruning, this trusts a shard to hold only rows that
// lie within its partition's bounds.
#pragma once

#include "planner/inputs/levels.hpp"

namespace partials {

// True if rows with equal `values` are never in two inputs of the level.
bool lie_apart(const QueryLevel *level, const List *values);

} // namespace partials
