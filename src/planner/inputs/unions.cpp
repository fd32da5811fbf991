#include "planner/inputs/unions.hpp"

#include "planner/paths.hpp"

extern "C" {
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "parser/parse_coerce.h"
}

namespace partials {
namespace {

bool only_appends(Node *tree) {
    check_stack_depth();
    if (!IsA(tree, SetOperationStmt))
        return true;
    const auto *step = castNode(SetOperationStmt, tree);
    return step->op == SETOP_UNION && step->all && only_appends(step->larg) &&
           only_appends(step->rarg);
}

// Not every version leaves a path in the arm's own relation.
UnionArm *arm_at(PlannerInfo *root, int index) {
    PathTarget *columns = create_empty_pathtarget();
    RelOptInfo *rel = with_target(find_base_rel(root, index), columns);
    for (TargetEntry *output : each<TargetEntry>(rel->subroot->processed_tlist))
        if (!output->resjunk)
            add_column_to_pathtarget(columns, as_expr(makeVarFromTargetEntry(index, output)), 0);
    Path *rows = fetch_upper_rel(rel->subroot, UPPERREL_FINAL, nullptr)->cheapest_total_path;
    rel->cheapest_total_path = subquery_scan_path(root, rel, rows);
    rel->pathlist = list_make1(rel->cheapest_total_path);
    rel->partial_pathlist = NIL;
    return palloc_copy(UnionArm{rel, list_copy(columns->exprs)});
}

Node *converted(Node *value, Oid type, Oid collation) {
    if (exprType(value) != type)
        value = coerce_to_common_type(nullptr, value, type, "UNION");
    if (exprCollation(value) == collation)
        return value;
    return applyRelabelType(value, type, exprTypmod(value), collation, COERCE_IMPLICIT_CAST, -1,
                            false);
}

// A value passes through the type of each union around it, and any of them may round it.
List *arms_of(PlannerInfo *root, Node *tree) {
    if (!IsA(tree, SetOperationStmt))
        return list_make1(arm_at(root, castNode(RangeTblRef, tree)->rtindex));
    const auto *step = castNode(SetOperationStmt, tree);
    List *arms = list_concat(arms_of(root, step->larg), arms_of(root, step->rarg));
    for (const UnionArm *arm : each<UnionArm>(arms))
        for (int column = 0; column < list_length(arm->columns); ++column)
            lfirst(list_nth_cell(arm->columns, column)) =
                converted(nth<Node>(arm->columns, column), list_nth_oid(step->colTypes, column),
                          list_nth_oid(step->colCollations, column));
    return arms;
}

} // namespace

List *union_arms(PlannerInfo *root) {
    Node *tree = root->parse->setOperations;
    return tree != nullptr && !root->hasRecursion && only_appends(tree) ? arms_of(root, tree) : NIL;
}

} // namespace partials
