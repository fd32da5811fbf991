// Whether a shard sorts values as the coordinator does.
#pragma once

#include "planner/shard_sql/expressions/expression.hpp"

namespace partials {

enum class ShardOrder {
    same,
    // Text under the database's default collation. A shard's index most likely has the shard's own
    // default, so the statement is written to use that if it turns out to be the same.
    same_if_defaults_agree,
    other,
};

ShardOrder order_on_shard(const RemoteScope &scope, const Expr *value);

// True if the shard, grouping by the value, makes just the groups that the coordinator would.
bool groups_alike(const RemoteScope &scope, const Expr *value);

// True if a shard of any locale sorts the value alike, when it is written as a group key.
bool sorts_alike(const RemoteScope &scope, const Expr *value);

// What follows an item in ORDER BY; null if the clause has an operator that is not the type's own.
const char *direction_of(const SortGroupClause *clause, const Expr *value);

// A one-time condition: the shard's database has the default collation of this one.
const char *defaults_agree();

const char *under_default_collation(const char *text);

} // namespace partials
