// The task travels in custom_scan_tlist: keys, pieces, then conditions. The server renumbers the
// columns there and EXPLAIN prints them, whereas it rewrites custom_exprs to refer to that list.
// custom_exprs repeats the expressions that have parameters, only so that the server finds those.
//
// After those come the stand-ins, each with the column number of the key or piece that it stands
// for. The plan's target list is resolved through them to the real expressions.
#include "exec/fused/node.hpp"

#include "pg/explain.hpp"
#include "pg/walk.hpp"

extern "C" {
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/ruleutils.h"
}

namespace partials::fused {

namespace {

// The integers of the first list in custom_private. One for each piece comes after them.
enum Private : uint8 { key_count, condition_count, first_piece };

int pack(const Piece &piece) {
    return int{piece.needs.min} | int{piece.needs.max} << 1 | int{piece.needs.squares} << 2 |
           static_cast<int>(piece.statistic) << 3;
}

Piece unpack(const Aggref *aggregate, int bits) {
    return from_aggregate(aggregate, static_cast<Statistic>(bits >> 3),
                          {(bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0});
}

Task task_of(const CustomScan *plan) {
    const List *numbers = nth<List>(plan->custom_private, 0);
    int position = 0;
    const auto next = [&] { return nth<TargetEntry>(plan->custom_scan_tlist, position++)->expr; };
    Task task{};
    for (int i = 0; i < list_nth_int(numbers, key_count); ++i)
        task.keys = lappend(task.keys, next());
    for (int i = first_piece; i < list_length(numbers); ++i) {
        const Piece piece = unpack(castNode(Aggref, next()), list_nth_int(numbers, i));
        task.pieces = lappend(task.pieces, palloc_copy(piece));
    }
    for (int i = 0; i < list_nth_int(numbers, condition_count); ++i)
        task.conditions = lappend(task.conditions, next());
    return task;
}

Const *as_constant(const Stakes &stakes) {
    auto *bytes = static_cast<bytea *>(palloc(VARHDRSZ + sizeof stakes));
    SET_VARSIZE(bytes, VARHDRSZ + sizeof stakes);
    memcpy(VARDATA(bytes), &stakes, sizeof stakes);
    return makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(bytes), false, false);
}

Stakes stakes_of(const CustomScan *plan) {
    return load<Stakes>(VARDATA(DatumGetPointer(nth<Const>(plan->custom_private, 1)->constvalue)));
}

bool has_parameters(Expr *expression) {
    return any_node(as_node(expression),
                    [](Node *node) { return IsA(node, Param) || IsA(node, SubPlan); });
}

// A parallel scan's shared memory starts with its stop flag.
constexpr size_t flag_size = MAXALIGN(sizeof(pg_atomic_uint32));

ParallelTableScanDesc table_scan_in(void *shared) {
    return reinterpret_cast<ParallelTableScanDesc>(static_cast<char *>(shared) + flag_size);
}

struct FusedScanState {
    CustomScanState base;
    Task task;
    Loop *loop;
};

FusedScanState &state_of(CustomScanState *node) {
    return *reinterpret_cast<FusedScanState *>(node);
}

void begin(CustomScanState *node, EState * /*estate*/, int /*flags*/) {
    FusedScanState &state = state_of(node);
    const auto *plan = castNode(CustomScan, node->ss.ps.plan);
    state.task = task_of(plan);
    state.loop = make<Loop>(node->ss, state.task, stakes_of(plan));
    ExecStoreAllNullTuple(node->ss.ss_ScanTupleSlot);
}

TupleTableSlot *execute(CustomScanState *node) {
    ExprContext *context = node->ss.ps.ps_ExprContext;
    ResetExprContext(context);
    TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);
    if (!state_of(node).loop->next(slot, context->ecxt_per_tuple_memory))
        return nullptr;
    context->ecxt_scantuple = ExecStoreVirtualTuple(slot);
    return node->ss.ps.ps_ProjInfo != nullptr ? ExecProject(node->ss.ps.ps_ProjInfo) : slot;
}

void end(CustomScanState *node) {
    state_of(node).loop->end();
}

void rescan(CustomScanState *node) {
    state_of(node).loop->restart();
}

Size estimate_shared(CustomScanState *node, ParallelContext * /*context*/) {
    return flag_size +
           table_parallelscan_estimate(node->ss.ss_currentRelation, node->ss.ps.state->es_snapshot);
}

void join_shared(CustomScanState *node, shm_toc * /*contents*/, void *shared) {
    state_of(node).loop->pages().join(table_scan_in(shared));
    state_of(node).loop->share_stop_flag(static_cast<pg_atomic_uint32 *>(shared));
}

void leave_shared(CustomScanState *node) {
    state_of(node).loop->share_stop_flag(nullptr);
}

void initialize_shared(CustomScanState *node, ParallelContext * /*context*/, void *shared) {
    pg_atomic_init_u32(static_cast<pg_atomic_uint32 *>(shared), 0);
    table_parallelscan_initialize(node->ss.ss_currentRelation, table_scan_in(shared),
                                  node->ss.ps.state->es_snapshot);
    join_shared(node, nullptr, shared);
}

void reinitialize_shared(CustomScanState *node, ParallelContext * /*context*/, void *shared) {
    table_parallelscan_reinitialize(node->ss.ss_currentRelation, table_scan_in(shared));
}

void explain(CustomScanState *node, List *ancestors, ExplainState *output) {
    const auto &[base, task, loop] = state_of(node);
    List *context = set_deparse_context_plan(output->deparse_cxt, node->ss.ps.plan, ancestors);
    const auto text = [&](const void *expression) {
        return deparse_expression(as_node(expression), context, output->verbose, false);
    };
    List *keys = NIL;
    for (const Expr *key : each<Expr>(task.keys))
        keys = lappend(keys, text(key));
    if (keys != NIL)
        ExplainPropertyList("Group Key", keys, output);
    if (task.conditions != NIL)
        ExplainPropertyText("Filter", text(make_ands_explicit(task.conditions)), output);

    // Like the server's own counts, these are means over loops and workers.
    const Instrumentation *counts = node->ss.ps.instrument;
    if (!output->analyze || counts == nullptr || counts->nloops == 0)
        return;
    const auto show_mean = [&](const char *label, double total) {
        ExplainPropertyFloat(label, nullptr, total / counts->nloops, 0, output);
    };
    show_mean("Rows Read", counts->ntuples2);
    if (task.conditions != NIL)
        show_mean("Rows Removed by Filter", counts->nfiltered1);
    if (keys != NIL || counts->nfiltered2 > 0) {
        show_mean("Early Flushes", counts->nfiltered2);
        ExplainPropertyUInteger("Memory Usage", "kB", (loop->peak_memory() + 1023) / 1024, output);
    }
    if (loop->rows_passed_through() > 0)
        ExplainPropertyUInteger("Rows Passed Through", nullptr, loop->rows_passed_through(),
                                output);
    if (loop->gave_up())
        ExplainPropertyBool("Gave Up", true, output);
}

const CustomExecMethods exec_methods = [] {
    CustomExecMethods methods{};
    methods.CustomName = node_name;
    methods.BeginCustomScan = begin;
    methods.ExecCustomScan = execute;
    methods.EndCustomScan = end;
    methods.ReScanCustomScan = rescan;
    methods.EstimateDSMCustomScan = estimate_shared;
    methods.InitializeDSMCustomScan = initialize_shared;
    methods.ReInitializeDSMCustomScan = reinitialize_shared;
    methods.InitializeWorkerCustomScan = join_shared;
    methods.ShutdownCustomScan = leave_shared;
    methods.ExplainCustomScan = explain;
    return methods;
}();

Node *create_state(CustomScan * /*plan*/) {
    auto *state = make<FusedScanState>();
    NodeSetTag(state, T_CustomScanState);
    state->base.methods = &exec_methods;
    return as_node(state);
}

const CustomScanMethods scan_methods{node_name, create_state};

} // namespace

CustomScan *make_fused_scan(Index table, const Task &task, const Stakes &stakes,
                            const List *stand_ins) {
    CustomScan *plan = makeNode(CustomScan);
    plan->scan.scanrelid = table;
    plan->methods = &scan_methods;
    List *numbers =
        lappend_int(lappend_int(NIL, list_length(task.keys)), list_length(task.conditions));

    List *expressions = list_copy(task.keys);
    for (const Piece *piece : each<Piece>(task.pieces)) {
        expressions = lappend(expressions, as_aggregate(*piece));
        numbers = lappend_int(numbers, pack(*piece));
    }
    // Citus reads the first member of every custom_private as a node.
    plan->custom_private = list_make2(numbers, as_constant(stakes));
    expressions = list_concat(expressions, task.conditions);
    for (Expr *expression : each<Expr>(expressions))
        if (has_parameters(expression))
            plan->custom_exprs = lappend(plan->custom_exprs, expression);

    const auto add_columns = [&](const List *columns) {
        AttrNumber number = 0;
        for (const Expr *column : each<Expr>(columns))
            plan->custom_scan_tlist =
                lappend(plan->custom_scan_tlist,
                        makeTargetEntry(deep_copy(column), ++number, nullptr, false));
    };
    add_columns(expressions);
    add_columns(stand_ins);
    return plan;
}

Loop *loop_of(PlanState *node) {
    const bool is_fused =
        IsA(node, CustomScanState) && castNode(CustomScanState, node)->methods == &exec_methods;
    return is_fused ? state_of(castNode(CustomScanState, node)).loop : nullptr;
}

void register_node() {
    RegisterCustomScanMethods(&scan_methods);
}

} // namespace partials::fused
