// partials_explain() and partials_explain_local(): a row for each shard, or for each scan of a
// local table, in a query's plan.
#include <algorithm>
#include <array>

#include "pg/executor/returned_rows.hpp"
#include "pg/loading.hpp"
#include "pg/trees/planning.hpp"
#include "plan/postgres_fdw.hpp"
#include "planner/missed/hearing.hpp"
#include "planner/missed/proposal.hpp"
#include "planner/missed/shard_scans.hpp"

extern "C" {
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/guc.h"
}

namespace partials {
namespace {

// Makes a position in an error refer to the argument, not to the statement that called us.
void point_into_argument(void *text) {
    if (const int position = geterrposition(); position > 0) {
        errposition(0);
        internalerrposition(position);
        internalerrquery(static_cast<const char *>(text));
    }
}

List *rewritten_queries(const char *function, const char *text) {
    const List *statements = pg_parse_query(text);
    if (list_length(statements) != 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s takes exactly one statement", function),
                errdetail("The text holds %d.", list_length(statements)),
                errhint("Call it once for each statement."));
    Query *parsed = analyze_with_open_parameters(nth<RawStmt>(statements, 0), text);
    List *queries = pg_rewrite_query(parsed);
    if (queries == NIL || nth<Query>(queries, 0)->commandType != CMD_UTILITY)
        return queries;
    Query *inside = UtilityContainsQuery(nth<Query>(queries, 0)->utilityStmt);
    if (inside == nullptr)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s takes a statement that has a plan", function),
                errhint("Pass a SELECT, or a statement that contains one."));
    return pg_rewrite_query(inside);
}

// As EXPLAIN does, tell nothing of tables that the user may not read.
HeardPlan plan_if_allowed(const Query *query, const char *text) {
    const HeardPlan heard = plan_with_verdicts(deep_copy(query), text);
    require_table_rights(heard.plan);
    return heard;
}

const char *reason_in(const Verdict *verdict) {
    return verdict != nullptr ? verdict->reason : "no aggregate reads it directly";
}

Datum text_or_empty(const char *text) {
    return CStringGetTextDatum(text != nullptr ? text : "");
}

int by_table(const ListCell *left, const ListCell *right) {
    // The table's OID is a row's first column.
    const auto table = [](const ListCell *row) {
        return *reinterpret_cast<const Oid *>(GETSTRUCT(static_cast<HeapTuple>(lfirst(row))));
    };
    return static_cast<int>(table(left) > table(right)) -
           static_cast<int>(table(left) < table(right));
}

HeapTuple shard_row(TupleDesc shape, const RangeTblEntry *table, const ForeignScan *scan,
                    const Hearing &hearing) {
    const bool pushed = shard_aggregates(scan);
    const char *sql = remote_sql_of(scan);
    const char *server = GetForeignServer(scan->fs_server)->servername;
    std::array values{ObjectIdGetDatum(table->relid),
                      DirectFunctionCall1(namein, CStringGetDatum(server)), BoolGetDatum(pushed),
                      CStringGetTextDatum(reason_in(hearing.verdict_on(table))),
                      text_or_empty(sql)};
    std::array nulls{false, false, false, pushed, sql == nullptr};
    return heap_form_tuple(shape, values.data(), nulls.data());
}

List *shard_rows(TupleDesc shape, const Query *query, const char *text) {
    const HeardPlan heard = plan_if_allowed(query, text);
    List *rows = NIL;
    for_each_shard(heard.plan, [&](const RangeTblEntry *table, const ForeignScan *scan) {
        rows = lappend(rows, shard_row(shape, table, scan, *heard.hearing));
    });
    return rows;
}

// A summary index serves only a fused scan, which a B-tree may have beaten for the lack of one.
HeardPlan plan_without_other_indexes(const Query *query, const char *text) {
    const int level = NewGUCNestLevel();
    for (const char *name : {"enable_indexscan", "enable_indexonlyscan", "enable_bitmapscan"})
        set_config_option(name, "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    const HeardPlan heard = plan_if_allowed(query, text);
    AtEOXact_GUC(true, level);
    return heard;
}

// No summary index beats one that finds a few rows.
bool reads_much_by_index(const LocalScan &scan, const Verdict &verdict) {
    constexpr double notable_share = 0.25;
    const Plan *node = &scan.node->plan;
    return (IsA(node, IndexScan) || IsA(node, IndexOnlyScan) || IsA(node, BitmapHeapScan)) &&
           std::min(node->total_cost, verdict.most_cost()) >=
               notable_share * verdict.rel->pages * seq_page_cost;
}

// Among those on its table. Two hearings of one query give them in the same order.
int place_of(const Verdict *verdict, const Hearing &hearing) {
    int place = 0;
    for (const Verdict *other : each<Verdict>(hearing.verdicts)) {
        if (other == verdict)
            break;
        place += other->table == verdict->table ? 1 : 0;
    }
    return place;
}

Proposal proposal_in(const HeardPlan &heard, Oid table, int place) {
    for (const LocalScan *scan : each<LocalScan>(local_scans(heard.plan))) {
        const Verdict *verdict =
            scan->table == table && scan->task ? heard.hearing->verdict_on(scan->entry) : nullptr;
        if (verdict != nullptr && place_of(verdict, *heard.hearing) == place)
            return propose_index(*scan, *verdict);
    }
    return {};
}

HeapTuple local_row(TupleDesc shape, const LocalScan &scan, const Verdict *verdict,
                    const Proposal &proposal) {
    const Oid index = scan.task ? scan.task->summary_index : InvalidOid;
    const char *reason = nullptr;
    if (!scan.task || verdict == nullptr)
        reason = reason_in(verdict);
    else if (proposal.obstacle != nullptr)
        reason = proposal.obstacle;
    else if (!OidIsValid(index))
        reason = why_index_is_unused(scan, verdict->rel);
    if (reason == nullptr && !OidIsValid(index))
        reason = "the table has no summary index";
    std::array values{ObjectIdGetDatum(scan.table), BoolGetDatum(scan.task.has_value()),
                      ObjectIdGetDatum(index), text_or_empty(reason),
                      text_or_empty(proposal.statement)};
    std::array nulls{false, false, !OidIsValid(index), reason == nullptr,
                     proposal.statement == nullptr};
    return heap_form_tuple(shape, values.data(), nulls.data());
}

List *local_rows(TupleDesc shape, const Query *query, const char *text) {
    const HeardPlan heard = plan_if_allowed(query, text);
    HeardPlan second{};
    List *rows = NIL;
    for (const LocalScan *scan : each<LocalScan>(local_scans(heard.plan))) {
        const Verdict *verdict = heard.hearing->verdict_on(scan->entry);
        Proposal proposal;
        if (verdict != nullptr && scan->task) {
            proposal = propose_index(*scan, *verdict);
        } else if (verdict != nullptr && reads_much_by_index(*scan, *verdict)) {
            if (second.plan == nullptr)
                second = plan_without_other_indexes(query, text);
            proposal = proposal_in(second, scan->table, place_of(verdict, *heard.hearing));
        }
        rows = lappend(rows, local_row(shape, *scan, verdict, proposal));
    }
    return rows;
}

using RowMaker = List *(*)(TupleDesc, const Query *, const char *);

List *explain(const char *function, RowMaker rows_of, TupleDesc shape, char *sql) {
    warn_unless_preloaded();
    ErrorContextCallback context{error_context_stack, point_into_argument, sql};
    error_context_stack = &context;
    List *rows = NIL;
    for (const Query *query : each<Query>(rewritten_queries(function, sql)))
        if (query->commandType != CMD_UTILITY)
            rows = list_concat(rows, rows_of(shape, query, sql));
    error_context_stack = context.previous;
    list_sort(rows, by_table);
    return rows;
}

} // namespace

extern "C" {

PG_FUNCTION_INFO_V1(partials_explain);
Datum partials_explain(PG_FUNCTION_ARGS) {
    return next_returned_row(fcinfo, [&](TupleDesc shape) {
        return explain("partials_explain", shard_rows, shape,
                       text_to_cstring(PG_GETARG_TEXT_PP(0)));
    });
}

PG_FUNCTION_INFO_V1(partials_explain_local);
Datum partials_explain_local(PG_FUNCTION_ARGS) {
    return next_returned_row(fcinfo, [&](TupleDesc shape) {
        return explain("partials_explain_local", local_rows, shape,
                       text_to_cstring(PG_GETARG_TEXT_PP(0)));
    });
}
}

} // namespace partials
