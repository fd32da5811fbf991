#include "planner/missed/hearing.hpp"

#include "exec/statements/note.hpp"
#include "exec/statements/tracking.hpp"
#include "plan/postgres_fdw.hpp"
#include "planner/missed/local_scans.hpp"
#include "planner/missed/shard_scans.hpp"
#include "planner/settings.hpp"

extern "C" {
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

planner_hook_type next_planner = nullptr;
Hearing *current = nullptr;

template <typename Plan>
PlannedStmt *heard_by(Hearing *hearing, Plan plan) {
    Hearing *const outer = current;
    PlannedStmt *volatile made = nullptr;
    current = hearing;
    PG_TRY();
    { made = plan(); }
    PG_FINALLY();
    { current = outer; }
    PG_END_TRY();
    return made;
}

const char *declined_locally(const Hearing &hearing, const List *scans) {
    for (const LocalScan *scan : each<LocalScan>(scans)) {
        const Verdict *verdict = hearing.verdict_on(scan->entry);
        if (verdict == nullptr || !verdict->is_notable ||
            verdict->most_cost() < large_input_pages * seq_page_cost)
            continue;
        if (!scan->task)
            return psprintf("no fused scan of \"%s\": %s", get_rel_name(scan->table),
                            verdict->reason);
        if (const char *reason = why_index_is_unused(*scan, verdict->rel))
            return psprintf("no summary index for \"%s\": %s", get_rel_name(scan->table), reason);
    }
    return nullptr;
}

// postgres_fdw may have a lone shard aggregate where we would not.
const char *declined_on_shards(const Hearing &hearing, const PlannedStmt *plan) {
    const char *declined = nullptr;
    for_each_shard(plan, [&](const RangeTblEntry *table, const ForeignScan *scan) {
        const Verdict *verdict = declined == nullptr ? hearing.verdict_on(table) : nullptr;
        if (verdict != nullptr && verdict->is_notable && !shard_aggregates(scan))
            declined = psprintf("rows pulled from \"%s\": %s", get_rel_name(table->relid),
                                verdict->reason);
    });
    return declined;
}

// A pulled shard is named before a local table, since it costs more.
void write_note(const Hearing &hearing, PlannedStmt *plan) {
    bool may_pull = false;
    bool has_large_table = false;
    for (const Verdict *verdict : each<Verdict>(hearing.verdicts))
        (verdict->is_on_shard() ? may_pull : has_large_table) |= verdict->is_notable;
    if (!has_large_table && !hearing.reads_shards)
        return;
    const char *declined = may_pull ? declined_on_shards(hearing, plan) : nullptr;
    if (declined == nullptr && has_large_table)
        declined = declined_locally(hearing, local_scans(plan));
    statements::attach_note(plan, {declined});
}

// Queries that functions plan meanwhile come here too, and have their own hearings.
PlannedStmt *plan_query(Query *query, const char *text, int options, ParamListInfo parameters) {
    if (current != nullptr && current->is_asked && current->query == query)
        return next_planner(query, text, options, parameters);
    Hearing hearing{query, false, CurrentMemoryContext};
    PlannedStmt *plan =
        heard_by(&hearing, [&] { return next_planner(query, text, options, parameters); });
    write_note(hearing, plan);
    // The price rises only now, so that it sways no choice of path and turns on no JIT.
    if (hearing.needs_values)
        plan->planTree->total_cost += disable_cost;
    return plan;
}

} // namespace

void Hearing::add(const List *more, bool asks_shards) {
    verdicts = list_concat(verdicts, more);
    reads_shards = reads_shards || asks_shards;
    for (const Verdict *verdict : each<Verdict>(more))
        reads_shards = reads_shards || verdict->is_on_shard();
}

const Verdict *Hearing::verdict_on(const RangeTblEntry *scanned) const {
    for (const Verdict *verdict : each<Verdict>(verdicts))
        if (verdict->table == scanned->relid && verdict->is_about(scanned))
            return verdict;
    return nullptr;
}

// Another extension may run the server's planner itself, in memory that it soon frees.
Hearing *current_hearing() {
    return current != nullptr && current->memory == CurrentMemoryContext ? current : nullptr;
}

bool verdicts_are_demanded() {
    return (current != nullptr && current->is_asked) || statements::is_logging() ||
           pushdown_setting() == Pushdown::require;
}

bool verdicts_are_wanted() {
    return statements::is_counting() || verdicts_are_demanded();
}

HeardPlan plan_with_verdicts(Query *query, const char *text) {
    Hearing *hearing = palloc_copy(Hearing{query, true, CurrentMemoryContext});
    return {heard_by(hearing,
                     [&] { return pg_plan_query(query, text, CURSOR_OPT_PARALLEL_OK, nullptr); }),
            hearing};
}

void register_hearing() {
    next_planner = planner_hook != nullptr ? planner_hook : standard_planner;
    planner_hook = plan_query;
}

} // namespace partials
