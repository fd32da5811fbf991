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
    Relids hidden;    // the tables that only EXISTS reads, whose columns nothing above can name
};

// The query's join, made partition by partition. Null if it cannot be, or the server's already is.
RelOptInfo *join_by_partition(PlannerInfo *root, RelOptInfo *join);

// The join of the most tables, this one among them, that shards can make alone; or null.
RelOptInfo *largest_join_on_shards(PlannerInfo *root, const RelOptInfo *table);

// Null if the join was not seen to be on one server.
const ShardJoin *find_shard_join(const PlannerInfo *root, const RelOptInfo *join);

// True if a join on one server has a condition with a subquery, which only the coordinator can run.
bool join_tests_subquery(const PlannerInfo *root, const RelOptInfo *rel);

// True if an expression over `rel` reads a table that is hidden in it.
bool reads_hidden_table(const PlannerInfo *root, const RelOptInfo *rel, Node *expression);

// The table of a join by whose conditions its shards can be pruned at run time, or null.
// `later` are the conditions that are tested on the join's rows.
RelOptInfo *pruning_table(PlannerInfo *root, const RelOptInfo *join, const List *later);

void register_join_hooks();

} // namespace partials
