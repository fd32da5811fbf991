// The task travels in custom_scan_tlist: keys, pieces, then conditions. The server renumbers the
// columns there and EXPLAIN prints them, whereas it rewrites custom_exprs to refer to that list.
// custom_exprs repeats the expressions that have parameters, only so that the server finds those.
// Before them it has the criteria, which are over the scan's output.
//
// After the task, custom_scan_tlist has the names of the outputs, each with the column number of
// the key or piece that it names. The server resolves the target list and the criteria by the first
// entry that is equal, so a name must equal nothing in the task.
#include "exec/fused/node.hpp"

#include "exec/fused/cells/ranges.hpp"
#include "pg/executor/custom_scan.hpp"
#include "pg/executor/explain.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "access/tableam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/ruleutils.h"
}

namespace partials::fused {

namespace {

// The integers of the first list in custom_private. One for each piece comes after them.
enum Private : uint8 {
    key_count,
    condition_count,
    is_whole,
    having_count,
    summary_index,
    first_piece
};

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

    task.is_whole = list_nth_int(numbers, is_whole) != 0;
    task.summary_index = static_cast<Oid>(list_nth_int(numbers, summary_index));
    Criteria &criteria = task.criteria;
    criteria.having =
        list_truncate(list_copy(plan->custom_exprs), list_nth_int(numbers, having_count));
    criteria.order = nth<List>(plan->custom_private, 2);
    const List *rest = list_copy_tail(plan->custom_exprs, list_length(criteria.having));
    criteria.sort_keys = list_truncate(list_copy(rest), list_length(criteria.order));
    if (criteria.order != NIL)
        criteria.limit = nth<Expr>(rest, list_length(criteria.order));
    return task;
}

Stakes stakes_of(const CustomScan *plan) {
    return load<Stakes>(VARDATA(DatumGetPointer(nth<Const>(plan->custom_private, 1)->constvalue)));
}

bool has_parameters(Expr *expression) {
    return any_node(as_node(expression),
                    [](Node *node) { return IsA(node, Param) || IsA(node, SubPlan); });
}

// A parallel scan's shared memory starts with this. The table's scan comes next.
struct alignas(MAXIMUM_ALIGNOF) Shared {
    pg_atomic_uint32 stop_flag;
    size_t meeting_offset; // for whole groups
    SharedRanges ranges;   // with a summary index

    ParallelTableScanDesc table_scan() { return reinterpret_cast<ParallelTableScanDesc>(this + 1); }
    void *meeting_place() { return reinterpret_cast<char *>(this) + meeting_offset; }
};

struct FusedScanState {
    CustomScanState base;
    Task task;
    Loop *loop;
    Sieve *sieve;               // or null
    exchange::Meeting *meeting; // or null
};

FusedScanState &state_of(CustomScanState *node) {
    return *reinterpret_cast<FusedScanState *>(node);
}

void begin(CustomScanState *node, EState * /*estate*/, int /*flags*/) {
    FusedScanState &state = state_of(node);
    const auto *plan = castNode(CustomScan, node->ss.ps.plan);
    state.task = task_of(plan);
    state.loop = make<Loop>(node->ss, state.task, stakes_of(plan));
    if (!state.task.criteria.is_empty())
        state.sieve = make<Sieve>(&node->ss.ps, state.task.criteria);
    ExecStoreAllNullTuple(node->ss.ss_ScanTupleSlot);
}

TupleTableSlot *execute(CustomScanState *node) {
    ExprContext *context = node->ss.ps.ps_ExprContext;
    const FusedScanState &state = state_of(node);
    TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;
    do {
        CHECK_FOR_INTERRUPTS();
        ResetExprContext(context);
        if (!state.loop->next(ExecClearTuple(slot), context->ecxt_per_tuple_memory)) {
            if (state.sieve != nullptr)
                state.sieve->forget();
            return nullptr;
        }
        context->ecxt_scantuple = ExecStoreVirtualTuple(slot);
    } while (state.sieve != nullptr && !state.sieve->passes(context));
    return node->ss.ps.ps_ProjInfo != nullptr ? ExecProject(node->ss.ps.ps_ProjInfo) : slot;
}

void end(CustomScanState *node) {
    state_of(node).loop->end();
}

void rescan(CustomScanState *node) {
    state_of(node).loop->restart();
    if (Sieve *sieve = state_of(node).sieve)
        sieve->forget();
}

size_t size_before_meeting(const CustomScanState *node) {
    return sizeof(Shared) + MAXALIGN(table_parallelscan_estimate(node->ss.ss_currentRelation,
                                                                 node->ss.ps.state->es_snapshot));
}

Size estimate_shared(CustomScanState *node, ParallelContext *context) {
    return size_before_meeting(node) +
           (state_of(node).task.is_whole ? exchange::Meeting::size(context) : 0);
}

void share(FusedScanState &state, Shared *shared, exchange::Meeting *meeting) {
    if (RangeReader *ranges = state.loop->ranges())
        ranges->join(&shared->ranges);
    else
        state.loop->pages().join(shared->table_scan());
    state.loop->share_stop_flag(&shared->stop_flag);
    state.loop->meet_at(state.meeting = meeting);
}

void start_ranges(CustomScanState *node, Shared *shared) {
    if (state_of(node).loop->ranges() != nullptr)
        shared->ranges.start(node->ss);
}

void initialize_shared(CustomScanState *node, ParallelContext *context, void *place) {
    FusedScanState &state = state_of(node);
    auto *shared = static_cast<Shared *>(place);
    pg_atomic_init_u32(&shared->stop_flag, 0);
    shared->ranges.initialize();
    start_ranges(node, shared);
    shared->meeting_offset = size_before_meeting(node);
    table_parallelscan_initialize(node->ss.ss_currentRelation, shared->table_scan(),
                                  node->ss.ps.state->es_snapshot);
    share(state, shared,
          state.task.is_whole ? exchange::Meeting::create(shared->meeting_place(), context)
                              : nullptr);
}

void join_shared(CustomScanState *node, shm_toc * /*contents*/, void *place) {
    FusedScanState &state = state_of(node);
    auto *shared = static_cast<Shared *>(place);
    share(state, shared,
          state.task.is_whole ? exchange::Meeting::attach(shared->meeting_place()) : nullptr);
}

void leave_shared(CustomScanState *node) {
    FusedScanState &state = state_of(node);
    state.loop->share_stop_flag(nullptr);
    if (RangeReader *ranges = state.loop->ranges())
        ranges->join(nullptr);
    state.loop->meet_at(state.meeting = nullptr);
}

void reinitialize_shared(CustomScanState *node, ParallelContext * /*context*/, void *place) {
    auto *shared = static_cast<Shared *>(place);
    table_parallelscan_reinitialize(node->ss.ss_currentRelation, shared->table_scan());
    start_ranges(node, shared);
    if (exchange::Meeting *meeting = state_of(node).meeting) {
        state_of(node).loop->meet_at(meeting);
        meeting->reset();
    }
}

// EXPLAIN names a subquery's parameters by its arguments, in which evaluators have renumbered the
// columns. They have compiled those by now.
void restore_subquery_arguments(PlanState *node) {
    for (SubPlanState *state : each<SubPlanState>(node->subPlan))
        any_node(as_node(castNode(CustomScan, node->plan)->custom_scan_tlist), [&](Node *part) {
            const bool is_planned =
                IsA(part, SubPlan) && castNode(SubPlan, part)->plan_id == state->subplan->plan_id;
            if (is_planned)
                state->subplan = castNode(SubPlan, part);
            return is_planned;
        });
}

void explain(CustomScanState *node, List *ancestors, ExplainState *output) {
    restore_subquery_arguments(&node->ss.ps);
    const Task &task = state_of(node).task;
    const Loop *loop = state_of(node).loop;
    List *context = set_deparse_context_plan(output->deparse_cxt, node->ss.ps.plan, ancestors);
    const auto text = [&](const void *expression) {
        return deparse_expression(as_node(expression), context, output->verbose, false);
    };
    const RangeReader *ranges = loop->ranges();
    if (ranges != nullptr)
        ExplainPropertyText("Summary Index", RelationGetRelationName(ranges->summary_index()),
                            output);
    List *keys = NIL;
    for (const Expr *key : each<Expr>(task.keys))
        keys = lappend(keys, text(key));
    if (keys != NIL)
        ExplainPropertyList("Group Key", keys, output);
    if (task.conditions != NIL)
        ExplainPropertyText("Filter", text(make_ands_explicit(task.conditions)), output);
    if (task.is_whole)
        ExplainPropertyBool("Whole Groups", true, output);
    if (task.criteria.having != NIL)
        ExplainPropertyText("Group Filter", text(make_ands_explicit(task.criteria.having)), output);
    List *sort_keys = NIL;
    for (const Expr *key : each<Expr>(task.criteria.sort_keys))
        sort_keys = lappend(sort_keys, text(key));
    if (sort_keys != NIL)
        ExplainPropertyList("Best By", sort_keys, output);

    // Like the server's own counts, these are means over loops and workers.
    const Instrumentation *counts = node->ss.ps.instrument;
    if (!output->analyze || counts == nullptr || counts->nloops == 0)
        return;
    const auto show_mean = [&](const char *label, double total) {
        ExplainPropertyFloat(label, nullptr, total / counts->nloops, 0, output);
    };
    if (ranges != nullptr) { // but these are totals
        ExplainPropertyUInteger("Ranges Answered", nullptr, ranges->count(Outcome::answered),
                                output);
        ExplainPropertyUInteger("Ranges Skipped", nullptr, ranges->count(Outcome::skipped), output);
        ExplainPropertyUInteger("Ranges Read from Heap", nullptr,
                                ranges->count(Outcome::read_from_heap), output);
    }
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

constexpr CustomExecMethods execution_methods = [] {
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

constexpr CustomScanMethods scan_methods{node_name,
                                         create_scan_state<FusedScanState, execution_methods>};

} // namespace

CustomScan *make_fused_scan(Index table, const Task &task, const Stakes &stakes,
                            const List *names) {
    CustomScan *plan = makeNode(CustomScan);
    plan->scan.scanrelid = table;
    plan->methods = &scan_methods;
    List *numbers =
        lappend_int(lappend_int(NIL, list_length(task.keys)), list_length(task.conditions));
    numbers =
        lappend_int(lappend_int(numbers, int{task.is_whole}), list_length(task.criteria.having));
    numbers = lappend_int(numbers, static_cast<int>(task.summary_index));
    plan->custom_exprs = task.criteria.expressions();

    List *expressions = list_copy(task.keys);
    for (const Piece *piece : each<Piece>(task.pieces)) {
        expressions = lappend(expressions, as_aggregate(*piece));
        numbers = lappend_int(numbers, pack(*piece));
    }
    // Citus reads the first member of every custom_private as a node.
    plan->custom_private =
        list_make3(numbers, as_constant(std::span(&stakes, 1)), task.criteria.order);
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
    add_columns(names);
    return plan;
}

std::optional<Task> task_in(const Plan *plan) {
    const auto *scan = reinterpret_cast<const CustomScan *>(plan);
    if (!IsA(plan, CustomScan) || scan->methods != &scan_methods)
        return std::nullopt;
    return task_of(scan);
}

Loop *loop_of(PlanState *node) {
    const bool is_fused = IsA(node, CustomScanState) &&
                          castNode(CustomScanState, node)->methods == &execution_methods;
    return is_fused ? state_of(castNode(CustomScanState, node)).loop : nullptr;
}

void register_node() {
    RegisterCustomScanMethods(&scan_methods);
}

} // namespace partials::fused
