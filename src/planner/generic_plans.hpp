// Keeps a prepared statement on plans made for its values, where only those can be pushed.
#pragma once

#include "planner/inputs/levels.hpp"

namespace partials {

// If shards under `level` send rows only because an OFFSET is a parameter, the finished plan is
// given a price that the plan cache will not pay. The plan itself stays the server's.
void discourage_generic_plan(const QueryLevel *level);

void register_generic_plan_hook();

} // namespace partials
