// A shard's time is that of the calls into postgres_fdw, and of the Append's waits between them.
// The moment at which an answer arrives is seen only by a coordinator that is waiting for one. So
// a request counts as open until the end of the last wait that it was part of: a shard is not
// blamed for time that went to another's lock, or to a local partition.
#include <utility>

#include "exec/watched_scan.hpp"

#include "pg/catalog/foreign.hpp"
#include "pg/executor/explain.hpp"
#include "pg/trees/plan_walk.hpp"
#include "plan/postgres_fdw.hpp"

extern "C" {
#include "foreign/fdwapi.h"
#include "miscadmin.h"
#include "portability/instr_time.h"
}

namespace partials {
namespace {

// In milliseconds, as all times here. An Append that wakes sooner found an answer already there.
constexpr double shortest_wait = 0.2;

double clock_now() {
    instr_time now;
    INSTR_TIME_SET_CURRENT(now);
    return INSTR_TIME_GET_MILLISEC(now);
}

enum class Call : uint8 { plain, prepares_wait, takes_answer };

// The session's waits, whichever scans they were for.
double wait_began = 0; // zero once another call has followed
double wait_ended = 0;

class Stopwatch {
public:
    double total() const { return total_; }

    void enter(Call call) {
        entered_ = clock_now();
        if (call == Call::takes_answer && wait_began > 0 && entered_ - wait_began > shortest_wait)
            wait_ended = entered_;
        if (is_open_ && wait_ended > counted_until_)
            total_ += wait_ended - std::exchange(counted_until_, wait_ended);
    }

    void leave(Call call, bool is_open) {
        const double now = clock_now();
        total_ += now - entered_;
        const bool is_same_request = is_open_ && call == Call::prepares_wait;
        counted_until_ = is_same_request ? counted_until_ + (now - entered_) : now;
        is_open_ = is_open;
        wait_began = call == Call::prepares_wait ? now : 0;
    }

private:
    double total_ = 0;
    double entered_ = 0;
    double counted_until_ = 0;
    bool is_open_ = false;
};

void name_the_server(void *server) {
    errcontext("reading from server \"%s\"", static_cast<const char *>(server));
}

struct Watch {
    FdwRoutine routine; // first, since the scan points to it
    const FdwRoutine *original;
    char *server;
    std::optional<int> own_fetch_size;
    bool is_timed;
    int64 rows = 0;
    int64 rows_before_rescan = 0;
    Stopwatch time{};

    template <typename Body>
    void run(Call call, const AsyncRequest *request, Body body) {
        // An asynchronous call fetches its row through the executor, and so comes here again.
        if (error_context_stack != nullptr && error_context_stack->arg == server)
            return body();
        ErrorContextCallback context{error_context_stack, name_the_server, server};
        error_context_stack = &context;
        if (is_timed)
            time.enter(call);
        body();
        if (is_timed)
            time.leave(call, request != nullptr && request->callback_pending);
        error_context_stack = context.previous;
    }
};

Watch &watch_of(const ForeignScanState *scan) {
    return *reinterpret_cast<Watch *>(scan->fdwroutine);
}

TupleTableSlot *next_row(ForeignScanState *scan) {
    Watch &watch = watch_of(scan);
    TupleTableSlot *row = nullptr;
    watch.run(Call::plain, nullptr, [&] { row = watch.original->IterateForeignScan(scan); });
    watch.rows += TupIsNull(row) ? 0 : 1;
    return row;
}

template <void (*FdwRoutine::*Step)(AsyncRequest *), Call Kind>
void asynchronous_step(AsyncRequest *request) {
    Watch &watch = watch_of(castNode(ForeignScanState, request->requestee));
    watch.run(Kind, request, [&] { (watch.original->*Step)(request); });
}

// Past its first fetch, postgres_fdw may rescan by moving the cursor backwards, which a shard's
// aggregate cannot do. Told that a parameter has changed, it opens a new cursor instead.
void rescan(ForeignScanState *scan) {
    Watch &watch = watch_of(scan);
    const int64 rows = watch.rows - std::exchange(watch.rows_before_rescan, watch.rows);
    Bitmapset *&changed = scan->ss.ps.chgParam;
    if (watch.own_fetch_size && rows >= *watch.own_fetch_size && changed == nullptr)
        changed = bms_make_singleton(0); // ExecReScan clears it on the way out
    watch.run(Call::plain, nullptr, [&] { watch.original->ReScanForeignScan(scan); });
}

void end(ForeignScanState *scan) {
    Watch &watch = watch_of(scan);
    watch.run(Call::plain, nullptr, [&] { watch.original->EndForeignScan(scan); });
}

// The names are those of a direct read.
void explain(ForeignScanState *scan, ExplainState *output) {
    const Watch &watch = watch_of(scan);
    watch.original->ExplainForeignScan(scan, output);
    if (!output->analyze)
        return;
    ExplainPropertyText("Shard", watch.server, output);
    ExplainPropertyInteger("Rows Received", nullptr, watch.rows, output);
    if (output->timing)
        ExplainPropertyFloat("Answer Time", "ms", watch.time.total(), 3, output);
}

bool is_watched(const PlanState *node) {
    return IsA(node, ForeignScanState) &&
           reinterpret_cast<const ForeignScanState *>(node)->fdwroutine->IterateForeignScan ==
               next_row;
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
    routine.ForeignAsyncRequest = asynchronous_step<&FdwRoutine::ForeignAsyncRequest, Call::plain>;
    routine.ForeignAsyncConfigureWait =
        asynchronous_step<&FdwRoutine::ForeignAsyncConfigureWait, Call::prepares_wait>;
    routine.ForeignAsyncNotify =
        asynchronous_step<&FdwRoutine::ForeignAsyncNotify, Call::takes_answer>;
    const bool is_timed = (scan->ss.ps.state->es_instrument & INSTRUMENT_TIMER) != 0;
    scan->fdwroutine =
        &palloc_copy(Watch{routine, scan->fdwroutine, GetForeignServer(plan->fs_server)->servername,
                           own_fetch_size_of(plan), is_timed})
             ->routine;
}

} // namespace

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
