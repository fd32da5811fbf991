#include "planner/hooks.hpp"

#include "pg/trees/plan_cache.hpp"
#include "pg/trees/planning.hpp"
#include "planner/citus/hooks.hpp"
#include "planner/colocation/joins.hpp"
#include "planner/missed/hearing.hpp"
#include "planner/remote_estimates.hpp"
#include "planner/settings.hpp"
#include "planner/two_phase.hpp"

extern "C" {
#include "optimizer/planner.h"
}

namespace partials {
namespace {

create_upper_paths_hook_type next_upper_paths = nullptr;

Grouping aggregation_of(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output,
                        const GroupPathExtraData *extra) {
    const Query *query = root->parse;
    return {find_inputs(root, input),
            input->reltarget,
            output,
            query->groupClause,
            needed_group_clauses(root),
            castNode(List, extra->havingQual),
            list_length(query->groupingSets) > (query->groupClause == NIL ? 1 : 0)};
}

// True if nothing comes between the query's rows and its DISTINCT.
bool is_distinct_over_rows(const Query *query) {
    return !is_aggregating(query) && !query->hasWindowFuncs && !query->hasTargetSRFs;
}

// DISTINCT is a grouping by every column, with no aggregates. DISTINCT ON has fewer keys.
void plan_distinct(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output) {
    output->reltarget = input->reltarget; // the server gives it to the paths alone
    const Grouping grouping{
        .level = find_inputs(root, input),
        .rows = input->reltarget,
        .result = output,
        .clauses = root->parse->distinctClause,
        .needed_clauses = needed_distinct_clauses(root),
        .having = NIL,
        .has_sets = false,
        .keeps_first_rows = root->parse->hasDistinctOn,
        .first_by = list_difference(root->parse->sortClause, root->parse->distinctClause)};
    if (grouping.needed_clauses != NIL || pushdown_setting() != Pushdown::on)
        plan_in_two_phases(grouping);
    else if (verdicts_are_wanted())
        pass_verdicts(grouping, {}, "every key is constant, so one row is enough");
}

void plan_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
                      RelOptInfo *output, void *extra) {
    if (next_upper_paths != nullptr)
        next_upper_paths(root, stage, input, output, extra);
    // A partition's own aggregation is covered by its parent's.
    const bool aggregates = stage == UPPERREL_GROUP_AGG && !IS_OTHER_REL(output);
    const bool is_distinct = stage == UPPERREL_DISTINCT && is_distinct_over_rows(root->parse);
    if ((!aggregates && !is_distinct) || IS_DUMMY_REL(input) || citus::discards_plan(root))
        return;
    record_plan_settings_dependency(root);
    if (pushdown_setting() == Pushdown::off && !fused_scan_enabled() && !verdicts_are_demanded())
        return;
    if (is_distinct)
        plan_distinct(root, input, output);
    else
        plan_in_two_phases(
            aggregation_of(root, input, output, static_cast<GroupPathExtraData *>(extra)));
}

} // namespace

void register_planner() {
    register_planner_settings();
    register_join_hooks();
    register_hearing();
    register_remote_estimates();
    next_upper_paths = create_upper_paths_hook;
    create_upper_paths_hook = plan_upper_paths;
}

} // namespace partials
