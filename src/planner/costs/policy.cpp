#include "planner/costs/policy.hpp"

#include "exec/direct/rewrite.hpp"
#include "plan/postgres_fdw.hpp"
#include "planner/paths.hpp"
#include "planner/settings.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/syscache.h"
}

namespace partials {
namespace {

// Below this cost, about a thousand rows, a second phase takes longer to plan than it saves.
constexpr Cost smallest_local_cost = 25;

// What planning and starting take, in units of cpu_operator_cost: for each aggregate, for each on
// each input, and for each pair, which the server compares when it resolves the plan's references.
constexpr double cost_to_plan_aggregate = 1000;
constexpr double cost_to_plan_piece = 200;
constexpr double cost_to_plan_pair = 4;

// Planning may be in vain, so it may take only this much, and a share of the server's own cost.
constexpr double unnoticed_planning = 50000;
constexpr double planning_share = 0.1;

// A row of pieces costs more to make and merge than a plain row does to send.
constexpr double largest_useful_ratio = 0.4;

// Distinct values pay sooner, since the coordinator would have to sort every row. Counted
// ones do not: a weighted aggregate is slower than the built-in to start for each group.
constexpr double largest_useful_ratio_of_values = 0.6;

// A shard aggregates about eight rows in the time that it takes to send one.
constexpr double largest_share_worth_pulling = 0.125;

// A shard that has this few rows answers in one round trip either way.
constexpr double few_rows = 100;

// Each aggregate takes about as long to split and to plan again, here and on a shard, as this many
// rows take to send. A handful never matters.
constexpr double rows_per_aggregate = 50;
constexpr int handful_of_aggregates = 16;

// Each branch adds rows and widens them all, so more than this many pay only on evidence.
constexpr int few_branches = 8;
constexpr int many_branches = 32;

constexpr const char *if_statistics_are_wrong =
    "; if that is wrong, run ANALYZE or set partials.pushdown to always";

bool only_tells_values_apart(const Layout &layout) {
    for (const Column *column : each<Column>(layout.columns()))
        if (column->role == Column::Role::weight)
            return false;
    return layout.has_values();
}

bool probes_ranges_in_turn(const MinMaxAggPath *probes) {
    for (const MinMaxAggInfo *probe : each<MinMaxAggInfo>(probes->mmaggregates)) {
        const Path *rows = probe->path;
        if (IsA(rows, ProjectionPath))
            rows = reinterpret_cast<const ProjectionPath *>(rows)->subpath;
        if (!IsA(rows, AppendPath) ||
            list_length(reinterpret_cast<const AppendPath *>(rows)->subpaths) < 2)
            return false;
    }
    return true;
}

bool is_worth_planning(double aggregates, double inputs, Cost usual) {
    const double planning = aggregates * (cost_to_plan_aggregate + inputs * cost_to_plan_piece +
                                          aggregates / 2 * cost_to_plan_pair);
    return (planning - unnoticed_planning) * cpu_operator_cost <= usual * planning_share;
}

} // namespace

bool has_statistics(const Input *shard) {
    PlannerInfo *root = shard->level->root;
    for (const RelOptInfo *table : each<RelOptInfo>(base_relations(root, shard->rel))) {
        HeapTuple row = SearchSysCacheCopy1(RELOID, planner_rt_fetch(table->relid, root)->relid);
        if (reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->reltuples < 0)
            return false;
    }
    return true;
}

// Only our own scans fail over to a replica.
bool must_be_asked(const Input *shard) {
    return pushes_regardless() || reads_directly(shard->rel->serverid);
}

const char *no_local_gain(const Grouping &grouping) {
    if (!fused_scan_enabled())
        return knows_server_internals
                   ? "partials.fused_scan is off"
                   : "this version of PostgreSQL is newer than partials knows; upgrade partials";
    const Cost usual = cheapest_of(grouping.result->pathlist)->total_cost;
    if (usual < smallest_local_cost)
        return "the server's own plan reads too few rows to repay a second phase";
    const List *inputs = scanned_inputs(grouping.level);
    if (!is_worth_planning(list_length(grouping.level->root->agginfos), list_length(inputs), usual))
        return "the aggregates are too many to repay planning them again";
    for (const Input *input : each<Input>(inputs))
        if (might_fuse(input, usual))
            return nullptr;
    return grouping.level->root->numOrderedAggs > 0
               ? nullptr
               : "the server's own plan costs less than reading the table";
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

const char *too_many_aggregates(const Grouping &grouping) {
    const int aggregates = list_length(grouping.level->root->agginfos);
    if (aggregates <= handful_of_aggregates)
        return nullptr;
    const List *shards = foreign_inputs(grouping.level);
    for (const Input *shard : each<Input>(shards))
        if (must_be_asked(shard) || !has_statistics(shard) ||
            shard->rel->rows >= aggregates * rows_per_aggregate)
            return nullptr;
    return shards == NIL
               ? nullptr
               : psprintf("statistics predict too few rows to repay splitting %d aggregates%s",
                          aggregates, if_statistics_are_wrong);
}

const char *too_many_branches(const Grouping &grouping, const Layout &layout) {
    if (layout.branch_count() <= many_branches)
        return nullptr;
    for (const Input *shard : each<Input>(foreign_inputs(grouping.level)))
        if (!must_be_asked(shard) && !has_statistics(shard))
            return psprintf("it would send the distinct values of %d expressions, and has no "
                            "statistics to show that they are few; run ANALYZE",
                            layout.branch_count());
    return nullptr;
}

const char *cannot_stream(const List *asked_shards, const Paging *paging) {
    if (paging == nullptr || !paging->streams || paging->share > largest_share_worth_pulling)
        return nullptr;
    for (const AskedShard *asked : each<AskedShard>(asked_shards))
        if (!asked->is_paged && !must_be_asked(asked->input))
            return "the query wants only its first groups, and the shard cannot send them in order";
    return nullptr;
}

const char *cannot_probe(const List *asked_shards, const Grouping &grouping, const Layout &layout) {
    Path *usual = cheapest_of(grouping.result->pathlist);
    if (!IsA(usual, MinMaxAggPath))
        return nullptr;
    const bool asks_one_partition = probes_ranges_in_turn(castNode(MinMaxAggPath, usual));
    for (const AskedShard *asked : each<AskedShard>(asked_shards)) {
        if (must_be_asked(asked->input))
            return nullptr;
        if (asks_one_partition)
            return "the extreme of the range key is in the first partition that has a row";
        if ((layout.has_values() || asked->why_finished != nullptr) && !asked->is_paged)
            return "it would send each distinct value, where its first row in order is enough";
    }
    return nullptr;
}

const char *little_reduction(const List *asked_shards, const Layout &layout) {
    double rows = 0;
    double sent = 0;
    const char *cause = if_statistics_are_wrong;
    for (const AskedShard *asked : each<AskedShard>(asked_shards)) {
        const Input *shard = asked->input;
        if (must_be_asked(shard) || !has_statistics(shard))
            return nullptr;
        rows += shard->rel->rows;
        sent += asked->rows_sent;
        if (asked->why_finished != nullptr)
            cause = psprintf(", as shards must also group by an expression's operands, because %s",
                             asked->why_finished);
        else if (asked->why_keyed != nullptr)
            cause = psprintf(", as %s", asked->why_keyed);
    }
    const bool is_one_round_trip =
        rows <= few_rows * list_length(asked_shards) && layout.branch_count() <= few_branches;
    const double useful =
        only_tells_values_apart(layout) ? largest_useful_ratio_of_values : largest_useful_ratio;
    if (sent <= rows * useful || is_one_round_trip)
        return nullptr;
    return psprintf("statistics predict little reduction: %.0f groups from %.0f rows%s", sent, rows,
                    cause);
}

// postgres_fdw can send a lone table the whole aggregation, with its ORDER BY and LIMIT. That is
// better, unless exact floats or a replica are to be had, or its SQL may be wrong.
Path *better_whole_pushdown(const Grouping &grouping, const Layout &layout) {
    const Oid server = grouping.level->rel->serverid;
    if (!OidIsValid(server) || reads_directly(server) ||
        postgres_fdw_may_misspell(list_make2(grouping.result->reltarget->exprs, grouping.having)))
        return nullptr;
    for (const Column *column : each<Column>(layout.columns()))
        if (column->piece != nullptr && column->piece->is_state && !column->piece->can_be_sums())
            return nullptr;
    for (Path *path : each<Path>(grouping.result->pathlist))
        if (IsA(path, ForeignPath) &&
            (pushes_regardless() || path == cheapest_of(grouping.result->pathlist)))
            return path;
    return nullptr;
}

} // namespace partials
