#include "planner/shard_sql/statement.hpp"

#include "pg/expressions.hpp"
#include "plan/postgres_fdw.hpp"
#include "planner/shard_sql/from_clause.hpp"
#include "planner/shard_sql/select_list.hpp"
#include "planner/shard_sql/texts.hpp"

namespace partials {
namespace {

const char *select(RemoteScope &scope, const SelectList &list, int branch, const char *from) {
    List *items = NIL;
    List *positions = NIL;
    for (const Selected *selected : each<Selected>(list.selected)) {
        const Column *column = selected->column;
        // The shard would take two untyped NULLs for text before it saw the third branch.
        const char *text = column->is_in(branch) ? selected->text
                           : column->branch < 2
                               ? nullptr
                               : remote_group_key(scope, null_like(selected->value));
        items = append_text(items, text != nullptr ? text : "NULL");
        if (column->is_in(branch) && selected->groups)
            positions = lappend(positions, psprintf("%d", list_length(items)));
    }
    return psprintf("SELECT %s FROM %s%s%s", joined(items, ", "), from,
                    positions == NIL ? "" : " GROUP BY ", joined(positions, ", "));
}

} // namespace

ShardStatement write_statement(const Input *shard, const Request &request) {
    RemoteScope scope{shard->level->root, shard->rel->relids,
                      GetForeignServer(shard->rel->serverid), request.is_chosen};
    if (const char *refusal = postgres_fdw_refusal(scope.server))
        return {refusal};
    const FromClause from = write_from_clause(shard, scope);
    if (from.refusal != nullptr)
        return {from.refusal};
    const SelectList list = write_select_list(shard, scope, request.layout);
    if (list.refusal != nullptr)
        return {list.refusal};

    List *branches = NIL;
    for (int branch = 0; branch < request.layout.branch_count(); ++branch)
        branches = append_text(branches, select(scope, list, branch, from.text()));
    List *answer = NIL;
    for (const Selected *selected : each<Selected>(list.selected))
        answer = lappend(answer, selected->value);
    return {nullptr,          joined(branches, " UNION ALL "),
            scope.parameters, answer,
            list.outputs,     from.conditions,
            from.gates,       scope.missing_init_plans > 0};
}

} // namespace partials
