// partials_explain(): a row for each shard that a query's plan reads.
#include <array>

#include "pg/plan_walk.hpp"
#include "pg/planning.hpp"
#include "pg/returned_rows.hpp"
#include "plan/postgres_fdw.hpp"
#include "planner/verdicts.hpp"

extern "C" {
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "parser/parsetree.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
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

List *rewritten_queries(const char *text) {
    const List *statements = pg_parse_query(text);
    if (list_length(statements) != 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("partials_explain takes exactly one statement"),
                errdetail("The text holds %d.", list_length(statements)),
                errhint("Call it once for each statement."));
    Query *parsed = analyze_with_open_parameters(nth<RawStmt>(statements, 0), text);
    List *queries = pg_rewrite_query(parsed);
    if (queries == NIL || nth<Query>(queries, 0)->commandType != CMD_UTILITY)
        return queries;
    Query *inside = UtilityContainsQuery(nth<Query>(queries, 0)->utilityStmt);
    if (inside == nullptr)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("partials_explain takes a statement that has a plan"),
                errhint("Pass a SELECT, or a statement that contains one."));
    return pg_rewrite_query(inside);
}

const char *reason_for(Oid table, const List *verdicts) {
    for (const Verdict *verdict : each<Verdict>(verdicts))
        if (verdict->table == table)
            return verdict->reason;
    return "no aggregate reads it directly";
}

int by_shard(const ListCell *left, const ListCell *right) {
    // The table's OID is a row's first column.
    const auto table = [](const ListCell *row) {
        return *reinterpret_cast<const Oid *>(GETSTRUCT(static_cast<HeapTuple>(lfirst(row))));
    };
    return static_cast<int>(table(left) > table(right)) -
           static_cast<int>(table(left) < table(right));
}

HeapTuple shard_row(TupleDesc shape, Oid table, const ForeignScan *scan, const List *verdicts) {
    const bool pushed = shard_aggregates(scan);
    const char *sql = remote_sql_of(scan);
    const char *server = GetForeignServer(scan->fs_server)->servername;
    std::array values{ObjectIdGetDatum(table), DirectFunctionCall1(namein, CStringGetDatum(server)),
                      BoolGetDatum(pushed), CStringGetTextDatum(reason_for(table, verdicts)),
                      CStringGetTextDatum(sql != nullptr ? sql : "")};
    std::array nulls{false, false, false, pushed, sql == nullptr};
    return heap_form_tuple(shape, values.data(), nulls.data());
}

List *shard_rows(TupleDesc shape, Query *query, const char *text) {
    List *verdicts = NIL;
    const PlannedStmt *plan = plan_with_verdicts(query, text, &verdicts);
    // As EXPLAIN does, tell nothing of tables that the user may not read.
    require_table_rights(plan);
    List *rows = NIL;
    const auto add_shards = [&](const Plan *node) {
        if (!IsA(node, ForeignScan))
            return;
        const auto *scan = reinterpret_cast<const ForeignScan *>(node);
        for (int index = -1; (index = bms_next_member(scan->fs_relids, index)) >= 0;) {
            const RangeTblEntry *entry = rt_fetch(index, plan->rtable);
            if (entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_FOREIGN_TABLE)
                rows = lappend(rows, shard_row(shape, entry->relid, scan, verdicts));
        }
    };
    for (const Plan *tree : each<Plan>(lcons(plan->planTree, list_copy(plan->subplans))))
        for_each_plan_node(tree, add_shards);
    return rows;
}

List *explain(TupleDesc shape, char *sql) {
    ErrorContextCallback context{error_context_stack, point_into_argument, sql};
    error_context_stack = &context;
    List *rows = NIL;
    for (Query *query : each<Query>(rewritten_queries(sql)))
        if (query->commandType != CMD_UTILITY)
            rows = list_concat(rows, shard_rows(shape, query, sql));
    error_context_stack = context.previous;
    list_sort(rows, by_shard);
    return rows;
}

} // namespace

extern "C" {

PG_FUNCTION_INFO_V1(partials_explain);
Datum partials_explain(PG_FUNCTION_ARGS) {
    return next_returned_row(fcinfo, [&](TupleDesc shape) {
        return explain(shape, text_to_cstring(PG_GETARG_TEXT_PP(0)));
    });
}
}

} // namespace partials
