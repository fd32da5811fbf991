// Writes what the query computes from a group's aggregates, for a shard that has the whole group.
#pragma once

#include "plan/layout.hpp"
#include "planner/inputs/levels.hpp"
#include "planner/shard_sql/expressions/expression.hpp"

namespace partials {

// Null unless the shard is sure to get the value that the merge will.
const char *remote_result(const Input *shard, RemoteScope &scope, const Layout &layout,
                          Expr *expression);

} // namespace partials
