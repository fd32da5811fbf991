#include "planner/mirrors/second_plan.hpp"

#include "planner/volatility.hpp"

extern "C" {
#include "miscadmin.h"
}

namespace partials {
namespace {

bool probes_extremes(const PlannerInfo *planner) {
    for (const RelOptInfo *rel : each<RelOptInfo>(planner->upper_rels[UPPERREL_GROUP_AGG]))
        for (const Path *path : each<Path>(rel->pathlist))
            if (IsA(path, MinMaxAggPath))
                return true;
    return false;
}

} // namespace

List *subquery_planners(const PlannerInfo *root) {
    check_stack_depth();
    List *planners = NIL;
    for (int index = 1; index < root->simple_rel_array_size; ++index)
        if (const RelOptInfo *rel = root->simple_rel_array[index];
            rel != nullptr && rel->subroot != nullptr)
            planners =
                list_concat(lappend(planners, rel->subroot), subquery_planners(rel->subroot));
    return planners;
}

// Making each of these plans leaves something in the planner, for that plan alone.
const char *why_no_second_plan(const PlannerInfo *root) {
    if (reads_work_table(root))
        return "the rows of a recursive query can be read only once";
    for (const PlannerInfo *planner : each<PlannerInfo>(subquery_planners(root))) {
        const char *feature = planner->rowMarks != NIL              ? "locks rows"
                              : reads_work_table(planner)           ? "is recursive"
                              : planner->parse->groupingSets != NIL ? "has grouping sets"
                              : planner->hasAlternativeSubPlans     ? "is planned in two ways"
                              : probes_extremes(planner)            ? "finds an extreme in an index"
                                                                    : nullptr;
        if (feature != nullptr)
            return psprintf("a subquery %s, so there could be no second plan for a mirror that "
                            "turns out too large",
                            feature);
    }
    return nullptr;
}

// The server would renumber these once for each plan. By now they only serve EXPLAIN, which calls a
// partition's columns by its parent's name.
void allow_second_plan(const PlannerInfo *root) {
    for (PlannerInfo *planner : each<PlannerInfo>(subquery_planners(root)))
        planner->append_rel_list = NIL;
}

PlannerInfo *planner_for_init_plan(const PlannerInfo *root) {
    PlannerInfo *planner = palloc_copy(*root);
    planner->append_rel_list = deep_copy(root->append_rel_list);
    planner->outer_params = bms_copy(root->outer_params);
    for (const SubPlan *init : each<SubPlan>(root->init_plans))
        for (int index = 0; index < list_length(init->setParam); ++index)
            planner->outer_params =
                bms_add_member(planner->outer_params, list_nth_int(init->setParam, index));
    planner->init_plans = planner->rowMarks = NIL;
    planner->grouping_map = nullptr;
    return planner;
}

} // namespace partials
