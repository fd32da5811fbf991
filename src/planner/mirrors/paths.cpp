// The paths of mirror.hpp. Only the making of their plans adds the mirrors' InitPlans to the query.
#include <utility>

#include "exec/mirrors/nodes.hpp"
#include "exec/presenter.hpp"
#include "pg/trees/planning.hpp"
#include "plan/lookups.hpp"
#include "planner/mirrors/mirror.hpp"
#include "planner/mirrors/second_plan.hpp"
#include "planner/paths.hpp"

extern "C" {
#include "nodes/extensible.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/placeholder.h"
#include "optimizer/subselect.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

struct RowsPath {
    CustomPath base;
    Param *mirror;
    List *columns; // TargetEntry
};

struct MirroredJoinPath {
    CustomPath base;
    List *mirrors;
    Path *plain;
    List *subqueries; // SubqueryOutputs, as they are unless the aggregate moves into them
};

// The server would take the node for a scan of `rel`, and give it that one's conditions.
void start_path(Path &path, const RelOptInfo *rel, PathTarget *target) {
    path.type = T_CustomPath;
    path.pathtype = T_CustomScan;
    path.parent = palloc_copy(*rel);
    path.parent->reloptkind = RELOPT_UPPER_REL;
    path.parent->baserestrictinfo = NIL;
    path.pathtarget = path.parent->reltarget = target;
}

void add_init_plan(PlannerInfo *root, const Mirror &mirror) {
    const MirrorSpec &spec = mirror.spec;
    PathTarget *target = target_of(
        root, list_concat(list_concat_copy(spec.dimension_keys, spec.carried), spec.labelled));
    Plan *rows =
        plan_apart(root, &create_projection_path(root, spec.dimension,
                                                 spec.dimension->cheapest_total_path, target)
                              ->path);
    List *functions = NIL;
    for (const KeyColumn &column : mirror.shape.key)
        functions = lappend_oid(functions, column.fact.equality);
    Plan *plan = mirrors::make_dimension(rows, mirror.shape, functions, mirror.image->paramtype);
    plan->startup_cost = plan->total_cost = mirror.cost;
    SS_make_initplan_from_plan(root, planner_for_init_plan(root), plan, mirror.image);
    for (PlannerInfo *planner : each<PlannerInfo>(subquery_planners(root)))
        planner->outer_params =
            bms_add_member(bms_copy(planner->outer_params), mirror.image->paramid);
}

// An empty mirror may spare the making of those after it.
int by_cost(const ListCell *left, const ListCell *right) {
    const auto cost = [](const ListCell *cell) {
        return static_cast<Mirror *>(lfirst(cell))->cost;
    };
    return static_cast<int>(cost(left) > cost(right)) - static_cast<int>(cost(left) < cost(right));
}

void swap_outputs(const List *subqueries) {
    for (SubqueryOutputs *subquery : each<SubqueryOutputs>(subqueries))
        std::swap(subquery->planner->processed_tlist, subquery->outputs);
}

Plan *make_join_plan(PlannerInfo *root, RelOptInfo * /*rel*/, CustomPath *path, List *target,
                     List * /*conditions*/, List *mirrored) {
    const auto *join = reinterpret_cast<const MirroredJoinPath *>(path);
    swap_outputs(join->subqueries);
    Plan *plain = plan_apart(root, join->plain);
    List *parameters = NIL;
    List *required = NIL;
    for (Mirror *mirror : each<Mirror>(join->mirrors)) {
        // The join may itself be in a subquery that is planned twice.
        if (!std::exchange(mirror->has_init_plan, true))
            add_init_plan(root, *mirror);
        parameters = lappend_int(parameters, mirror->image->paramid);
        if (mirror->spec.is_required)
            required = lappend_int(required, mirror->image->paramid);
    }
    swap_outputs(join->subqueries);
    allow_second_plan(root);
    return mirrors::make_join(nth<Plan>(mirrored, 0), plain, parameters, required, target);
}

Plan *make_rows_plan(PlannerInfo * /*root*/, RelOptInfo * /*rel*/, CustomPath *path, List *target,
                     List * /*conditions*/, List * /*children*/) {
    const auto *rows = reinterpret_cast<const RowsPath *>(path);
    return mirrors::make_rows(rows->mirror, deep_copy(rows->columns), target);
}

constexpr CustomPathMethods join_methods{"Mirrored Join", make_join_plan, nullptr};
constexpr CustomPathMethods rows_methods{"Mirror Rows", make_rows_plan, nullptr};

} // namespace

Path *labelled_rows_path(const Mirror *mirror) {
    const MirrorSpec &spec = mirror->spec;
    // Nothing evaluates the label's expression: it only names the column.
    Expr *name = lookup_call({Lookup::Kind::label, mirror->image, spec.dimension_keys});
    PathTarget *target =
        target_of(spec.root, lcons(make_placeholder_expr(spec.root, name, spec.dimension->relids),
                                   list_copy(spec.labelled)));
    target->cost = {};
    auto *rows = palloc_copy(RowsPath{{}, mirror->image, make_tlist_from_pathtarget(target)});
    Path &path = rows->base.path;
    start_path(path, spec.dimension, target);
    rows->base.methods = &rows_methods;
    path.rows = path.parent->rows =
        clamp_row_est(mirror->labels * spec.dimension->rows / mirror->keys);
    path.total_cost = path.rows * cpu_tuple_cost;
    return &path;
}

Path *with_mirrors(PlannerInfo *root, const List *mirrors, Path *mirrored, Path *plain) {
    auto *join = palloc_copy(MirroredJoinPath{{}, list_copy(mirrors), plain, NIL});
    list_sort(join->mirrors, by_cost);
    for (PlannerInfo *planner : each<PlannerInfo>(subquery_planners(root)))
        join->subqueries = lappend(join->subqueries,
                                   palloc_copy(SubqueryOutputs{planner, planner->processed_tlist}));
    Path &path = join->base.path;
    start_path(path, mirrored->parent, plain->pathtarget);
    join->base.methods = &join_methods;
    join->base.custom_paths = list_make1(mirrored);
    path.rows = mirrored->rows;
    path.startup_cost = mirrored->startup_cost;
    path.total_cost = mirrored->total_cost;
    for (const Mirror *mirror : each<Mirror>(mirrors)) {
        path.startup_cost += mirror->cost;
        path.total_cost += mirror->cost;
    }
    return &path;
}

} // namespace partials
