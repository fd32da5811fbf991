// The hooks here only watch the server's search for a join order. They note the joins that lie on
// one server, since a finished RelOptInfo no longer says how it was made.
//
// The server pairs up partitions only under enable_partitionwise_join, which is off by default. So
// for an aggregate over shards the search is run again with that on, apart from the server's own
// joins, which stay as they were for a query in which we then take no part.
#include <utility>

#include "planner/colocation/joins.hpp"

#include "pg/catalog/extension.hpp"
#include "pg/trees/relations.hpp"
#include "pg/trees/walk.hpp"
#include "planner/colocation/pairing.hpp"
#include "planner/settings.hpp"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/geqo.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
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
    HTAB *joins;          // ShardJoin
    List *searches = NIL; // the relations that each of the server's searches joined
    List *paired = NIL;   // the joins that those searches make when they are repeated
    bool is_pairing = false;
};

NotedJoins *notes_of(const PlannerInfo *root) {
    auto *notes = static_cast<NotedJoins *>(root->join_search_private);
    return notes != nullptr && notes->mark == &next_join_search ? notes : nullptr;
}

HTAB *noted_joins(const PlannerInfo *root) {
    return notes_of(root) != nullptr ? notes_of(root)->joins : nullptr;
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
    if (notes_of(root) != nullptr && notes_of(root)->is_pairing)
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
    return root != nullptr && (is_aggregating(root->parse) || root->parse->distinctClause != NIL ||
                               feeds_aggregate(root->parent_root));
}

RelOptInfo *search_as_usual(PlannerInfo *root, int levels, List *rels) {
    if (next_join_search != nullptr)
        return next_join_search(root, levels, rels);
    return enable_geqo && levels >= geqo_threshold ? geqo(root, levels, rels)
                                                   : standard_join_search(root, levels, rels);
}

void note_leaves_from_paths(PlannerInfo *root, RelOptInfo *join) {
    for (RelOptInfo *leaf : each<RelOptInfo>(leaf_relations(root, join)))
        note_join_from_paths(root, leaf);
}

RelOptInfo *search_joins(PlannerInfo *root, int levels, List *rels) {
    const bool wanted = pushdown_setting() != Pushdown::off && feeds_aggregate(root) &&
                        !(enable_geqo && levels >= geqo_threshold);
    if (wanted && tables_sharded_alike(root) != NIL && OidIsValid(extension_oid()))
        start_noting(root);
    RelOptInfo *join = search_as_usual(root, levels, rels);
    if (NotedJoins *notes = notes_of(root)) {
        notes->searches = lappend(notes->searches, list_copy(rels));
        note_leaves_from_paths(root, join);
    }
    return join;
}

// A later search starts from the results of earlier ones.
void repeat_searches(PlannerInfo *root, const List *searches) {
    for (const List *search : each<List>(searches)) {
        root->initial_rels = NIL;
        for (RelOptInfo *rel : each<RelOptInfo>(search)) {
            RelOptInfo *own = IS_JOIN_REL(rel) ? find_join_rel(root, rel->relids) : rel;
            if (own == nullptr)
                return;
            root->initial_rels = lappend(root->initial_rels, own);
        }
        note_leaves_from_paths(root,
                               standard_join_search(root, list_length(search), root->initial_rels));
    }
}

const List *paired_joins(PlannerInfo *root, NotedJoins *notes) {
    if (notes->paired != NIL)
        return notes->paired;
    List *const servers_joins = std::exchange(root->join_rel_list, NIL);
    HTAB *const servers_index = std::exchange(root->join_rel_hash, nullptr);
    const bool users_setting = std::exchange(enable_partitionwise_join, true);
    const List *changed = allow_pairing(tables_sharded_alike(root));
    notes->is_pairing = true;
    PG_TRY();
    { repeat_searches(root, notes->searches); }
    PG_FINALLY();
    { enable_partitionwise_join = users_setting; }
    PG_END_TRY();
    notes->is_pairing = false;
    end_pairing(changed);
    notes->paired = std::exchange(root->join_rel_list, servers_joins);
    root->join_rel_hash = servers_index;
    return notes->paired;
}

// True if each pair of partitions that reads a shard is joined there, and some pair does.
bool is_made_on_shards(PlannerInfo *root, RelOptInfo *join) {
    for (const RelOptInfo *pair : each<RelOptInfo>(leaf_relations(root, join)))
        for (RelOptInfo *table : each<RelOptInfo>(base_relations(root, pair)))
            if (has_foreign_leaf(root, table) && find_shard_join(root, pair) == nullptr)
                return false;
    return has_foreign_leaf(root, join);
}

// True if a condition on the partition key has a value that only the execution knows.
bool prunes_at_run_time(const RelOptInfo *table, const List *later) {
    for (Expr *condition :
         each<Expr>(list_concat(extract_actual_clauses(table->baserestrictinfo, false), later))) {
        Node *node = as_node(condition);
        const auto is_key = [&](Node *part) { return list_member(table->partexprs[0], part); };
        if (any_node(node, is_key) && (contain_mutable_functions(node) ||
                                       any_node(node, [](Node *part) { return IsA(part, Param); })))
            return true;
    }
    return false;
}

} // namespace

RelOptInfo *join_by_partition(PlannerInfo *root, RelOptInfo *join) {
    NotedJoins *notes = notes_of(root);
    if (notes == nullptr || has_foreign_leaf(root, join))
        return nullptr;
    for (RelOptInfo *paired : each<RelOptInfo>(paired_joins(root, notes)))
        if (bms_equal(paired->relids, join->relids))
            return IS_PARTITIONED_REL(paired) || IS_DUMMY_REL(paired) ? paired : nullptr;
    return nullptr;
}

RelOptInfo *largest_join_on_shards(PlannerInfo *root, const RelOptInfo *table) {
    NotedJoins *notes = notes_of(root);
    if (notes == nullptr)
        return nullptr;
    RelOptInfo *largest = nullptr;
    for (RelOptInfo *join : each<RelOptInfo>(
             table->part_scheme != nullptr ? paired_joins(root, notes) : root->join_rel_list)) {
        if (join->reloptkind != RELOPT_JOINREL || !bms_is_subset(table->relids, join->relids) ||
            !bms_is_empty(join->lateral_relids) || !is_made_on_shards(root, join) ||
            join_tests_subquery(root, join))
            continue;
        if (largest == nullptr || bms_num_members(join->relids) > bms_num_members(largest->relids))
            largest = join;
    }
    return largest;
}

const ShardJoin *find_shard_join(const PlannerInfo *root, const RelOptInfo *join) {
    HTAB *joins = noted_joins(root);
    return joins == nullptr
               ? nullptr
               : static_cast<ShardJoin *>(hash_search(joins, &join, HASH_FIND, nullptr));
}

bool join_tests_subquery(const PlannerInfo *root, const RelOptInfo *rel) {
    const ShardJoin *join = find_shard_join(root, rel);
    return join != nullptr &&
           (contain_subplans(as_node(extract_actual_clauses(join->conditions, false))) ||
            join_tests_subquery(root, join->outer) || join_tests_subquery(root, join->inner));
}

bool reads_hidden_table(const PlannerInfo *root, const RelOptInfo *rel, Node *expression) {
    Relids hidden = hidden_in(root, rel);
    return hidden != nullptr && any_node(expression, [&](Node *node) {
               return IsA(node, Var) && bms_is_member(castNode(Var, node)->varno, hidden);
           });
}

RelOptInfo *pruning_table(PlannerInfo *root, const RelOptInfo *join, const List *later) {
    if (!IS_JOIN_REL(join))
        return nullptr;
    for (RelOptInfo *table : each<RelOptInfo>(base_relations(root, join)))
        if (table->partexprs != nullptr && !may_be_missing(root, table->relids) &&
            prunes_at_run_time(table, later))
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
