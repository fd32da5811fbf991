// A mirror's size is known only once it is made. So this node holds two plans for the same rows:
// its child uses the mirrors, and a spare one is the server's own join, whose hash tables can
// spill. The spare is initialized only when it is taken, and then serves all later rescans.
#include <utility>

#include "exec/direct/rewrite.hpp"
#include "exec/direct/transport.hpp"
#include "exec/mirrors/image.hpp"
#include "exec/mirrors/nodes.hpp"
#include "exec/watched_scan.hpp"
#include "pg/executor/custom_scan.hpp"
#include "pg/executor/explain.hpp"
#include "pg/trees/plan_walk.hpp"

extern "C" {
#include "executor/executor.h"
#include "nodes/extensible.h"
}

namespace partials::mirrors {
namespace {

constexpr const char *node_name = "Mirrored Join";

// The members of custom_private.
enum Private : uint8 { private_parameters, private_required };

struct JoinState {
    CustomScanState scan;
    int flags;
    bool is_started;
    Image::Flaw flaw;  // of the mirror that was given up
    PlanState *source; // of this scan's rows; null if it has none
};

JoinState &state_of(CustomScanState *node) {
    return *reinterpret_cast<JoinState *>(node);
}

const CustomScan *plan_of(const CustomScanState *node) {
    return castNode(CustomScan, node->ss.ps.plan);
}

PlanState *taken_spare(const CustomScanState *node) {
    return node->custom_ps != NIL ? nth<PlanState>(node->custom_ps, 0) : nullptr;
}

void begin(CustomScanState *node, EState *estate, int flags) {
    state_of(node).flags = flags_for_late_plan(flags);
    outerPlanState(node) =
        ExecInitNode(direct_reads_plan(outerPlan(node->ss.ps.plan), estate, flags), estate, flags);
}

// A subquery that is in both plans has its InitPlans once, and those may have run to their ends.
void rewind_init_plans(const Plan *spare, const EState *estate) {
    for_each_plan_node(spare, [&](const Plan *plan) {
        for (const SubPlan *init : each<SubPlan>(plan->initPlan))
            if (init->subLinkType != CTE_SUBLINK)
                ExecReScan(nth<PlanState>(estate->es_subplanstates, init->plan_id - 1));
    });
}

PlanState *take_spare(CustomScanState *node) {
    EState *estate = node->ss.ps.state;
    Plan *spare = nth<Plan>(plan_of(node)->custom_plans, 0);
    MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
    direct::note_late_plan(spare);
    rewind_init_plans(spare, estate);
    node->custom_ps = list_make1(ExecInitNode(spare, estate, state_of(node).flags));
    watch_shard_scans(taken_spare(node));
    MemoryContextSwitchTo(caller);
    return taken_spare(node);
}

PlanState *choose_source(CustomScanState *node) {
    if (PlanState *spare = taken_spare(node))
        return spare;
    const List *parameters = private_list(node, private_parameters);
    const List *required = private_list(node, private_required);
    for (int index = 0; index < list_length(parameters); ++index) {
        const int parameter = list_nth_int(parameters, index);
        const Image &image = Image::in_parameter(parameter, node->ss.ps.ps_ExprContext);
        state_of(node).flaw = image.flaw;
        if (image.flaw != Image::Flaw::none)
            return take_spare(node);
        if (image.key_count == 0 && list_member_int(required, parameter))
            return nullptr;
    }
    start_direct_reads(outerPlanState(node));
    return outerPlanState(node);
}

// The columns go by position, since two that have one expression may be of different branches.
TupleTableSlot *next_row(CustomScanState *node) {
    JoinState &state = state_of(node);
    if (!std::exchange(state.is_started, true))
        state.source = choose_source(node);
    TupleTableSlot *row = state.source != nullptr ? ExecProcNode(state.source) : nullptr;
    // The nodes above have been promised virtual rows.
    return TupIsNull(row) || TTS_IS_VIRTUAL(row) ? row
                                                 : ExecCopySlot(node->ss.ss_ScanTupleSlot, row);
}

void rescan(CustomScanState *node) {
    state_of(node).is_started = false;
    PlanState *spare = taken_spare(node);
    if (spare != nullptr && node->ss.ps.chgParam != nullptr)
        UpdateChangedParamSet(spare, node->ss.ps.chgParam);
    PlanState *source = spare != nullptr ? spare : outerPlanState(node);
    if (source->chgParam == nullptr)
        ExecReScan(source);
}

void end(CustomScanState *node) {
    ExecEndNode(outerPlanState(node));
    ExecEndNode(taken_spare(node));
}

void explain(CustomScanState *node, List * /*ancestors*/, ExplainState *output) {
    if (taken_spare(node) != nullptr)
        ExplainPropertyText("Fallback", "a mirror was given up, so the second plan ran", output);
}

constexpr CustomExecMethods execution_methods = [] {
    CustomExecMethods methods{};
    methods.CustomName = node_name;
    methods.BeginCustomScan = begin;
    methods.ExecCustomScan = next_row;
    methods.EndCustomScan = end;
    methods.ReScanCustomScan = rescan;
    methods.ExplainCustomScan = explain;
    return methods;
}();

constexpr CustomScanMethods scan_methods{node_name,
                                         create_scan_state<JoinState, execution_methods>};

} // namespace

Plan *make_join(Plan *mirrored, Plan *plain, List *parameters, List *required, List *target) {
    CustomScan *scan = makeNode(CustomScan);
    scan->methods = &scan_methods;
    scan->flags = has_spare_plans;
    scan->scan.plan.targetlist = target;
    scan->scan.plan.lefttree = mirrored;
    scan->custom_plans = list_make1(plain);
    scan->custom_scan_tlist = deep_copy(target);
    scan->custom_private = list_make2(parameters, required);
    return &scan->scan.plan;
}

bool is_join(const PlanState *node) {
    return IsA(node, CustomScanState) &&
           reinterpret_cast<const CustomScanState *>(node)->methods == &execution_methods;
}

PlanState *spare_that_ran(PlanState *node) {
    return is_join(node) ? taken_spare(castNode(CustomScanState, node)) : nullptr;
}

const char *why_spare_ran(PlanState *node) {
    return state_of(castNode(CustomScanState, node)).flaw == Image::Flaw::too_large
               ? psprintf("a mirror was given up, as it outgrew %s; raise that",
                          mirror_size_setting())
               : "a mirror was given up, as a key has several values to carry; make the "
                 "dimension's key unique";
}

void register_join() {
    RegisterCustomScanMethods(&scan_methods);
}

} // namespace partials::mirrors
