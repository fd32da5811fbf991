// Calls into the server's planner and parser, most of which differ between its versions.
#pragma once

#include "pg/list.hpp"

extern "C" {
#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"
}

namespace partials {

// The GROUP BY clauses that remain once the server has dropped those that it finds needless.
List *needed_group_clauses(const PlannerInfo *root);

// Likewise for DISTINCT.
List *needed_distinct_clauses(const PlannerInfo *root);

// An expression from above grouping sets, as the rows below them have it.
Node *before_grouping_sets(const PlannerInfo *root, Node *expression);

// An expression as `tables` yield it, before any outer join that is not among them.
Node *below_outer_joins(const PlannerInfo *root, Node *expression, Relids tables);

// An expression over a parent, rewritten over a partition or child at any depth.
Node *for_descendant(PlannerInfo *root, Node *expression, RelOptInfo *descendant,
                     RelOptInfo *parent);

// Lets the server price expressions over columns of table 0, which is no table. From 17 it looks
// up the table of any array that ANY or ALL searches.
void admit_table_zero(PlannerInfo *root);

// A scan of the subquery `rel`, which yields `rows`.
Path *subquery_scan_path(PlannerInfo *root, RelOptInfo *rel, Path *rows);

GroupingSetsPath *grouping_sets_like(const GroupingSetsPath *model, PlannerInfo *root,
                                     RelOptInfo *rel, Path *input, const AggClauseCosts *costs,
                                     double groups);

// The plan of a path that a custom scan holds, but does not list among its children.
Plan *plan_apart(PlannerInfo *root, Path *path);

// Makes a path a last resort, as a setting such as enable_seqscan does.
void discourage(Path *path);

// Parameters take the types that their places imply.
Query *analyze_with_open_parameters(RawStmt *statement, const char *text);

// Raises the server's error unless the user may use the plan's tables as it does.
void require_table_rights(const PlannedStmt *plan);

} // namespace partials
