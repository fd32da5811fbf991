#include "planner/hooks.hpp"

#include "pg/plan_cache.hpp"
#include "pg/planning.hpp"
#include "planner/colocation/joins.hpp"
#include "planner/settings.hpp"
#include "planner/two_phase.hpp"
#include "planner/verdicts.hpp"

extern "C" {
#include "optimizer/planner.h"
}

namespace partials {
namespace {

create_upper_paths_hook_type next_upper_paths = nullptr;

Grouping grouping_of(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output,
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

void plan_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
                      RelOptInfo *output, void *extra) {
    if (next_upper_paths != nullptr)
        next_upper_paths(root, stage, input, output, extra);
    // A partition's own aggregation is covered by its parent's.
    if (stage != UPPERREL_GROUP_AGG || IS_OTHER_REL(output) || IS_DUMMY_REL(input))
        return;
    record_plan_settings_dependency(root);
    if (pushdown_setting() == Pushdown::off && !fused_scan_enabled() && !verdicts_are_wanted())
        return;
    plan_in_two_phases(grouping_of(root, input, output, static_cast<GroupPathExtraData *>(extra)));
}

} // namespace

void register_planner() {
    register_planner_settings();
    register_join_hooks();
    next_upper_paths = create_upper_paths_hook;
    create_upper_paths_hook = plan_upper_paths;
}

} // namespace partials
