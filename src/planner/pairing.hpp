// Prepares tables that are sharded alike for the server's partitionwise join.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// The query's tables, if they read a shard and are all partitioned alike, or all lone foreign ones.
List *tables_sharded_alike(PlannerInfo *root);

void allow_pairing(const List *tables);

// Given a.tenant = b.tenant AND a.tenant = $1, the server compares each side with $1 and drops the
// join condition, without which it pairs no partitions before 18. This has an inner join paired.
void pair_by_known_keys(const PlannerInfo *root, RelOptInfo *join, const RelOptInfo *outer,
                        const RelOptInfo *inner);

} // namespace partials
