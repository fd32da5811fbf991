// A scan's time is that of its calls into postgres_fdw, and that of its asynchronous requests, each
// from being sent until its answer arrives. Scans that share a connection take turns, and the wait
// for a turn belongs to the one whose request is under way.
#include <algorithm>
#include <utility>

#include "exec/watched_scan.hpp"

#include "exec/lookout.hpp"
#include "pg/catalog/extension.hpp"
#include "pg/catalog/foreign.hpp"
#include "pg/catalog/server_context.hpp"
#include "pg/executor/explain.hpp"
#include "pg/trees/plan_walk.hpp"
#include "plan/postgres_fdw.hpp"

extern "C" {
#include "foreign/fdwapi.h"
#include "miscadmin.h"
#include "storage/latch.h"
}

namespace partials {
namespace {

ExecutorStart_hook_type next_start = nullptr;

enum class Call : uint8 { other, takes_answer };

// The InitPlans that will run when the scan next sends its parameters.
List *init_plans_due(const ForeignScanState *scan) {
    List *plans = NIL;
    for (Node *sent : each<Node>(castNode(ForeignScan, scan->ss.ps.plan)->fdw_exprs))
        if (IsA(sent, Param) && castNode(Param, sent)->paramkind == PARAM_EXEC)
            if (void *plan =
                    scan->ss.ps.state->es_param_exec_vals[castNode(Param, sent)->paramid].execPlan)
                plans = list_append_unique_ptr(plans, static_cast<SubPlanState *>(plan)->planstate);
    return plans;
}

// In milliseconds, as all times here.
double time_spent_in(const List *plans) {
    double seconds = 0;
    for (const PlanState *plan : each<PlanState>(plans))
        seconds += plan->instrument->total + INSTR_TIME_GET_DOUBLE(plan->instrument->counter);
    return 1000 * seconds;
}

class Stopwatch {
public:
    explicit Stopwatch(const ForeignScanState *scan)
        : scan_(scan), connection_(connection_of(scan)),
          lookout_(Lookout::make(scan->ss.ps.state->es_query_cxt)) {}

    double total() const {
        return total_ + (lookout_->is_started() ? lookout_->arrival(clock_now()) - sent_ : 0);
    }

    void enter() {
        entered_ = clock_now();
        rows_ready_ = 0;
        ahead_ = *connection_.pending;
        init_plans_ = init_plans_due(scan_);
        init_time_ = time_spent_in(init_plans_);
    }

    // What follows in an asynchronous call is the coordinator's own filter and projection.
    void reach_rows() { rows_ready_ = rows_ready_ > 0 ? rows_ready_ : clock_now(); }

    void leave(Call call);

private:
    bool is_ours(const AsyncRequest *request) const {
        return request != nullptr && request->requestee == &scan_->ss.ps;
    }

    // Returns when the answer came.
    double close_request(double latest) {
        const double arrival = lookout_->arrival(latest);
        total_ += lookout_->is_started() ? arrival - sent_ : 0;
        lookout_->stop();
        return arrival;
    }

    const ForeignScanState *scan_;
    ScanConnection connection_;
    Lookout *lookout_;
    double total_ = 0;
    double sent_ = 0;

    // Of the call under way.
    double entered_ = 0;
    double rows_ready_ = 0;
    const AsyncRequest *ahead_ = nullptr; // on the connection when it began
    List *init_plans_ = NIL;
    double init_time_ = 0; // theirs, before it
};

struct Watch {
    FdwRoutine routine; // first, since the scan points to it
    const FdwRoutine *original;
    char *server;
    std::optional<int> own_fetch_size;
    Stopwatch *time; // null unless the statement is timed
    int64 rows = 0;
    int64 rows_before_rescan = 0;

    template <typename Body>
    void run(Call call, Body body) {
        // An asynchronous call fetches its row through the executor, and so comes here again.
        if (error_context_stack != nullptr && error_context_stack->arg == server) {
            if (time != nullptr)
                time->reach_rows();
            return body();
        }
        if (time != nullptr)
            time->enter();
        naming_server(server, body);
        if (time != nullptr)
            time->leave(call);
    }
};

Watch &watch_of(const ForeignScanState *scan) {
    return *reinterpret_cast<Watch *>(scan->fdwroutine);
}

TupleTableSlot *next_row(ForeignScanState *scan) {
    Watch &watch = watch_of(scan);
    TupleTableSlot *row = nullptr;
    watch.run(Call::other, [&] { row = watch.original->IterateForeignScan(scan); });
    watch.rows += TupIsNull(row) ? 0 : 1;
    return row;
}

template <void (*FdwRoutine::*Step)(AsyncRequest *), Call Kind>
void asynchronous_step(AsyncRequest *request) {
    Watch &watch = watch_of(castNode(ForeignScanState, request->requestee));
    watch.run(Kind, [&] { (watch.original->*Step)(request); });
}

// Past its first fetch, postgres_fdw may rescan by moving the cursor backwards, which a shard's
// aggregate cannot do. Told that a parameter has changed, it opens a new cursor instead.
void rescan(ForeignScanState *scan) {
    Watch &watch = watch_of(scan);
    const int64 rows = watch.rows - std::exchange(watch.rows_before_rescan, watch.rows);
    Bitmapset *&changed = scan->ss.ps.chgParam;
    if (watch.own_fetch_size && rows >= *watch.own_fetch_size && changed == nullptr)
        changed = bms_make_singleton(0); // ExecReScan clears it on the way out
    watch.run(Call::other, [&] { watch.original->ReScanForeignScan(scan); });
}

void end(ForeignScanState *scan) {
    Watch &watch = watch_of(scan);
    watch.run(Call::other, [&] { watch.original->EndForeignScan(scan); });
}

// The names are those of a direct read.
void explain(ForeignScanState *scan, ExplainState *output) {
    const Watch &watch = watch_of(scan);
    watch.original->ExplainForeignScan(scan, output);
    if (!output->analyze)
        return;
    ExplainPropertyText("Shard", watch.server, output);
    ExplainPropertyInteger("Rows Received", nullptr, watch.rows, output);
    if (output->timing && watch.time != nullptr)
        ExplainPropertyFloat("Answer Time", "ms", watch.time->total(), 3, output);
}

bool is_watched(const PlanState *node) {
    return IsA(node, ForeignScanState) &&
           reinterpret_cast<const ForeignScanState *>(node)->fdwroutine->IterateForeignScan ==
               next_row;
}

void Stopwatch::leave(Call call) {
    const double now = clock_now();
    double began = entered_ + time_spent_in(init_plans_) - init_time_;
    list_free(init_plans_);
    const AsyncRequest *pending = *connection_.pending;
    if (is_ours(ahead_) && is_ours(pending) && call != Call::takes_answer)
        return;
    close_request(entered_);
    if (ahead_ != nullptr && ahead_ != pending && !is_ours(ahead_) && is_watched(ahead_->requestee))
        if (Stopwatch *other = watch_of(castNode(ForeignScanState, ahead_->requestee)).time)
            began = std::max(began, other->close_request(now));
    total_ += std::max((rows_ready_ > 0 ? rows_ready_ : now) - began, 0.0);
    if (is_ours(pending)) {
        sent_ = now;
        lookout_->start(connection_.socket, WL_SOCKET_READABLE, connection_.pending);
    }
}

void start_watching(ForeignScanState *scan) {
    const auto *plan = castNode(ForeignScan, scan->ss.ps.plan);
    if (plan->operation != CMD_SELECT || !is_postgres_fdw(plan->fs_server))
        return;
    FdwRoutine routine = *scan->fdwroutine;
    routine.IterateForeignScan = next_row;
    routine.ReScanForeignScan = rescan;
    routine.EndForeignScan = end;
    routine.ExplainForeignScan = explain;
    routine.ForeignAsyncRequest = asynchronous_step<&FdwRoutine::ForeignAsyncRequest, Call::other>;
    routine.ForeignAsyncConfigureWait =
        asynchronous_step<&FdwRoutine::ForeignAsyncConfigureWait, Call::other>;
    routine.ForeignAsyncNotify =
        asynchronous_step<&FdwRoutine::ForeignAsyncNotify, Call::takes_answer>;
    const bool has_time =
        is_timed(scan->ss.ps.state) && scan->fdw_state != nullptr && knows_server_internals;
    scan->fdwroutine =
        &palloc_copy(Watch{routine, scan->fdwroutine, GetForeignServer(plan->fs_server)->servername,
                           own_fetch_size_of(plan),
                           has_time ? palloc_copy(Stopwatch(scan)) : nullptr})
             ->routine;
}

void start_statement(QueryDesc *query, int flags) {
    next_start(query, flags);
    if (!names_foreign_table(query->plannedstmt) || !OidIsValid(extension_oid()))
        return;
    MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
    for_each_tree(query, watch_shard_scans);
    MemoryContextSwitchTo(caller);
}

} // namespace

void register_watched_scans() {
    next_start = ExecutorStart_hook != nullptr ? ExecutorStart_hook : standard_ExecutorStart;
    ExecutorStart_hook = start_statement;
}

void watch_shard_scans(PlanState *node) {
    check_stack_depth();
    if (!IsA(node, ForeignScanState))
        for_each_child(node, watch_shard_scans);
    else if (!is_watched(node))
        start_watching(castNode(ForeignScanState, node));
}

int64 rows_of_watched_scan(const PlanState *node) {
    return is_watched(node) ? watch_of(reinterpret_cast<const ForeignScanState *>(node)).rows : 0;
}

} // namespace partials
