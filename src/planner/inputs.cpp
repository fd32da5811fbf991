#include "planner/inputs.hpp"

#include "pg/walk.hpp"

extern "C" {
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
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

bool only_filters_and_projects(const PlannerInfo *root) {
    const Query *query = root->parse;
    return !is_aggregating(query) && !query->hasWindowFuncs && !query->hasTargetSRFs &&
           query->distinctClause == NIL && query->sortClause == NIL &&
           query->limitCount == nullptr && query->limitOffset == nullptr &&
           query->setOperations == nullptr && query->rowMarks == NIL &&
           !contain_volatile_functions(as_node(root->processed_tlist));
}

// The relation that a subquery scans, if the aggregate can be moved inside it. A condition that a
// security barrier kept outside keeps the aggregate outside too.
RelOptInfo *scanned_by_subquery(RelOptInfo *rel) {
    if (!IS_SIMPLE_REL(rel) || rel->rtekind != RTE_SUBQUERY || rel->subroot == nullptr ||
        !only_filters_and_projects(rel->subroot))
        return nullptr;
    for (const RestrictInfo *condition : each<RestrictInfo>(rel->baserestrictinfo))
        if (!condition->pseudoconstant)
            return nullptr;
    if (any_node(as_node(rel->reltarget->exprs),
                 [](Node *node) { return IsA(node, Var) && castNode(Var, node)->varattno <= 0; }))
        return nullptr;
    RelOptInfo *scanned =
        fetch_upper_rel(rel->subroot, UPPERREL_FINAL, nullptr)->cheapest_total_path->parent;
    return IS_UPPER_REL(scanned) ? nullptr : scanned;
}

Level *find_level(PlannerInfo *root, RelOptInfo *rel, const Input *through) {
    Level *level = palloc_copy(Level{root, rel, through, NIL});
    for (RelOptInfo *leaf : each<RelOptInfo>(leaf_relations(root, rel))) {
        Input *input = palloc_copy(Input{level, leaf, nullptr, nullptr, nullptr});
        if (RelOptInfo *scanned = scanned_by_subquery(leaf))
            input->inside = find_level(leaf->subroot, scanned, input);
        level->inputs = lappend(level->inputs, input);
    }
    return level;
}

// Without outer joins a placeholder only tells grouping sets' keys apart, which the merge does.
Node *without_placeholders(const PlannerInfo *root, Node *expression) {
    if (root->join_info_list != NIL)
        return expression;
    return replace_nodes(expression, [&](Node *node) {
        return IsA(node, PlaceHolderVar)
                   ? without_placeholders(root, as_node(castNode(PlaceHolderVar, node)->phexpr))
                   : nullptr;
    });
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

Level *find_inputs(PlannerInfo *root, RelOptInfo *rel) {
    return find_level(root, rel, nullptr);
}

List *foreign_inputs(const Level *level) {
    List *found = NIL;
    for (Input *input : each<Input>(level->inputs)) {
        if (input->inside != nullptr)
            found = list_concat(found, foreign_inputs(input->inside));
        else if (input->is_foreign())
            found = lappend(found, input);
    }
    return found;
}

Node *translate(const Level *level, const Node *expression) {
    if (level->through == nullptr || expression == nullptr)
        return as_node(expression);
    if (IsA(expression, List)) {
        List *translated = NIL;
        for (const Node *member : each<Node>(reinterpret_cast<const List *>(expression)))
            translated = lappend(translated, translate(level, member));
        return as_node(translated);
    }
    return replace_nodes(as_node(translate_for_scan(level->through, as_expr(expression))),
                         [&](Node *node) -> Node * {
                             if (!IsA(node, Var))
                                 return nullptr;
                             const AttrNumber column = castNode(Var, node)->varattno;
                             return as_node(deep_copy(
                                 get_tle_by_resno(level->root->parse->targetList, column)->expr));
                         });
}

Node *translate(const Input *input, const Node *expression) {
    const Level *level = input->level;
    Node *translated = translate(level, expression);
    if (input->rel == level->rel)
        return translated;
#if PG_VERSION_NUM >= 160000
    return adjust_appendrel_attrs_multilevel(level->root, translated, input->rel, level->rel);
#else
    return adjust_appendrel_attrs_multilevel(level->root, translated, input->rel->relids,
                                             level->rel->relids);
#endif
}

Expr *translate_for_scan(const Input *input, const Expr *expression) {
    Node *translated =
        without_placeholders(input->level->root, translate(input, as_node(expression)));
    // The arm of a UNION ALL may have a collation of its own, but the query's decides the groups.
    const Oid collation = exprCollation(as_node(expression));
    if (exprCollation(translated) == collation)
        return as_expr(translated);
    return as_expr(makeRelabelType(as_expr(translated), exprType(translated),
                                   exprTypmod(translated), collation, COERCE_IMPLICIT_CAST));
}

} // namespace partials
