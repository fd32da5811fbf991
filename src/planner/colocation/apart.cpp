#include "planner/colocation/apart.hpp"

#include "pg/trees/calls.hpp"
#include "pg/trees/planning.hpp"
#include "plan/layout.hpp"

extern "C" {
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

// True if equal values are equal to the partitioning too.
bool compares_as_partitioned(const Expr *value, const PartitionSchemeData *scheme, int column) {
    const SortGroupClause *grouping = default_grouping(value);
    const Oid collation = exprCollation(as_node(value));
    return grouping != nullptr && op_in_opfamily(grouping->eqop, scheme->partopfamily[column]) &&
           (!OidIsValid(collation) || get_collation_isdeterministic(collation));
}

bool include_key_column(const List *values, const RelOptInfo *rel, int column) {
    for (const Expr *key : each<Expr>(rel->partexprs[column]))
        for (const Expr *value : each<Expr>(values))
            if (equal(without_relabeling(key), without_relabeling(value)) &&
                compares_as_partitioned(value, rel->part_scheme, column))
                return true;
    return false;
}

bool lie_apart_in(PlannerInfo *root, RelOptInfo *rel, const List *values) {
    check_stack_depth();
    if (!IS_PARTITIONED_REL(rel))
        return list_length(leaf_relations(root, rel)) <= 1;
    int read = 0;
    for (int index = 0; index < rel->nparts; ++index) {
        RelOptInfo *partition = rel->part_rels[index];
        if (partition == nullptr || IS_DUMMY_REL(partition))
            continue;
        ++read;
        if (IS_PARTITIONED_REL(partition) &&
            !lie_apart_in(root, partition,
                          castNode(List, for_descendant(root, as_node(values), partition, rel))))
            return false;
    }
    for (int column = 0; read > 1 && column < rel->part_scheme->partnatts; ++column)
        if (!include_key_column(values, rel, column))
            return false;
    return true;
}

} // namespace

bool lie_apart(const QueryLevel *level, const List *values) {
    return lie_apart_in(level->root, level->rel, values);
}

} // namespace partials
