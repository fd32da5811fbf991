// A foreign table, or a join of such on one server: it runs SQL that we write.
#include <algorithm>

#include "pg/trees/walk.hpp"
#include "plan/postgres_fdw.hpp"
#include "plan/rights.hpp"
#include "planner/colocation/joins.hpp"
#include "planner/costs/estimate.hpp"
#include "planner/inputs/offer.hpp"
#include "planner/joins/facts.hpp"
#include "planner/mirrors/registry.hpp"
#include "planner/paths.hpp"
#include "planner/shard_sql/statement.hpp"
#include "planner/statistics/conditions.hpp"

extern "C" {
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "optimizer/placeholder.h"
}

namespace partials {
namespace {

constexpr Cost round_trip_cost = 100;

// Read to its end, a stream is slower: the shards take turns, and follow an index or sort.
constexpr double stream_cost_factor = 3;

// A fetched row is held as text and as a tuple, each with its headers.
constexpr int fetched_row_overhead = 96;

GroupRange groups_of(const Input *shard, const List *keys) {
    PlannerInfo *root = shard->level->root;
    const RelOptInfo *rel = after_lookups(shard);
    const GroupRange range = estimate_group_range(root, keys, rel);
    const List *added = keys_added_for(shard);
    if (added == NIL || has_guess(root, keys))
        return range;
    const double most_rows = std::max(rel->rows, rows_without_guesses(root, rel));
    const double per_row = estimate_independent_groups(root, keys, added, most_rows) / most_rows;
    return {estimate_independent_groups(root, keys, added, rel->rows),
            std::max(range.fewest, per_row * rel->rows)};
}

GroupRange rows_sent_by(const Input *shard, const ShardStatement &statement) {
    GroupRange rows{};
    for (const List *keys : each<List>(statement.branch_keys))
        rows += groups_of(shard, keys);
    return rows;
}

// A joined shard poses as the one of its tables by which it is pruned.
RelOptInfo *scanned_relation(const Input *shard, PathTarget *target) {
    const RelOptInfo *pruner =
        pruning_table(shard->level->root, shard->level->rel, shard->level->conditions);
    const List *tables = base_relations(shard->level->root, shard->rel);
    const RelOptInfo *chosen = nth<RelOptInfo>(tables, 0);
    for (const RelOptInfo *table : each<RelOptInfo>(tables))
        if (pruner != nullptr && bms_equal(table->top_parent_relids, pruner->relids))
            chosen = table;
    RelOptInfo *rel = with_target(chosen, target);
    rel->relids = shard->rel->relids;
    rel->userid = shard->rel->userid;
    rel->useridiscurrent = shard->rel->useridiscurrent;
    return rel;
}

Path *shard_path(const Input *shard, const ShardStatement &statement, const Request &request,
                 double groups) {
    PlannerInfo *root = shard->level->root;
    PathTarget *target = stand_in_target(root, request.layout.columns());
    // Two columns may be the same expression in different branches. Placeholders keep them
    // apart until the plan's references are set, and then vanish.
    List *answer = NIL;
    for (Expr *column : each<Expr>(statement.answer))
        answer = lappend(answer, make_placeholder_expr(root, column, shard->rel->relids));
    target->exprs = castNode(List, replace_nodes(as_node(statement.outputs), [&](Node *node) {
                                 return IsA(node, Var)
                                            ? nth<Node>(answer, castNode(Var, node)->varattno - 1)
                                            : nullptr;
                             }));
    RelOptInfo *rel = scanned_relation(shard, target);
    rel->baserestrictinfo = own_gates(shard, statement.gates, request);
    const double row_bytes = 2.0 * target->width + fetched_row_overhead;
    const auto rows_in_memory = static_cast<int>(
        std::min(work_mem * 1024.0 / request.shard_count / row_bytes, double{INT_MAX}));
    ShardScan scan{statement.sql, statement.parameters, answer, rows_in_memory};
    if (statement.is_stream)
        scan.stream = {request.paging->share * groups, shard->rel->rows / groups};
    Path *path = shard_scan_path(root, rel, scan);
    const Cost reading = shard->rel->rows * cpu_tuple_cost;
    path->rows = clamp_row_est(std::min(groups * statement.share, statement.most_rows));
    path->startup_cost = round_trip_cost + (statement.is_stream ? 0 : reading);
    path->total_cost = round_trip_cost + reading * (statement.is_stream ? stream_cost_factor : 1) +
                       path->rows * 2 * cpu_tuple_cost;
    return path;
}

} // namespace

Offer offer_from_shard(const Input *input, const Request &request) {
    if (!input->is_foreign())
        return {};
    const ShardStatement statement = write_statement(input, request);
    if (statement.refusal != nullptr)
        return Offer::refusal(input, statement.refusal);
    const GroupRange groups = rows_sent_by(input, statement);
    Path *path = shard_path(input, statement, request, groups.expected);
    const double fewest_rows = std::min(groups.fewest * statement.share, statement.most_rows);
    Offer offer = Offer::of(path, statement.is_stream);
    offer.terms.shards = list_make1(
        palloc_copy(AskedShard{input, fewest_rows, statement.is_paged, statement.why_finished}));
    offer.terms.functions = add_functions_in(
        NIL, as_node(list_make3(statement.conditions, statement.answer, statement.outputs)));
    offer.terms.lacks_init_plans = statement.lacks_init_plans;
    return offer;
}

} // namespace partials
