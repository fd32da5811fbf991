#include "planner/policy.hpp"

#include "exec/direct/rewrite.hpp"
#include "planner/paths.hpp"
#include "planner/settings.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "parser/parsetree.h"
#include "utils/syscache.h"
}

namespace partials {
namespace {

// Below this cost, about a thousand rows, a second phase takes longer to plan than it saves.
constexpr Cost smallest_local_cost = 25;

// A row of pieces costs more to make and merge than a plain row does to send.
constexpr double largest_useful_ratio = 0.4;

// A shard that has this few rows answers in one round trip either way.
constexpr double few_rows = 100;

bool has_statistics(const Input *shard) {
    PlannerInfo *root = shard->level->root;
    for (const RelOptInfo *table : each<RelOptInfo>(base_relations(root, shard->rel))) {
        HeapTuple row = SearchSysCacheCopy1(RELOID, planner_rt_fetch(table->relid, root)->relid);
        if (reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->reltuples < 0)
            return false;
    }
    return true;
}

} // namespace

bool might_gain_locally(const Grouping &grouping) {
    const Cost usual = cheapest_of(grouping.result->pathlist)->total_cost;
    if (!fused_scan_enabled() || usual < smallest_local_cost)
        return false;
    for (const Input *input : each<Input>(leaf_inputs(grouping.level)))
        if (might_fuse(input, usual))
            return true;
    return grouping.level->root->numOrderedAggs > 0;
}

bool pairing_spares_shards(const QueryLevel *level) {
    if (!level->is_paired)
        return false;
    for (const Input *input : each<Input>(level->inputs))
        for (RelOptInfo *table : each<RelOptInfo>(base_relations(level->root, input->rel)))
            if (has_foreign_leaf(level->root, table))
                return false;
    return level->inputs != NIL;
}

const char *little_reduction(const List *asked_shards) {
    double rows = 0;
    double sent = 0;
    for (const AskedShard *asked : each<AskedShard>(asked_shards)) {
        const Input *shard = asked->input;
        // Only our own scans fail over to a replica.
        if (pushes_regardless() || !has_statistics(shard) || reads_directly(shard->rel->serverid))
            return nullptr;
        rows += shard->rel->rows;
        sent += asked->rows_sent;
    }
    if (sent <= rows * largest_useful_ratio || rows <= few_rows * list_length(asked_shards))
        return nullptr;
    return psprintf("statistics predict little reduction: %.0f groups from %.0f rows", sent, rows);
}

// postgres_fdw can send a lone table the whole aggregation, with its ORDER BY and LIMIT. That is
// better, unless exact floats or a replica are to be had.
Path *better_whole_pushdown(const Grouping &grouping, const Layout &layout) {
    const Oid server = grouping.level->rel->serverid;
    if (!OidIsValid(server) || reads_directly(server))
        return nullptr;
    for (const Column *column : each<Column>(layout.columns()))
        if (column->piece != nullptr && column->piece->is_state && !column->piece->can_be_sums())
            return nullptr;
    for (Path *path : each<Path>(grouping.result->pathlist))
        if (IsA(path, ForeignPath))
            return path;
    return nullptr;
}

} // namespace partials
