#include "planner/joins/columns.hpp"

#include "pg/trees/planning.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
}

namespace partials {
namespace {

const PlaceHolderInfo *info_of(const PlannerInfo *root, const Node *placeholder) {
    for (const PlaceHolderInfo *place : each<PlaceHolderInfo>(root->placeholder_list))
        if (is_same_column(place->ph_var, placeholder))
            return place;
    return nullptr;
}

} // namespace

bool is_stand_in(const void *node) {
    return IsA(node, Var) && static_cast<const Var *>(node)->varno == 0;
}

bool is_join_column(const void *node) {
    return IsA(node, PlaceHolderVar) || (IsA(node, Var) && !is_stand_in(node));
}

bool is_same_column(const void *one, const void *other) {
    if (IsA(one, PlaceHolderVar) && IsA(other, PlaceHolderVar))
        return static_cast<const PlaceHolderVar *>(one)->phid ==
               static_cast<const PlaceHolderVar *>(other)->phid;
    const auto *left = static_cast<const Var *>(one);
    const auto *right = static_cast<const Var *>(other);
    return IsA(one, Var) && IsA(other, Var) && left->varno == right->varno &&
           left->varattno == right->varattno;
}

Node *same_column_in(const List *columns, const void *wanted) {
    for (Node *column : each<Node>(columns))
        if (is_same_column(column, wanted))
            return column;
    return nullptr;
}

Relids place_of(const PlannerInfo *root, const Node *column) {
    if (IsA(column, Var))
        return bms_make_singleton(static_cast<int>(reinterpret_cast<const Var *>(column)->varno));
    const PlaceHolderInfo *place = info_of(root, column);
    return place != nullptr ? bms_union(place->ph_eval_at, place->ph_lateral)
                            : reinterpret_cast<const PlaceHolderVar *>(column)->phrels;
}

bool is_needed_by(PlannerInfo *root, const Node *column, const RelOptInfo *dimension) {
    if (IsA(column, Var)) {
        const auto *var = reinterpret_cast<const Var *>(column);
        const RelOptInfo *table = find_base_rel(root, static_cast<int>(var->varno));
        return bms_overlap(table->attr_needed[var->varattno - table->min_attr], dimension->relids);
    }
    const PlaceHolderInfo *place = info_of(root, column);
    return place != nullptr && bms_overlap(place->ph_needed, dimension->relids);
}

Expr *over_fact(PlannerInfo *root, const RelOptInfo *fact, const Expr *expression) {
    for (const Node *column : each<Node>(pull_var_clause(
             as_node(expression), PVC_RECURSE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS)))
        if (!bms_is_subset(place_of(root, column), fact->relids))
            return nullptr;
    Node *below = below_outer_joins(root, as_node(expression), fact->relids);
    return as_expr(replace_nodes(below, [&](Node *node) {
        return IsA(node, PlaceHolderVar) && IS_SIMPLE_REL(fact)
                   ? as_node(over_fact(root, fact, castNode(PlaceHolderVar, node)->phexpr))
                   : nullptr;
    }));
}

} // namespace partials
