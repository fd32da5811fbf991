#include "pg/trees/relations.hpp"

extern "C" {
#include "miscadmin.h"
#include "parser/parsetree.h"
}

namespace partials {
namespace {

List *add_leaves(List *leaves, PlannerInfo *root, RelOptInfo *rel) {
    check_stack_depth();
    if (rel == nullptr || IS_DUMMY_REL(rel))
        return leaves;
    if (IS_PARTITIONED_REL(rel)) {
        for (int index = 0; index < rel->nparts; ++index)
            leaves = add_leaves(leaves, root, rel->part_rels[index]);
    } else if (IS_SIMPLE_REL(rel) && planner_rt_fetch(rel->relid, root)->inh) {
        for (const AppendRelInfo *child : each<AppendRelInfo>(root->append_rel_list))
            if (child->parent_relid == rel->relid)
                leaves = add_leaves(leaves, root, root->simple_rel_array[child->child_relid]);
    } else {
        leaves = lappend(leaves, rel);
    }
    return leaves;
}

} // namespace

bool is_aggregating(const Query *query) {
    return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
           query->havingQual != nullptr;
}

List *leaf_relations(PlannerInfo *root, RelOptInfo *rel) {
    return add_leaves(NIL, root, rel);
}

List *base_relations(PlannerInfo *root, const RelOptInfo *rel) {
    List *tables = NIL;
    for (int index = -1; (index = bms_next_member(rel->relids, index)) >= 0;)
        if (root->simple_rel_array[index] != nullptr) // from 16, outer joins are members too
            tables = lappend(tables, root->simple_rel_array[index]);
    return tables;
}

bool reads_whole_rows(const RelOptInfo *table) {
    return IS_SIMPLE_REL(table) && table->attr_needed[-table->min_attr] != nullptr;
}

bool has_outer_joins(const PlannerInfo *root) {
    for (const SpecialJoinInfo *join : each<SpecialJoinInfo>(root->join_info_list))
        if (join->jointype != JOIN_SEMI)
            return true;
    return false;
}

bool may_be_missing(const PlannerInfo *root, const Bitmapset *tables) {
    for (const SpecialJoinInfo *join : each<SpecialJoinInfo>(root->join_info_list))
        if (join->jointype != JOIN_SEMI &&
            (bms_overlap(tables, join->syn_righthand) ||
             (join->jointype == JOIN_FULL && bms_overlap(tables, join->syn_lefthand))))
            return true;
    return false;
}

bool has_foreign_leaf(PlannerInfo *root, RelOptInfo *rel) {
    for (const RelOptInfo *leaf : each<RelOptInfo>(leaf_relations(root, rel)))
        if (OidIsValid(leaf->serverid))
            return true;
    return false;
}

} // namespace partials
