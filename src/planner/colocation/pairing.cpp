#include "planner/colocation/pairing.hpp"

#include "pg/trees/relations.hpp"

extern "C" {
#include "access/stratnum.h"
#include "foreign/fdwapi.h"
#include "optimizer/pathnode.h"
#include "partitioning/partbounds.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

struct Unchanged {
    RelOptInfo *table;
    bool consider_partitionwise_join;
    FdwRoutine *routine;
};

List *mark_pairable(List *changed, RelOptInfo *table) {
    changed = lappend(changed, palloc_copy(Unchanged{table, table->consider_partitionwise_join,
                                                     table->fdwroutine}));
    table->consider_partitionwise_join = true;
    // A pair that sends rows is joined here, as in the server's plan. postgres_fdw would have the
    // shard test the join's conditions, under its own collations.
    if (table->fdwroutine != nullptr) {
        table->fdwroutine = palloc_copy(*table->fdwroutine);
        table->fdwroutine->GetForeignJoinPaths = nullptr;
    }
    for (int index = 0; table->part_rels != nullptr && index < table->nparts; ++index)
        if (table->part_rels[index] != nullptr && !IS_DUMMY_REL(table->part_rels[index]))
            changed = mark_pairable(changed, table->part_rels[index]);
    return changed;
}

// The member of `equals` that is one of `keys`, or null.
const EquivalenceMember *member_among(const EquivalenceClass *equals, const List *keys) {
    for (const EquivalenceMember *member : each<EquivalenceMember>(equals->ec_members)) {
        const Expr *value = member->em_expr;
        if (IsA(value, RelabelType))
            value = reinterpret_cast<const RelabelType *>(value)->arg;
        if (list_member(keys, value))
            return member;
    }
    return nullptr;
}

// True if one column of the partition key is equal on both sides, as the partitioning compares it.
bool keys_are_equal(const PlannerInfo *root, const RelOptInfo *outer, const RelOptInfo *inner,
                    int column) {
    const PartitionSchemeData *scheme = outer->part_scheme;
    for (const EquivalenceClass *equals : each<EquivalenceClass>(root->eq_classes)) {
        const EquivalenceMember *left = member_among(equals, outer->partexprs[column]);
        const EquivalenceMember *right = member_among(equals, inner->partexprs[column]);
        if (left == nullptr || right == nullptr ||
            equals->ec_collation != scheme->partcollation[column])
            continue;
        const Oid equality =
            get_opfamily_member(linitial_oid(equals->ec_opfamilies), left->em_datatype,
                                right->em_datatype, BTEqualStrategyNumber);
        if (op_in_opfamily(equality, scheme->partopfamily[column]))
            return true;
    }
    return false;
}

bool all_keys_are_equal(const PlannerInfo *root, const RelOptInfo *outer, const RelOptInfo *inner) {
    for (int column = 0; column < outer->part_scheme->partnatts; ++column)
        if (!keys_are_equal(root, outer, inner, column))
            return false;
    return true;
}

// True if pruning has left both sides with the same one partition.
bool share_only_partition(const RelOptInfo *outer, const RelOptInfo *inner) {
    const PartitionSchemeData *scheme = outer->part_scheme;
    if (outer->nparts != inner->nparts)
        return false;
    const auto is_read = [](RelOptInfo *partition) {
        return partition != nullptr && !IS_DUMMY_REL(partition);
    };
    int read = 0;
    for (int index = 0; index < outer->nparts; ++index) {
        if (is_read(outer->part_rels[index]) != is_read(inner->part_rels[index]))
            return false;
        read += is_read(outer->part_rels[index]) ? 1 : 0;
    }
    return read == 1 &&
           partition_bounds_equal(scheme->partnatts, scheme->parttyplen, scheme->parttypbyval,
                                  outer->boundinfo, inner->boundinfo);
}

// Each column's keys on the outer side, and on the inner if that is given.
List **joined_keys(List *const *outer, List *const *inner, int columns) {
    auto **keys = static_cast<List **>(palloc(sizeof(void *) * columns));
    for (int column = 0; column < columns; ++column)
        keys[column] = list_concat_copy(outer[column], inner == nullptr ? NIL : inner[column]);
    return keys;
}

} // namespace

List *tables_sharded_alike(PlannerInfo *root) {
    List *spread = NIL;
    for (int index = -1; (index = bms_next_member(root->all_baserels, index)) >= 0;)
        if (RelOptInfo *table = root->simple_rel_array[index];
            table->part_scheme != nullptr || OidIsValid(table->serverid))
            spread = lappend(spread, table);
    List *tables = NIL;
    for (RelOptInfo *sharded : each<RelOptInfo>(spread)) {
        if (list_member_ptr(tables, sharded) || !has_foreign_leaf(root, sharded))
            continue;
        List *alike = NIL;
        for (RelOptInfo *table : each<RelOptInfo>(spread))
            if (table->part_scheme == sharded->part_scheme)
                alike = lappend(alike, table);
        if (list_length(alike) > 1)
            tables = list_concat(tables, alike);
    }
    return tables;
}

List *allow_pairing(const List *tables) {
    List *changed = NIL;
    // The server cannot pair partitions whose whole rows are read.
    for (RelOptInfo *table : each<RelOptInfo>(tables))
        if (table->part_scheme != nullptr && !reads_whole_rows(table))
            changed = mark_pairable(changed, table);
    return changed;
}

void end_pairing(const List *changed) {
    for (const Unchanged *before : each<Unchanged>(changed)) {
        before->table->consider_partitionwise_join = before->consider_partitionwise_join;
        before->table->fdwroutine = before->routine;
    }
}

void pair_by_known_keys(const PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer,
                        RelOptInfo *inner, JoinType type) {
    if (join->part_scheme != nullptr || !IS_PARTITIONED_REL(outer) || !IS_PARTITIONED_REL(inner) ||
        outer->part_scheme != inner->part_scheme || !outer->consider_partitionwise_join ||
        !inner->consider_partitionwise_join)
        return;
    const bool equal_keys = type == JOIN_INNER && all_keys_are_equal(root, outer, inner);
    const bool follows_outer =
        type == JOIN_INNER || type == JOIN_LEFT || type == JOIN_SEMI || type == JOIN_ANTI;
    if (!equal_keys && !(follows_outer && share_only_partition(outer, inner)))
        return;
    // A later join may take each column of the key from either side, so those must be equal.
    const int columns = outer->part_scheme->partnatts;
    join->part_scheme = outer->part_scheme;
    join->partexprs =
        joined_keys(outer->partexprs, equal_keys ? inner->partexprs : nullptr, columns);
    join->nullable_partexprs = joined_keys(
        outer->nullable_partexprs, equal_keys ? inner->nullable_partexprs : nullptr, columns);
    join->consider_partitionwise_join = true;
}

} // namespace partials
