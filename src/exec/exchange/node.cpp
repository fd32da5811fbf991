// Keys are hashed by their types' own functions, under their collations, so 1.0 meets 1.00.
#include <utility>

#include "exec/exchange/node.hpp"

#include "exec/exchange/partitions.hpp"
#include "pg/executor/custom_scan.hpp"
#include "pg/executor/explain.hpp"

extern "C" {
#include "access/htup_details.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "utils/ruleutils.h"
}

namespace partials::exchange {
namespace {

constexpr const char *node_name = "Exchange";

// The members of custom_private.
enum Private : uint8 { key_columns, key_operators };

struct ExchangePath {
    CustomPath base;
    List *meanings;
};

struct ExchangeState {
    CustomScanState scan;
    FmgrInfo *hashes;       // one for each key
    TupleTableSlot *stored; // for a row that was read back
    StringInfoData aligned; // its bytes
    Meeting *meeting;       // null where the plan runs in one process after all
    Partitions *partitions; // null before the first row
    bool has_partition;
};

ExchangeState &state_of(CustomScanState *node) {
    return *reinterpret_cast<ExchangeState *>(node);
}

void begin(CustomScanState *node, EState *estate, int flags) {
    ExchangeState &state = state_of(node);
    outerPlanState(node) = ExecInitNode(outerPlan(node->ss.ps.plan), estate, flags);
    const List *operators = private_list(node, key_operators);
    auto *equalities = static_cast<Oid *>(palloc(list_length(operators) * sizeof(Oid)));
    for (int key = 0; key < list_length(operators); ++key)
        equalities[key] = list_nth_oid(operators, key);
    Oid *unused = nullptr;
    execTuplesHashPrepare(list_length(operators), equalities, &unused, &state.hashes);
    state.stored = ExecInitExtraTupleSlot(estate, ExecGetResultType(outerPlanState(node)),
                                          &TTSOpsMinimalTuple);
    initStringInfo(&state.aligned);
    ExecStoreAllNullTuple(node->ss.ss_ScanTupleSlot);
}

// The hash table above takes the low bits of much the same hash, and must not find them alike.
uint32 route_of(const ExchangeState &state, TupleTableSlot *row) {
    const List *columns = private_list(&state.scan, key_columns);
    uint32 hash = 0;
    for (int key = 0; key < list_length(columns); ++key) {
        const int column = list_nth_int(columns, key);
        bool is_null = false;
        const Datum value = slot_getattr(row, column, &is_null);
        const Oid collation = TupleDescAttr(row->tts_tupleDescriptor, column - 1)->attcollation;
        hash = hash_combine(
            hash,
            is_null ? 0 : DatumGetUInt32(FunctionCall1Coll(state.hashes + key, collation, value)));
    }
    return murmurhash32(hash);
}

void send_all(ExchangeState &state) {
    PlanState *node = &state.scan.ss.ps;
    state.partitions = Partitions::create(node->state->es_query_cxt, state.meeting);
    while (state.partitions->takes_items()) {
        TupleTableSlot *row = ExecProcNode(outerPlanState(node));
        if (TupIsNull(row))
            break;
        ResetExprContext(node->ps_ExprContext);
        MemoryContext caller = MemoryContextSwitchTo(node->ps_ExprContext->ecxt_per_tuple_memory);
        MinimalTuple tuple = ExecCopySlotMinimalTuple(row);
        state.partitions->add(route_of(state, row),
                              {reinterpret_cast<char *>(tuple), tuple->t_len});
        MemoryContextSwitchTo(caller);
    }
    state.partitions->seal();
}

TupleTableSlot *receive(ExchangeState &state) {
    if (state.partitions == nullptr)
        send_all(state);
    std::string_view item;
    while ((item = state.partitions->next_item()).empty()) {
        if (state.has_partition && state.partitions->next_block())
            continue;
        state.has_partition = state.partitions->claim();
        if (!state.has_partition)
            return nullptr;
    }
    resetStringInfo(&state.aligned);
    appendBinaryStringInfo(&state.aligned, item.data(), static_cast<int>(item.size()));
    return ExecStoreMinimalTuple(reinterpret_cast<MinimalTuple>(state.aligned.data), state.stored,
                                 false);
}

TupleTableSlot *next_row(CustomScanState *node) {
    ExchangeState &state = state_of(node);
    TupleTableSlot *row =
        state.meeting != nullptr ? receive(state) : ExecProcNode(outerPlanState(node));
    if (TupIsNull(row))
        return nullptr;
    slot_getallattrs(row);
    TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);
    memcpy(slot->tts_values, row->tts_values, row->tts_nvalid * sizeof(Datum));
    memcpy(slot->tts_isnull, row->tts_isnull, row->tts_nvalid * sizeof(bool));
    node->ss.ps.ps_ExprContext->ecxt_scantuple = ExecStoreVirtualTuple(slot);
    return ExecProject(node->ss.ps.ps_ProjInfo);
}

void close_partitions(ExchangeState &state) {
    if (state.partitions != nullptr)
        std::exchange(state.partitions, nullptr)->destroy();
    state.has_partition = false;
}

void rescan(CustomScanState *node) {
    close_partitions(state_of(node));
    if (outerPlanState(node)->chgParam == nullptr)
        ExecReScan(outerPlanState(node));
}

void leave_shared(CustomScanState *node) {
    close_partitions(state_of(node));
    state_of(node).meeting = nullptr;
}

void end(CustomScanState *node) {
    leave_shared(node);
    ExecEndNode(outerPlanState(node));
}

Size estimate_shared(CustomScanState * /*node*/, ParallelContext *context) {
    return Meeting::size(context);
}

void initialize_shared(CustomScanState *node, ParallelContext *context, void *shared) {
    state_of(node).meeting = Meeting::create(shared, context);
}

void reinitialize_shared(CustomScanState *node, ParallelContext * /*context*/, void * /*shared*/) {
    close_partitions(state_of(node));
    if (Meeting *meeting = state_of(node).meeting)
        meeting->reset();
}

void join_shared(CustomScanState *node, shm_toc * /*contents*/, void *shared) {
    state_of(node).meeting = Meeting::attach(shared);
}

void explain(CustomScanState *node, List *ancestors, ExplainState *output) {
    Plan *plan = node->ss.ps.plan;
    List *context = set_deparse_context_plan(output->deparse_cxt, plan, ancestors);
    const List *columns = private_list(node, key_columns);
    List *keys = NIL;
    for (int key = 0; key < list_length(columns); ++key) {
        Expr *column = nth<TargetEntry>(plan->targetlist, list_nth_int(columns, key) - 1)->expr;
        keys = lappend(keys, deparse_expression(as_node(column), context, output->verbose, false));
    }
    ExplainPropertyList("Hash Key", keys, output);
}

constexpr CustomExecMethods execution_methods = [] {
    CustomExecMethods methods{};
    methods.CustomName = node_name;
    methods.BeginCustomScan = begin;
    methods.ExecCustomScan = next_row;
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

constexpr CustomScanMethods scan_methods{node_name,
                                         create_scan_state<ExchangeState, execution_methods>};

// Each column is declared twice under one number: by its meaning, which EXPLAIN finds first, and as
// the plan above names it.
Plan *make_plan(PlannerInfo * /*root*/, RelOptInfo * /*rel*/, CustomPath *path, List *target,
                List * /*conditions*/, List *inputs) {
    CustomScan *scan = makeNode(CustomScan);
    scan->methods = &scan_methods;
    scan->scan.plan.targetlist = target;
    scan->scan.plan.lefttree = nth<Plan>(inputs, 0);
    AttrNumber number = 0;
    for (const Expr *meaning : each<Expr>(reinterpret_cast<ExchangePath *>(path)->meanings))
        scan->custom_scan_tlist = lappend(
            scan->custom_scan_tlist, makeTargetEntry(deep_copy(meaning), ++number, nullptr, false));
    scan->custom_scan_tlist = list_concat(scan->custom_scan_tlist, deep_copy(target));
    scan->custom_private = path->custom_private;
    return &scan->scan.plan;
}

constexpr CustomPathMethods path_methods{node_name, make_plan, nullptr};

} // namespace

Path *exchange_path(Path *input, List *meanings, List *columns, List *operators) {
    CustomPath *exchange = &palloc_copy(ExchangePath{{}, meanings})->base;
    exchange->path = *input;
    exchange->path.type = T_CustomPath;
    exchange->path.pathtype = T_CustomScan;
    exchange->path.parallel_aware = true;
    exchange->path.pathkeys = NIL;
    // The server would take the node for a scan of its relation, and give it that one's columns.
    exchange->path.parent = palloc_copy(*input->parent);
    exchange->path.parent->reloptkind = RELOPT_UPPER_REL;
    exchange->path.parent->baserestrictinfo = NIL;
    exchange->custom_paths = list_make1(input);
    exchange->custom_private = list_make2(columns, operators);
    exchange->methods = &path_methods;
    return &exchange->path;
}

bool is_exchange(const PlanState *node) {
    return IsA(node, CustomScanState) &&
           reinterpret_cast<const CustomScanState *>(node)->methods == &execution_methods;
}

void cancel(PlanState *node) {
    if (Meeting *meeting = state_of(castNode(CustomScanState, node)).meeting)
        meeting->cancel();
}

void register_node() {
    RegisterCustomScanMethods(&scan_methods);
}

} // namespace partials::exchange
