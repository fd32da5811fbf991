// The plan travels in custom_plans, where the planner finishes it like any other. It is initialized
// only when taken. Even then it joins custom_ps only for EXPLAIN, since a Gather above would expect
// the nodes that it counted at its start.
#include "exec/fallback.hpp"

#include "exec/exchange/node.hpp"
#include "exec/fused/node.hpp"
#include "exec/mirrors/nodes.hpp"
#include "exec/watched_scan.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/plan_walk.hpp"

extern "C" {
#include "executor/executor.h"
#include "utils/guc.h"
}

namespace partials {
namespace {

bool is_enabled = true;

template <typename Visit>
void for_each_descendant(PlanState *node, const Visit &visit) {
    for_each_child(node, [&](PlanState *child) {
        visit(child);
        // A Partials node further down has a merge of its own.
        if (!IsA(child, CustomScanState) || exchange::is_exchange(child) || mirrors::is_join(child))
            for_each_descendant(child, visit);
    });
}

TupleTableSlot *no_row(PlanState * /*node*/) {
    return nullptr;
}

} // namespace

Fallback *Fallback::of(CustomScanState *presenter, int flags) {
    if (!is_enabled || castNode(CustomScan, presenter->ss.ps.plan)->custom_plans == NIL)
        return nullptr;
    auto *fallback = fused::make<Fallback>(presenter, flags_for_late_plan(flags));
    for_each_descendant(outerPlanState(presenter), [&](PlanState *node) {
        if (fused::Loop *loop = fused::loop_of(node))
            loop->report_to(fallback);
    });
    return fallback;
}

// This is called from deep within the merge, which can only be left by running out of rows. Its
// groups are incomplete, so they must not reach HAVING or the select list, which might fail on them
// or have side effects.
void Fallback::abandon() {
    is_taken_ = true;
    can_abandon = false;
    PlanState *merge = outerPlanState(presenter_);
    MemoryContext caller = MemoryContextSwitchTo(merge->state->es_query_cxt);
    merge->qual = ExecInitQual(list_make1(boolean_constant(false)), merge);
    MemoryContextSwitchTo(caller);
    for_each_descendant(merge, [](PlanState *node) {
        ExecSetExecProcNode(node, no_row);
        if (exchange::is_exchange(node))
            exchange::cancel(node);
        if (fused::Loop *loop = fused::loop_of(node))
            loop->stop();
    });
}

TupleTableSlot *Fallback::next_row() {
    if (plan_ == nullptr) {
        ExecShutdownNode(outerPlanState(presenter_)); // which frees its workers for this plan
        EState *estate = presenter_->ss.ps.state;
        MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
        const List *plans = castNode(CustomScan, presenter_->ss.ps.plan)->custom_plans;
        plan_ = ExecInitNode(nth<Plan>(plans, 0), estate, flags_);
        watch_shard_scans(plan_);
        MemoryContextSwitchTo(caller);
    }
    return ExecProcNode(plan_);
}

void Fallback::rescan() {
    if (presenter_->ss.ps.chgParam != nullptr)
        UpdateChangedParamSet(plan_, presenter_->ss.ps.chgParam);
    ExecReScan(plan_);
}

void Fallback::shut_down() {
    ExecShutdownNode(plan_);
}

void Fallback::end() {
    ExecEndNode(plan_);
}

void Fallback::show_as_child() {
    MemoryContext caller = MemoryContextSwitchTo(presenter_->ss.ps.state->es_query_cxt);
    presenter_->custom_ps = list_make1(plan_);
    MemoryContextSwitchTo(caller);
}

void register_fallback_setting() {
    DefineCustomBoolVariable(
        "partials.fallback",
        "Lets a fused scan give way to the server's own plan when its groups do not pay.",
        "Float results are then the server's, and no longer exact.", &is_enabled, true, PGC_USERSET,
        GUC_EXPLAIN, nullptr, nullptr, nullptr);
}

} // namespace partials
