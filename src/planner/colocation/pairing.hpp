// Prepares tables that are sharded alike for the server's partitionwise join.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// The query's tables that are partitioned like another, where one of the two reads a shard; and its
// lone foreign ones, if there are several.
List *tables_sharded_alike(PlannerInfo *root);

// Changes the tables for one search. Returns what end_pairing needs to put them back.
List *allow_pairing(const List *tables);
void end_pairing(const List *changed);

// Given a.tenant = b.tenant AND a.tenant = 7, the server compares each side with 7 and drops the
// join condition, without which it pairs no partitions. This has the join paired all the same.
void pair_by_known_keys(const PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer,
                        RelOptInfo *inner, JoinType type);

} // namespace partials
