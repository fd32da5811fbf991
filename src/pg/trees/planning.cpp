#include <utility>

#include "pg/trees/planning.hpp"

extern "C" {
#include "executor/executor.h"
#include "optimizer/appendinfo.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/tlist.h"
#include "parser/analyze.h"
#include "rewrite/rewriteManip.h"
}

namespace partials {

List *needed_group_clauses(const PlannerInfo *root) {
#if PG_VERSION_NUM >= 160000
    return root->processed_groupClause;
#else
    return root->parse->groupClause;
#endif
}

List *needed_distinct_clauses(const PlannerInfo *root) {
#if PG_VERSION_NUM >= 160000
    return root->processed_distinctClause;
#else
    return root->parse->distinctClause;
#endif
}

Node *before_grouping_sets([[maybe_unused]] const PlannerInfo *root, Node *expression) {
#if PG_VERSION_NUM >= 180000
    if (root->parse->groupingSets != NIL && root->group_rtindex > 0)
        return remove_nulling_relids(expression, bms_make_singleton(root->group_rtindex), nullptr);
#endif
    return expression;
}

Node *below_outer_joins([[maybe_unused]] const PlannerInfo *root, Node *expression,
                        [[maybe_unused]] Relids tables) {
#if PG_VERSION_NUM >= 160000
    return remove_nulling_relids(expression, bms_difference(root->outer_join_rels, tables),
                                 nullptr);
#else
    return expression;
#endif
}

Node *for_descendant(PlannerInfo *root, Node *expression, RelOptInfo *descendant,
                     RelOptInfo *parent) {
#if PG_VERSION_NUM >= 160000
    return adjust_appendrel_attrs_multilevel(root, expression, descendant, parent);
#else
    return adjust_appendrel_attrs_multilevel(root, expression, descendant->relids, parent->relids);
#endif
}

void admit_table_zero([[maybe_unused]] PlannerInfo *root) {
#if PG_VERSION_NUM >= 170000
    if (root->simple_rel_array[0] != nullptr)
        return;
    root->simple_rel_array[0] = makeNode(RelOptInfo);
    root->simple_rel_array[0]->min_attr = 1; // above max_attr, so no column has a width on record
    root->simple_rte_array[0] = makeNode(RangeTblEntry);
    root->simple_rte_array[0]->rtekind = RTE_RESULT;
#endif
}

Path *subquery_scan_path(PlannerInfo *root, RelOptInfo *rel, Path *rows) {
#if PG_VERSION_NUM >= 160000
    return &create_subqueryscan_path(root, rel, rows, true, NIL, nullptr)->path;
#else
    return &create_subqueryscan_path(root, rel, rows, NIL, nullptr)->path;
#endif
}

GroupingSetsPath *grouping_sets_like(const GroupingSetsPath *model, PlannerInfo *root,
                                     RelOptInfo *rel, Path *input, const AggClauseCosts *costs,
                                     [[maybe_unused]] double groups) {
#if PG_VERSION_NUM >= 160000
    return create_groupingsets_path(root, rel, input, NIL, model->aggstrategy, model->rollups,
                                    costs);
#else
    return create_groupingsets_path(root, rel, input, NIL, model->aggstrategy, model->rollups,
                                    costs, groups);
#endif
}

// create_plan() takes its path for the query's top: it labels the columns and adds InitPlans.
Plan *plan_apart(PlannerInfo *root, Path *path) {
    List *const outputs =
        std::exchange(root->processed_tlist, make_tlist_from_pathtarget(path->pathtarget));
    Plan *plan = create_plan(root, path);
    root->processed_tlist = outputs;
    plan->initPlan = NIL;
    return plan;
}

void discourage(Path *path) {
#if PG_VERSION_NUM >= 180000
    ++path->disabled_nodes;
#else
    path->startup_cost += disable_cost;
    path->total_cost += disable_cost;
#endif
}

Query *analyze_with_open_parameters(RawStmt *statement, const char *text) {
    Oid *types = nullptr;
    int count = 0;
#if PG_VERSION_NUM >= 150000
    return parse_analyze_varparams(statement, text, &types, &count, nullptr);
#else
    return parse_analyze_varparams(statement, text, &types, &count);
#endif
}

void require_table_rights(const PlannedStmt *plan) {
#if PG_VERSION_NUM >= 160000
    ExecCheckPermissions(plan->rtable, plan->permInfos, true);
#else
    ExecCheckRTPerms(plan->rtable, true);
#endif
}

} // namespace partials
