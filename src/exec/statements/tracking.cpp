#include "exec/statements/tracking.hpp"

#include "exec/direct/scan.hpp"
#include "exec/mirrors/nodes.hpp"
#include "exec/presenter.hpp"
#include "exec/statements/counters.hpp"
#include "exec/statements/note.hpp"
#include "exec/watched_scan.hpp"
#include "pg/trees/plan_cache.hpp"
#include "pg/trees/plan_walk.hpp"

extern "C" {
#include "lib/ilist.h"
#include "miscadmin.h"
#include "utils/backend_status.h"
#include "utils/guc.h"
}

namespace partials::statements {
namespace {

bool logs = false;
bool counts = true;
ExecutorStart_hook_type next_start = nullptr;
ExecutorEnd_hook_type next_end = nullptr;

// What is known as a statement with a note starts. A cursor ends during some other statement.
struct Execution {
    dlist_node link;
    MemoryContextCallback forget;
    const QueryDesc *query;
    uint64 query_id;
    const char *declined;
};

dlist_head executions = DLIST_STATIC_INIT(executions);

// The server gives no id to the query inside REFRESH MATERIALIZED VIEW and the like.
const Execution &remember(const QueryDesc *query, const Note &note) {
    const auto own_id = static_cast<uint64>(query->plannedstmt->queryId);
    Execution *execution = palloc_copy(
        Execution{.link = {},
                  .forget = {},
                  .query = query,
                  .query_id = own_id != 0 ? own_id : static_cast<uint64>(pgstat_get_my_query_id()),
                  .declined = note.declined != nullptr ? pstrdup(note.declined) : nullptr});
    execution->forget.func = [](void *link) { dlist_delete(static_cast<dlist_node *>(link)); };
    execution->forget.arg = &execution->link;
    MemoryContextRegisterResetCallback(CurrentMemoryContext, &execution->forget);
    dlist_push_head(&executions, &execution->link);
    return *execution;
}

const Execution *execution_of(const QueryDesc *query) {
    for (const dlist_node *link = executions.head.next; link != &executions.head; link = link->next)
        if (const auto *execution = reinterpret_cast<const Execution *>(link);
            execution->query == query)
            return execution;
    return nullptr;
}

// Without an id of its own, only the text can tell which statement it was.
void log_declined(const Execution &execution, const char *declined) {
    if (logs && declined != nullptr)
        ereport(LOG,
                errmsg_internal("partials declined query " INT64_FORMAT ": %s",
                                static_cast<int64>(execution.query_id), declined),
                errhidestmt(execution.query->plannedstmt->queryId != 0), errhidecontext(true));
}

// What is known only once the plan has run.
struct Run {
    int64 rows_received = 0;
    const char *declined = nullptr;

    void add(PlanState *node) {
        check_stack_depth();
        rows_received += direct::is_direct_scan(node) ? direct::rows_of_direct_scan(node)
                                                      : rows_of_watched_scan(node);
        if (PlanState *fallback = fallback_that_ran(node)) {
            declined = "the fused scan met far more groups than planned, and gave way to the "
                       "server's plan; run ANALYZE";
            add(fallback);
        } else if (PlanState *spare = mirrors::spare_that_ran(node)) {
            declined = mirrors::why_spare_ran(node);
            add(spare);
        }
        for_each_child(node, [&](PlanState *child) { add(child); });
    }
};

// The line comes first, so that a query which then runs into its timeout has one too.
void start(QueryDesc *query, int flags) {
    next_start(query, flags);
    const std::optional<Note> note = note_of(query->plannedstmt);
    if (!note || (flags & EXEC_FLAG_EXPLAIN_ONLY) != 0)
        return;
    MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
    const Execution &execution = remember(query, *note);
    MemoryContextSwitchTo(caller);
    log_declined(execution, execution.declined);
}

void end(QueryDesc *query) {
    if (const Execution *execution = execution_of(query)) {
        Run run;
        for_each_tree(query, [&](PlanState *tree) { run.add(tree); });
        if (execution->declined == nullptr)
            log_declined(*execution, run.declined);
        if (counts)
            count_call(execution->query_id, run.rows_received,
                       execution->declined != nullptr ? execution->declined : run.declined);
    }
    next_end(query);
}

} // namespace

bool is_logging() {
    return logs;
}

bool is_counting() {
    return counts;
}

void register_tracking() {
    DefineCustomBoolVariable("partials.log_declined",
                             "Logs each aggregate query that pulls a shard's rows, or passes over "
                             "the fused scan or a summary index on a large table.",
                             nullptr, &logs, false, PGC_SUSET, 0, nullptr,
                             replan_on_change<bool, logs>, nullptr);
    DefineCustomBoolVariable(
        "partials.track", "Counts aggregate queries in partials_stat_statements.", nullptr, &counts,
        true, PGC_SUSET, 0, nullptr, replan_on_change<bool, counts>, nullptr);
    register_counters();
    next_start = ExecutorStart_hook != nullptr ? ExecutorStart_hook : standard_ExecutorStart;
    ExecutorStart_hook = start;
    next_end = ExecutorEnd_hook != nullptr ? ExecutorEnd_hook : standard_ExecutorEnd;
    ExecutorEnd_hook = end;
}

} // namespace partials::statements
