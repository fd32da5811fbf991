#include "planner/generic_plans.hpp"

extern "C" {
#include "optimizer/cost.h"
#include "optimizer/planner.h"
#include "utils/plancache.h"
}

namespace partials {
namespace {

planner_hook_type next_planner = nullptr;
uint64 discouraged_plans = 0;

bool reads_foreign_table(const PlannerInfo *root) {
    for (int index = 1; index < root->simple_rel_array_size; ++index)
        if (const RelOptInfo *rel = root->simple_rel_array[index];
            rel != nullptr && OidIsValid(rel->serverid))
            return true;
    return false;
}

// The price rises only now, so that it sways no choice of path and turns on no JIT.
PlannedStmt *plan_query(Query *query, const char *text, int options, ParamListInfo parameters) {
    const uint64 before = discouraged_plans;
    PlannedStmt *statement = next_planner(query, text, options, parameters);
    if (discouraged_plans != before)
        statement->planTree->total_cost += disable_cost;
    return statement;
}

} // namespace

void discourage_generic_plan(const QueryLevel *level) {
    if (plan_cache_mode != PLAN_CACHE_MODE_AUTO)
        return;
    for (const Input *input : each<Input>(scanned_inputs(level)))
        if (awaits_offset(input) && reads_foreign_table(input->rel->subroot))
            ++discouraged_plans;
}

void register_generic_plan_hook() {
    next_planner = planner_hook != nullptr ? planner_hook : standard_planner;
    planner_hook = plan_query;
}

} // namespace partials
