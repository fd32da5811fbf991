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
#include "miscadmin.h"
#include "utils/guc.h"
}

namespace partials::statements {
namespace {

bool logs = false;
bool counts = true;
ExecutorStart_hook_type next_start = nullptr;
ExecutorEnd_hook_type next_end = nullptr;

// Without an id, only its text can tell which statement it was.
void log_declined(const PlannedStmt *plan, const char *declined) {
    if (logs && declined != nullptr)
        ereport(LOG,
                errmsg("partials declined query " INT64_FORMAT ": %s",
                       static_cast<int64>(plan->queryId), declined),
                errhidestmt(plan->queryId != 0), errhidecontext(true));
}

template <typename Visit>
void for_each_tree(const QueryDesc *query, Visit visit) {
    visit(query->planstate);
    for (PlanState *subplan : each<PlanState>(query->estate->es_subplanstates))
        if (subplan != nullptr)
            visit(subplan);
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
            declined = "the fused scan gave way to the server's plan: its groups did not pay";
            add(fallback);
        } else if (PlanState *spare = mirrors::spare_that_ran(node)) {
            declined = "a join ran as the server's own: its mirror was given up";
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
    log_declined(query->plannedstmt, note->declined);
    if (note->reads_shards) {
        MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
        for_each_tree(query, watch_shard_scans);
        MemoryContextSwitchTo(caller);
    }
}

void end(QueryDesc *query) {
    const PlannedStmt *plan = query->plannedstmt;
    const std::optional<Note> note = note_of(plan);
    if (note && (logs || counts) && (query->estate->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY) == 0) {
        Run run;
        for_each_tree(query, [&](PlanState *tree) { run.add(tree); });
        if (note->declined == nullptr)
            log_declined(plan, run.declined);
        if (counts)
            count_call(plan->queryId, run.rows_received,
                       note->declined != nullptr ? note->declined : run.declined);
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
