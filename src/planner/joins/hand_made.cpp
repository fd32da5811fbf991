#include "planner/joins/hand_made.hpp"

#include "planner/paths.hpp"

extern "C" {
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
}

namespace partials {
namespace {

JoinPath *hash_join_on(RestrictInfo *clause) {
    HashPath *join = makeNode(HashPath);
    join->path_hashclauses = list_make1(clause);
    join->num_batches = 1;
    return &join->jpath;
}

} // namespace

RelOptInfo *relation_like(const RelOptInfo *model, PathTarget *target) {
    RelOptInfo *rel = makeNode(RelOptInfo);
    rel->reloptkind = RELOPT_JOINREL;
    rel->rtekind = RTE_JOIN;
    rel->relids = model->relids;
    rel->reltarget = target;
    rel->joininfo = model->joininfo;
    rel->has_eclass_joins = model->has_eclass_joins;
    return rel;
}

// An Append takes its columns by position, and the server drops one that has a single child.
Path *renamed(PlannerInfo *root, RelOptInfo *rel, Path *rows) {
    return append_path(root, rel, list_make1(rows));
}

RestrictInfo *bare_clause(Expr *test) {
    RestrictInfo *clause = makeNode(RestrictInfo);
    clause->clause = test;
    return clause;
}

Path *hand_made_join(PlannerInfo *root, const HandMade &join, RelOptInfo *result, double rows) {
    const bool hashes = join.hashed != nullptr;
    JoinPath *made =
        hashes ? hash_join_on(join.hashed) : reinterpret_cast<JoinPath *>(makeNode(NestPath));
    made->jointype = join.type;
    made->outerjoinpath = join.outer;
    made->innerjoinpath = join.inner;
    made->joinrestrictinfo = hashes ? lcons(join.hashed, join.clauses) : join.clauses;
    QualCost testing;
    cost_qual_eval(&testing, extract_actual_clauses(made->joinrestrictinfo, false), root);

    Path &path = made->path;
    path = *join.outer;
    path.type = hashes ? T_HashPath : T_NestPath;
    path.pathtype = hashes ? T_HashJoin : T_NestLoop;
    path.parent = result;
    path.pathtarget = result->reltarget;
    path.rows = clamp_row_est(rows);
    path.parallel_safe = false;
    path.pathkeys = NIL;
    const Cost before =
        join.inner->total_cost + join.inner->rows * cpu_tuple_cost + testing.startup;
    path.startup_cost += before;
    path.total_cost += before + join.outer->rows * testing.per_tuple + path.rows * cpu_tuple_cost;
    return &path;
}

// No path only filters, so this is a join to one empty row.
Path *filtered(PlannerInfo *root, Path *rows, List *clauses, double share) {
    RelOptInfo *nothing = relation_like(rows->parent, create_empty_pathtarget());
    nothing->relids = nullptr;
    Path *one_row = &create_group_result_path(root, nothing, nothing->reltarget, NIL)->path;
    return hand_made_join(root, {JOIN_INNER, rows, one_row, clauses},
                          relation_like(rows->parent, rows->pathtarget), rows->rows * share);
}

Path *with_set(PlannerInfo *root, Path *rows, PathTarget *columns, Expr *set, double count) {
    PathTarget *target = copy_pathtarget(columns);
    add_column_to_pathtarget(target, set, 0);
    Path *path =
        &create_set_projection_path(root, relation_like(rows->parent, target), rows, target)->path;
    path->rows = clamp_row_est(count);
    path->total_cost = rows->total_cost + count * cpu_tuple_cost;
    return path;
}

} // namespace partials
