// The set-returning functions that a shard may join to its rows.
#pragma once

#include "planner/shard_sql/expressions/expression.hpp"

namespace partials {

bool is_portable_set(const Node *call);

// False if the function takes any values of its arguments' types.
bool may_refuse_arguments(const FuncExpr *set);

// The call as a FROM item has it. Null, with scope.refusal set, if an argument cannot be sent.
const char *remote_set(RemoteScope &scope, const FuncExpr *set);

} // namespace partials
