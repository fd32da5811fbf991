// The nodes above an aggregation look for the query's own aggregates in their input, but the merge
// computes other expressions. This node declares the former and hands on the rows of the latter.
#include <utility>

#include "exec/presenter.hpp"

#include "exec/direct/rewrite.hpp"
#include "exec/fallback.hpp"
#include "exec/mirrors/nodes.hpp"
#include "exec/watched_scan.hpp"
#include "pg/executor/custom_scan.hpp"
#include "pg/executor/explain.hpp"
#include "pg/trees/plan_walk.hpp"
#include "pg/trees/planning.hpp"
#include "pg/trees/walk.hpp"
#include "plan/lookups.hpp"
#include "plan/postgres_fdw.hpp"
#include "plan/rights.hpp"

extern "C" {
#include "executor/executor.h"
#include "executor/nodeSubplan.h"
#include "nodes/extensible.h"
#include "optimizer/tlist.h"
}

namespace partials {
namespace {

constexpr const char *node_name = "Partials";

struct PresenterState {
    CustomScanState scan;
    Bitmapset *sent_parameters; // the PARAM_EXEC values that go to shards
    Fallback *fallback;         // or null
    bool projects;
    bool started;
};

PresenterState *state_of(CustomScanState *node) {
    return reinterpret_cast<PresenterState *>(node);
}

Fallback *taken_fallback(CustomScanState *node) {
    Fallback *fallback = state_of(node)->fallback;
    return fallback != nullptr && fallback->is_taken() ? fallback : nullptr;
}

// The target list was matched to the scan's columns by equality, which mistakes one random() for
// another, and a constant key for its NULL in a grouping set. So where it only lists those columns
// in order, it is not evaluated. Only 14 may put another list in its place.
bool lists_columns_in_order(const CustomScan *scan) {
    const List *outputs = scan->scan.plan.targetlist;
    if (list_length(outputs) != list_length(scan->custom_scan_tlist))
        return false;
    for (int index = 0; index < list_length(outputs); ++index) {
        Expr *output = nth<TargetEntry>(outputs, index)->expr;
        if (IsA(output, Var))
            output = nth<TargetEntry>(scan->custom_scan_tlist, castNode(Var, output)->varattno - 1)
                         ->expr;
        if (!equal(output, nth<TargetEntry>(scan->custom_scan_tlist, index)->expr))
            return false;
    }
    return true;
}

template <typename Visit>
void for_each_shard_query(const CustomScanState *node, Visit visit) {
    for_each_plan_node(outerPlan(node->ss.ps.plan), [&](const Plan *plan) {
        const auto *scan = reinterpret_cast<const ForeignScan *>(plan);
        ShardQuery query{};
        if (IsA(plan, ForeignScan) && shard_query_of(scan, &query))
            visit(scan, query);
    });
}

// Mirrors are left to their join, which makes no more of them than it needs.
Bitmapset *sent_parameters(const CustomScanState *node) {
    Bitmapset *found = nullptr;
    for_each_shard_query(node, [&](const ForeignScan * /*scan*/, const ShardQuery &query) {
        List *others = NIL;
        for (Node *parameter : each<Node>(query.parameters))
            if (!is_part_call(parameter))
                others = lappend(others, parameter);
        any_node(as_node(others), [&](Node *part) {
            if (IsA(part, Param) && castNode(Param, part)->paramkind == PARAM_EXEC)
                found = bms_add_member(found, castNode(Param, part)->paramid);
            return false;
        });
    });
    return found;
}

bool gate_is_open(PlanState *node) {
    while (node != nullptr && !IsA(node, ResultState))
        node = outerPlanState(node);
    return node == nullptr ||
           ExecQual(castNode(ResultState, node)->resconstantqual, node->ps_ExprContext);
}

// The executor defers a node's rescan to its first row, and only then marks its InitPlans stale.
void finish_rescans(PlanState *node) {
    if (node == nullptr || IsA(node, GatherState))
        return;
    if (node->chgParam != nullptr)
        ExecReScan(node);
    if (IsA(node, NestLoopState) || IsA(node, HashJoinState) || IsA(node, MergeJoinState)) {
        finish_rescans(outerPlanState(node));
        finish_rescans(independent_inner(node));
    } else if (IsA(node, AppendState) || IsA(node, MergeAppendState) ||
               IsA(node, SubqueryScanState) || IsA(node, AggState) || IsA(node, SortState) ||
               IsA(node, ResultState) || IsA(node, HashState) || IsA(node, MaterialState) ||
               mirrors::is_join(node)) {
        for_each_child(node, finish_rescans);
    }
}

// postgres_fdw would run a parameter's InitPlan under its own search_path and DateStyle.
void compute_parameters(PresenterState *state) {
    if (state->sent_parameters == nullptr)
        return;
    finish_rescans(outerPlanState(state));
    if (gate_is_open(outerPlanState(state)))
        ExecSetParamPlanMulti(state->sent_parameters, state->scan.ss.ps.ps_ExprContext);
}

void begin(CustomScanState *node, EState *estate, int flags) {
    const auto *scan = castNode(CustomScan, node->ss.ps.plan);
    require_execute(nth<List>(scan->custom_private, 1));
    state_of(node)->projects = !lists_columns_in_order(scan) && node->ss.ps.ps_ProjInfo != nullptr;
    state_of(node)->sent_parameters = sent_parameters(node);
    outerPlanState(node) =
        ExecInitNode(direct_reads_plan(outerPlan(scan), estate, flags), estate, flags);
    watch_shard_scans(outerPlanState(node));
    state_of(node)->fallback = Fallback::of(node, flags);
}

// Until this row is out, the merge may give way to the fallback.
TupleTableSlot *first_row(PresenterState *state) {
    compute_parameters(state);
    start_direct_reads(outerPlanState(state));
    Fallback *fallback = state->fallback;
    if (fallback == nullptr)
        return ExecProcNode(outerPlanState(state));
    fallback->can_abandon = true;
    fallback->finished = 0;
    TupleTableSlot *row = ExecProcNode(outerPlanState(state));
    fallback->can_abandon = false;
    return fallback->is_taken() ? fallback->next_row() : row;
}

// A row recheck never concerns the tables under an aggregate. It is hidden from them, because some
// minor versions take a shard's scan for a pushed-down join to be rechecked, and crash.
TupleTableSlot *next_merged_row(PresenterState *state) {
    EPQState *&recheck = state->scan.ss.ps.state->es_epq_active;
    EPQState *const hidden = std::exchange(recheck, nullptr);
    TupleTableSlot *row = nullptr;
    if (Fallback *fallback = taken_fallback(&state->scan))
        row = fallback->next_row();
    else if (std::exchange(state->started, true))
        row = ExecProcNode(outerPlanState(state));
    else
        row = first_row(state);
    recheck = hidden;
    return row;
}

TupleTableSlot *next_row(CustomScanState *node) {
    PresenterState *state = state_of(node);
    TupleTableSlot *row = next_merged_row(state);
    if (TupIsNull(row))
        return row;
    // The nodes above have been promised virtual rows.
    if (!TTS_IS_VIRTUAL(row))
        row = ExecCopySlot(node->ss.ss_ScanTupleSlot, row);
    if (!state->projects)
        return row;
    ExprContext *context = node->ss.ps.ps_ExprContext;
    ResetExprContext(context);
    context->ecxt_scantuple = row;
    return ExecProject(node->ss.ps.ps_ProjInfo);
}

void rescan(CustomScanState *node) {
    if (Fallback *fallback = taken_fallback(node))
        return fallback->rescan();
    state_of(node)->started = false;
    ExecReScan(outerPlanState(node));
}

void shut_down(CustomScanState *node) {
    if (Fallback *fallback = taken_fallback(node))
        fallback->shut_down();
}

void end(CustomScanState *node) {
    ExecEndNode(outerPlanState(node));
    if (Fallback *fallback = taken_fallback(node))
        fallback->end();
}

void explain(CustomScanState *node, List * /*ancestors*/, ExplainState *output) {
    if (Fallback *fallback = taken_fallback(node)) {
        ExplainPropertyText("Fallback", "the groups did not pay, so the second plan ran", output);
        fallback->show_as_child();
    }
    List *routes = NIL;
    for (Node *route :
         each<Node>(list_copy_tail(castNode(CustomScan, node->ss.ps.plan)->custom_private, 2)))
        routes = lappend(routes, strVal(route));
    if (routes != NIL)
        ExplainPropertyList("Join Routes", routes, output);
    // With VERBOSE, each shard's own node shows its SQL.
    if (output->verbose)
        return;
    List *statements = NIL;
    for_each_shard_query(node, [&](const ForeignScan *scan, const ShardQuery &query) {
        const char *server = GetForeignServer(scan->fs_server)->servername;
        statements = lappend(statements, psprintf("%s: %s", server, query.sql));
    });
    if (output->format == EXPLAIN_FORMAT_TEXT)
        for (const char *statement : each<char>(statements))
            ExplainPropertyText("Shard SQL", statement, output);
    else if (statements != NIL)
        ExplainPropertyList("Shard SQL", statements, output);
}

constexpr CustomExecMethods execution_methods = [] {
    CustomExecMethods methods{};
    methods.CustomName = node_name;
    methods.BeginCustomScan = begin;
    methods.ExecCustomScan = next_row;
    methods.EndCustomScan = end;
    methods.ReScanCustomScan = rescan;
    methods.ShutdownCustomScan = shut_down;
    methods.ExplainCustomScan = explain;
    return methods;
}();

constexpr CustomScanMethods scan_methods{node_name,
                                         create_scan_state<PresenterState, execution_methods>};

// No path stands for a bare gate, so it goes into the finished plan, just above the inputs.
void insert_gate(Plan *merge, List *gates) {
    while (!IsA(outerPlan(merge), Append) && !IsA(outerPlan(merge), MergeAppend))
        merge = outerPlan(merge);
    Result *gate = makeNode(Result);
    gate->plan = *outerPlan(merge);
    gate->plan.type = T_Result;
    gate->plan.targetlist = deep_copy(gate->plan.targetlist);
    gate->plan.lefttree = outerPlan(merge);
    gate->resconstantqual = as_node(gates);
    outerPlan(merge) = &gate->plan;
}

void set_stream_order(MergeAppend *streams, List *clauses) {
    const int count = streams->numCols = list_length(clauses);
    streams->sortColIdx = extract_grouping_cols(clauses, streams->plan.targetlist);
    streams->collations = extract_grouping_collations(clauses, streams->plan.targetlist);
    streams->sortOperators = static_cast<Oid *>(palloc(count * sizeof(Oid)));
    streams->nullsFirst = static_cast<bool *>(palloc(count * sizeof(bool)));
    for (int index = 0; index < count; ++index) {
        streams->sortOperators[index] = nth<SortGroupClause>(clauses, index)->sortop;
        streams->nullsFirst[index] = nth<SortGroupClause>(clauses, index)->nulls_first;
    }
}

struct PresenterPath {
    CustomPath path;
    Presented presented;
};

// Only now that the path is chosen may it change the subqueries' planners.
Plan *make_merge(PlannerInfo *root, const Presented &presented) {
    for (const SubqueryOutputs *subquery : each<SubqueryOutputs>(presented.subqueries))
        subquery->planner->processed_tlist = subquery->outputs;
    root->grouping_map = nullptr; // the fallback's, which has no use for it
    Plan *merge = plan_apart(root, presented.merge);
    if (IsA(outerPlan(merge), MergeAppend))
        set_stream_order(castNode(MergeAppend, outerPlan(merge)),
                         castNode(AggPath, presented.merge)->groupClause);
    if (presented.gates != NIL)
        insert_gate(merge, presented.gates);
    return merge;
}

Plan *make_presenter(PlannerInfo *root, RelOptInfo *grouped, CustomPath *path, List *target,
                     List * /*conditions*/, List *fallback) {
    const Presented &presented = reinterpret_cast<PresenterPath *>(path)->presented;
    Plan *merge = make_merge(root, presented);
    CustomScan *scan = makeNode(CustomScan);
    scan->methods = &scan_methods;
    scan->scan.plan.targetlist = target;
    scan->scan.plan.lefttree = merge;
    scan->custom_plans = fallback;
    // Not `target`, which 14 may have replaced by a projection.
    scan->custom_scan_tlist = deep_copy(make_tlist_from_pathtarget(grouped->reltarget));
    // Citus reads the first member of every custom_private as a node, so it cannot be NIL either.
    scan->custom_private = list_make2(makeString(pstrdup(node_name)), presented.functions);
    for (char *route : each<char>(presented.routes))
        scan->custom_private = lappend(scan->custom_private, makeString(route));
    return &scan->scan.plan;
}

constexpr CustomPathMethods path_methods{node_name, make_presenter, nullptr};

} // namespace

Path *presenter_path(RelOptInfo *grouped, const Presented &presented) {
    CustomPath *presenter = &palloc_copy(PresenterPath{{}, presented})->path;
    presenter->path = *presented.merge; // its rows, costs, order and parallel safety
    presenter->path.type = T_CustomPath;
    presenter->path.pathtype = T_CustomScan;
    presenter->path.parent = grouped;
    presenter->path.pathtarget = grouped->reltarget;
    presenter->methods = &path_methods;
    if (presented.fallback != nullptr) {
        presenter->custom_paths = list_make1(presented.fallback);
        presenter->path.parallel_safe &= presented.fallback->parallel_safe;
    }
    return &presenter->path;
}

const Plan *fallback_in(const Plan *plan) {
    const auto *scan = reinterpret_cast<const CustomScan *>(plan);
    return IsA(plan, CustomScan) && scan->methods == &scan_methods && scan->custom_plans != NIL
               ? nth<Plan>(scan->custom_plans, 0)
               : nullptr;
}

PlanState *fallback_that_ran(PlanState *node) {
    const Fallback *fallback = fallback_in(node->plan) != nullptr
                                   ? taken_fallback(castNode(CustomScanState, node))
                                   : nullptr;
    return fallback != nullptr ? fallback->plan() : nullptr;
}

void register_presenter() {
    RegisterCustomScanMethods(&scan_methods);
    register_fallback_setting();
}

} // namespace partials
