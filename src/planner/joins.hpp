// Lets a join of tables that are partitioned alike be read shard by shard.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// One way to make a join whose tables are all on one foreign server.
struct ShardJoin {
    const RelOptInfo *join;
    RelOptInfo *outer;
    RelOptInfo *inner;
    JoinType type;    // inner, left, full, semi or anti
    List *conditions; // RestrictInfo
};

// Null if the join was not seen to be on one server.
const ShardJoin *find_shard_join(const PlannerInfo *root, const RelOptInfo *join);

// The table of a join by whose conditions its shards can be pruned at run time, or null.
RelOptInfo *pruning_table(PlannerInfo *root, const RelOptInfo *join);

void register_join_hooks();

} // namespace partials
