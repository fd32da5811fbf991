#include "exec/direct/scheduler.hpp"

#include "exec/direct/scan.hpp"

#include "pg/catalog/foreign.hpp"
#include "pg/executor/custom_scan.hpp"
#include "pg/executor/explain.hpp"
#include "pg/list.hpp"
#include "pg/trees/foreign_scan.hpp"

extern "C" {
#include "executor/executor.h"
#include "funcapi.h"
#include "nodes/extensible.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"
}

namespace partials::direct {
namespace {

// How often other shards' sockets are emptied while one shard's rows are being merged.
constexpr int64 rows_between_polls = 1024;

// It is made for one execution, and is never copied or sent to a worker.
struct DirectPlan {
    CustomScan scan;
    const char *sql;
    Oid server;
    Oid user;
};

// Over all the reads of a node, which makes one for each set of parameters.
struct Totals {
    int64 attempts;
    int64 rows;
    int64 bytes;
    double milliseconds;
    bool spilled;
};

struct DirectScan {
    CustomScanState node;
    Scheduler *scheduler;
    Shard *shard;
    List *parameters; // ExprState
    AttInMetadata *input;
    Read read;
    int64 rows_read;
    Totals earlier; // without the present read
};

DirectScan *direct_scan(CustomScanState *node) {
    return reinterpret_cast<DirectScan *>(node);
}

void begin(CustomScanState *node, EState *estate, int /*eflags*/) {
    DirectScan *scan = direct_scan(node);
    const auto *plan = reinterpret_cast<const DirectPlan *>(node->ss.ps.plan);
    TupleDesc columns = node->ss.ss_ScanTupleSlot->tts_tupleDescriptor;
    scan->scheduler = Scheduler::of(estate);
    scan->shard = scan->scheduler->shard(plan->server, plan->user);
    scan->parameters = ExecInitExprList(plan->scan.custom_exprs, &node->ss.ps);
    scan->input = TupleDescGetAttInMetadata(columns);
    scan->read = {
        .question = {plan->sql, list_length(scan->parameters), nullptr, columns->natts},
        .answer = {Spool(scan->scheduler->spool_memory())},
        .memory =
            AllocSetContextCreate(CurrentMemoryContext, "partials read", ALLOCSET_SMALL_SIZES),
    };
}

const char **parameter_texts(const List *parameters, ExprContext *context) {
    auto *texts = static_cast<const char **>(palloc(list_length(parameters) * sizeof(char *)));
    int count = 0;
    for (ExprState *parameter : each<ExprState>(parameters)) {
        bool is_null = false;
        const Datum value = ExecEvalExprSwitchContext(parameter, context, &is_null);
        texts[count++] =
            is_null ? nullptr : unambiguous_text(exprType(as_node(parameter->expr)), value);
    }
    return texts;
}

void request(DirectScan *scan) {
    Read &read = scan->read;
    if (read.state != Read::State::unasked)
        return;
    MemoryContextReset(read.memory);
    read.outcomes = NIL;
    if (scan->parameters != NIL) {
        MemoryContext caller = MemoryContextSwitchTo(read.memory);
        read.question.parameters =
            parameter_texts(scan->parameters, scan->node.ss.ps.ps_ExprContext);
        MemoryContextSwitchTo(caller);
    }
    scan->scheduler->add(scan->shard, &read);
}

void name_the_source(void *read) {
    errcontext("reading the answer of server \"%s\"", static_cast<Read *>(read)->answered_by);
}

void parse_row(DirectScan *scan, TupleTableSlot *slot) {
    ErrorContextCallback source = {error_context_stack, name_the_source, &scan->read};
    error_context_stack = &source;
    MemoryContext caller =
        MemoryContextSwitchTo(scan->node.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
    const AttInMetadata *input = scan->input;
    for (int i = 0; i < scan->read.question.column_count; ++i) {
        char *text = scan->read.answer.values.next();
        slot->tts_isnull[i] = text == nullptr;
        slot->tts_values[i] = InputFunctionCall(&input->attinfuncs[i], text, input->attioparams[i],
                                                input->atttypmods[i]);
    }
    MemoryContextSwitchTo(caller);
    error_context_stack = source.previous;
    ExecStoreVirtualTuple(slot);
}

// Not through ExecScan, which in a row recheck would take this node for a pushed-down join.
TupleTableSlot *next_row(CustomScanState *node) {
    DirectScan *scan = direct_scan(node);
    if (scan->read.state != Read::State::answered) {
        request(scan);
        scan->scheduler->await(&scan->read);
    }
    ExprContext *context = node->ss.ps.ps_ExprContext;
    TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;
    context->ecxt_scantuple = slot;
    do {
        ExecClearTuple(slot);
        ResetExprContext(context);
        if (scan->rows_read == scan->read.answer.rows)
            return nullptr;
        if (++scan->rows_read % rows_between_polls == 0)
            scan->scheduler->poll();
        parse_row(scan, slot);
    } while (!ExecQual(node->ss.ps.qual, context));
    return node->ss.ps.ps_ProjInfo != nullptr ? ExecProject(node->ss.ps.ps_ProjInfo) : slot;
}

Totals totals_of(const DirectScan *scan) {
    Totals totals = scan->earlier;
    const Read &read = scan->read;
    if (read.state == Read::State::answered) {
        totals.attempts += list_length(read.outcomes);
        totals.rows += read.answer.rows;
        totals.bytes += read.answer.bytes;
        totals.milliseconds += read.milliseconds;
        totals.spilled |= read.answer.values.on_disk();
    }
    return totals;
}

void drop_read(CustomScanState *node) {
    DirectScan *scan = direct_scan(node);
    scan->earlier = totals_of(scan);
    if (scan->read.state == Read::State::pending)
        scan->shard->withdraw(&scan->read);
    scan->read.answer.values.discard();
    scan->read.state = Read::State::unasked;
}

void rescan(CustomScanState *node) {
    DirectScan *scan = direct_scan(node);
    scan->rows_read = 0;
    if (node->ss.ps.chgParam != nullptr)
        drop_read(node);
    else
        scan->read.answer.values.rewind();
}

void explain_reads(const DirectScan *scan, ExplainState *es) {
    const Totals totals = totals_of(scan);
    ExplainPropertyText("Answered By", scan->read.answered_by, es);
    ExplainPropertyInteger("Attempts", nullptr, totals.attempts, es);
    if (es->format != EXPLAIN_FORMAT_TEXT)
        ExplainPropertyList("Outcomes", scan->read.outcomes, es);
    else if (list_length(scan->read.outcomes) > 1)
        for (const char *outcome : each<char>(scan->read.outcomes))
            ExplainPropertyText("Outcome", outcome, es);
    ExplainPropertyInteger("Rows Received", nullptr, totals.rows, es);
    ExplainPropertyInteger("Bytes Received", nullptr, totals.bytes, es);
    if (totals.spilled || es->format != EXPLAIN_FORMAT_TEXT)
        ExplainPropertyBool("Spilled", totals.spilled, es);
    if (es->timing)
        ExplainPropertyFloat("Answer Time", "ms", totals.milliseconds, 3, es);
}

void explain(CustomScanState *node, List * /*ancestors*/, ExplainState *es) {
    const DirectScan *scan = direct_scan(node);
    List *names = NIL;
    for (const ShardCopy *copy : each<ShardCopy>(scan->shard->copies()))
        names = lappend(names, pstrdup(copy->name()));
    ExplainPropertyText("Shard", nth<char>(names, 0), es);
    if (list_length(names) > 1 || es->format != EXPLAIN_FORMAT_TEXT)
        ExplainPropertyList("Replicas", list_delete_first(names), es);
    if (es->verbose)
        ExplainPropertyText("Remote SQL", scan->read.question.sql, es);
    if (es->analyze && scan->read.answered_by != nullptr)
        explain_reads(scan, es);
}

constexpr const char *node_name = "Direct Read";

constexpr CustomExecMethods exec_methods = [] {
    CustomExecMethods methods{};
    methods.CustomName = node_name;
    methods.BeginCustomScan = begin;
    methods.ExecCustomScan = next_row;
    methods.EndCustomScan = drop_read;
    methods.ReScanCustomScan = rescan;
    methods.ExplainCustomScan = explain;
    return methods;
}();

constexpr CustomScanMethods scan_methods = {node_name, create_scan_state<DirectScan, exec_methods>};

} // namespace

Plan *make_direct_scan(const ForeignScan *scan, const ShardQuery &query, Oid user) {
    DirectPlan *plan = palloc_copy(DirectPlan{{}, query.sql, scan->fs_server, user});
    plan->scan.scan = scan->scan;
    NodeSetTag(plan, T_CustomScan);
    plan->scan.scan.plan.async_capable = false;
    plan->scan.custom_exprs = query.parameters;
    plan->scan.custom_scan_tlist = query.columns;
    plan->scan.custom_relids = scanned_tables(scan);
    plan->scan.methods = &scan_methods;
    return &plan->scan.scan.plan;
}

bool is_direct_scan(const PlanState *node) {
    return IsA(node, CustomScanState) &&
           reinterpret_cast<const CustomScanState *>(node)->methods == &exec_methods;
}

int64 rows_of_direct_scan(PlanState *node) {
    return totals_of(direct_scan(castNode(CustomScanState, node))).rows;
}

void request_direct_scan(PlanState *node) {
    request(direct_scan(castNode(CustomScanState, node)));
}

} // namespace partials::direct
