// The server pairs up partitions only under enable_partitionwise_join, which is off by default. It
// is turned on for the join search of an aggregate over shards alone. Meanwhile the joins that lie
// on one server are noted, since a finished RelOptInfo no longer says how it was made.
#include <utility>

#include "planner/joins.hpp"

#include "pg/extension.hpp"
#include "pg/walk.hpp"
#include "planner/inputs.hpp"
#include "planner/pairing.hpp"
#include "planner/settings.hpp"

extern "C" {
#include "optimizer/cost.h"
#include "optimizer/geqo.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/hsearch.h"
}

namespace partials {
namespace {

join_search_hook_type next_join_search = nullptr;
set_join_pathlist_hook_type next_join_paths = nullptr;

// Kept in root->join_search_private. The mark tells it from another extension's data.
struct NotedJoins {
    const void *mark;
    HTAB *joins; // ShardJoin
};

HTAB *noted_joins(const PlannerInfo *root) {
    const auto *noted = static_cast<const NotedJoins *>(root->join_search_private);
    return noted != nullptr && noted->mark == &next_join_search ? noted->joins : nullptr;
}

void start_noting(PlannerInfo *root) {
    if (root->join_search_private != nullptr)
        return;
    HASHCTL shape{};
    shape.keysize = sizeof(ShardJoin::join); // NOLINT(bugprone-sizeof-expression)
    shape.entrysize = sizeof(ShardJoin);
    shape.hcxt = CurrentMemoryContext;
    HTAB *joins = hash_create("partials joins", 16, &shape, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
    root->join_search_private = palloc_copy(NotedJoins{&next_join_search, joins});
}

Relids hidden_in(const PlannerInfo *root, const RelOptInfo *rel) {
    const ShardJoin *join = find_shard_join(root, rel);
    return join != nullptr ? join->hidden : nullptr;
}

void note_join(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
               JoinType type, List *conditions) {
    HTAB *joins = OidIsValid(join->serverid) ? noted_joins(root) : nullptr;
    if (joins == nullptr || (type != JOIN_INNER && type != JOIN_LEFT && type != JOIN_FULL &&
                             type != JOIN_SEMI && type != JOIN_ANTI))
        return;
    for (const RelOptInfo *side : {outer, inner})
        if (IS_JOIN_REL(side) &&
            (find_shard_join(root, side) == nullptr ||
             reads_hidden_table(root, side, as_node(extract_actual_clauses(conditions, false)))))
            return;
    Relids hidden =
        bms_union(hidden_in(root, outer),
                  type == JOIN_SEMI || type == JOIN_ANTI ? inner->relids : hidden_in(root, inner));
    bool known = false;
    auto *noted = static_cast<ShardJoin *>(hash_search(joins, &join, HASH_ENTER, &known));
    if (!known)
        *noted = {join, outer, inner, type, list_copy(conditions), hidden};
}

void add_join_paths(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
                    JoinType type, JoinPathExtraData *extra) {
    if (next_join_paths != nullptr)
        next_join_paths(root, join, outer, inner, type, extra);
    note_join(root, join, outer, inner, type, extra->restrictlist);
    if (enable_partitionwise_join && noted_joins(root) != nullptr)
        pair_by_known_keys(root, join, outer, inner, type);
}

// Before 17 that hook is skipped for a join with a one-time condition, so its paths must tell.
void note_join_from_paths(PlannerInfo *root, RelOptInfo *join) {
    bool has_semi_join = false;
    for (const SpecialJoinInfo *special : each<SpecialJoinInfo>(root->join_info_list))
        has_semi_join = has_semi_join || special->jointype == JOIN_SEMI;
    for (const Path *path : each<Path>(join->pathlist)) {
        if (!IsA(path, HashPath) && !IsA(path, MergePath) && !IsA(path, NestPath))
            continue;
        const auto *made = reinterpret_cast<const JoinPath *>(path);
        // A parameterized side has taken some conditions away, and a semi join may pose as inner.
        if (made->outerjoinpath->param_info != nullptr ||
            made->innerjoinpath->param_info != nullptr ||
            (made->jointype == JOIN_INNER && has_semi_join))
            continue;
        RelOptInfo *outer = made->outerjoinpath->parent;
        RelOptInfo *inner = made->innerjoinpath->parent;
        if (made->jointype == JOIN_RIGHT)
            std::swap(outer, inner);
        note_join(root, join, outer, inner,
                  made->jointype == JOIN_RIGHT ? JOIN_LEFT : made->jointype,
                  made->joinrestrictinfo);
    }
}

bool feeds_aggregate(const PlannerInfo *root) {
    return root != nullptr && (is_aggregating(root->parse) || feeds_aggregate(root->parent_root));
}

RelOptInfo *search_as_usual(PlannerInfo *root, int levels, List *rels) {
    if (next_join_search != nullptr)
        return next_join_search(root, levels, rels);
    return enable_geqo && levels >= geqo_threshold ? geqo(root, levels, rels)
                                                   : standard_join_search(root, levels, rels);
}

RelOptInfo *search_pairing_partitions(PlannerInfo *root, int levels, List *rels) {
    const bool users_setting = enable_partitionwise_join;
    RelOptInfo *volatile join = nullptr;
    enable_partitionwise_join = true;
    PG_TRY();
    { join = search_as_usual(root, levels, rels); }
    PG_FINALLY();
    { enable_partitionwise_join = users_setting; }
    PG_END_TRY();
    return join;
}

RelOptInfo *search_joins(PlannerInfo *root, int levels, List *rels) {
    const bool wanted = pushdown_setting() != Pushdown::off && feeds_aggregate(root) &&
                        !(enable_geqo && levels >= geqo_threshold);
    const List *tables = wanted ? tables_sharded_alike(root) : NIL;
    if (tables == NIL || !OidIsValid(extension_oid()))
        return search_as_usual(root, levels, rels);
    allow_pairing(tables);
    start_noting(root);
    RelOptInfo *join = search_pairing_partitions(root, levels, rels);
    for (RelOptInfo *leaf : each<RelOptInfo>(leaf_relations(root, join)))
        note_join_from_paths(root, leaf);
    return join;
}

// True if a row of the join can exist without a row of this table.
bool is_optional(const PlannerInfo *root, const RelOptInfo *table) {
    for (const SpecialJoinInfo *join : each<SpecialJoinInfo>(root->join_info_list))
        if ((join->jointype != JOIN_SEMI && bms_overlap(table->relids, join->syn_righthand)) ||
            (join->jointype == JOIN_FULL && bms_overlap(table->relids, join->syn_lefthand)))
            return true;
    return false;
}

// True if a condition on the partition key has a value that only the execution knows.
bool prunes_at_run_time(const RelOptInfo *table) {
    for (Expr *condition : each<Expr>(extract_actual_clauses(table->baserestrictinfo, false))) {
        Node *node = as_node(condition);
        const auto is_key = [&](Node *part) { return list_member(table->partexprs[0], part); };
        if (any_node(node, is_key) && (contain_mutable_functions(node) ||
                                       any_node(node, [](Node *part) { return IsA(part, Param); })))
            return true;
    }
    return false;
}

} // namespace

const ShardJoin *find_shard_join(const PlannerInfo *root, const RelOptInfo *join) {
    HTAB *joins = noted_joins(root);
    return joins == nullptr
               ? nullptr
               : static_cast<ShardJoin *>(hash_search(joins, &join, HASH_FIND, nullptr));
}

bool reads_hidden_table(const PlannerInfo *root, const RelOptInfo *rel, Node *expression) {
    Relids hidden = hidden_in(root, rel);
    return hidden != nullptr && any_node(expression, [&](Node *node) {
               return IsA(node, Var) && bms_is_member(castNode(Var, node)->varno, hidden);
           });
}

RelOptInfo *pruning_table(PlannerInfo *root, const RelOptInfo *join) {
    for (RelOptInfo *table : each<RelOptInfo>(base_relations(root, join)))
        if (table->partexprs != nullptr && !is_optional(root, table) && prunes_at_run_time(table))
            return table;
    return nullptr;
}

void register_join_hooks() {
    next_join_search = join_search_hook;
    join_search_hook = search_joins;
    next_join_paths = set_join_pathlist_hook;
    set_join_pathlist_hook = add_join_paths;
}

} // namespace partials
