// The select list and the FROM clause are written once. The request then decides what is made of
// them: first rows, first groups, extremes, a shortlist, or else all the groups. The last is right
// for any request but first rows, so the other forms are free to give up.
#include <limits>

#include "planner/shard_sql/statement.hpp"

#include "exec/direct/rewrite.hpp"
#include "pg/trees/expressions.hpp"
#include "plan/postgres_fdw.hpp"
#include "planner/requests/extremes.hpp"
#include "planner/shard_sql/branches.hpp"
#include "planner/shard_sql/first_rows.hpp"
#include "planner/shard_sql/from_clause.hpp"
#include "planner/shard_sql/ordering.hpp"
#include "planner/shard_sql/results.hpp"
#include "planner/shard_sql/texts.hpp"

extern "C" {
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

struct Select {
    const char *sql = nullptr;
    bool is_paged = false;
    bool is_stream = false;
    double share = 1;
    double most_rows = std::numeric_limits<double>::infinity();
};

class StatementWriter {
public:
    StatementWriter(const Input *shard, const Request &request, RemoteScope &scope,
                    const FromClause &from, const SelectList &list)
        : shard_(shard), request_(request), scope_(scope), from_(from), list_(list) {}

    Select write() const {
        if (request_.layout.first_rows() != nullptr)
            return first_rows();
        Select select = request_.paging != nullptr ? first_groups() : text_extremes();
        if (select.sql == nullptr && request_.shortlist != nullptr)
            select = shortlisted_groups();
        return select.sql != nullptr ? select : Select{all_groups(nullptr)};
    }

    // False if the shard groups by more than the keys, or tells equal keys apart.
    bool sends_each_group_once() const {
        int keys = 0;
        for (const Column *column : each<Column>(request_.layout.columns()))
            if (column->role == Column::Role::key &&
                (position_of(keys++) < 0 || !groups_alike(scope_, column->source)))
                return false;
        for (const Selected *item : each<Selected>(list_.selected))
            keys -= item->groups ? 1 : 0;
        return keys == 0 && !request_.layout.has_values() && !request_.layout.has_finer_groups();
    }

private:
    const char *all_groups(const char *condition) const {
        return select_branches(list_.selected, request_.layout.branch_count(),
                               from_.text(condition));
    }

    // `quick` for a shard with our default collation, and all the groups for any other.
    const char *where_defaults_agree(const char *quick) const {
        return psprintf("SELECT * FROM (%s) s UNION ALL %s", quick,
                        all_groups(psprintf("NOT %s", defaults_agree())));
    }

    int position_of(int column) const { return position_in(list_, column); }

    ShardOrder order_of(int column) const {
        return position_of(column) < 0
                   ? ShardOrder::other
                   : order_on_shard(scope_, nth<Column>(request_.layout.columns(), column)->source);
    }

    Select first_rows() const {
        const auto [sql, follows_keys] =
            select_first_rows(scope_, request_.layout, list_, from_.text());
        const Paging *paging = request_.paging;
        const char *limit = follows_keys && paging != nullptr && paging->limit != nullptr
                                ? remote_expression(scope_, paging->limit)
                                : nullptr;
        if (limit == nullptr)
            return {sql};
        return {
            .sql = psprintf("%s LIMIT %s", sql, limit), .is_paged = true, .share = paging->share};
    }

    Select first_groups() const {
        const Paging &paging = *request_.paging;
        const Layout &layout = request_.layout;
        if (layout.branch_count() > 1)
            return {};
        List *texts = texts_of(list_.selected);
        List *order = NIL;
        bool needs_defaults = false;
        for (const SortGroupClause *clause : each<SortGroupClause>(paging.order)) {
            const int key = layout.position_of(clause);
            const char *direction =
                direction_of(clause, nth<Column>(layout.columns(), key)->source);
            if (direction == nullptr || order_of(key) == ShardOrder::other)
                return {};
            order = lappend(order, psprintf("%d%s", position_of(key) + 1, direction));
            if (order_of(key) == ShardOrder::same_if_defaults_agree) {
                needs_defaults = true;
                lfirst(list_nth_cell(texts, position_of(key))) =
                    const_cast<char *>(under_default_collation(nth<char>(texts, position_of(key))));
            }
        }
        // A direct read is whole before its first row is used.
        const bool is_stream =
            paging.streams && !needs_defaults && !reads_directly(scope_.server->serverid) &&
            (shard_->level->through == nullptr || list_length(shard_->level->inputs) == 1);
        const char *limit = paging.limit != nullptr && sends_each_group_once()
                                ? remote_expression(scope_, paging.limit)
                                : nullptr;
        if (!is_stream && limit == nullptr)
            return {};
        const char *sql = psprintf(
            "%s ORDER BY %s%s%s",
            grouped_select(list_.selected, texts,
                           from_.text(needs_defaults ? defaults_agree() : nullptr)),
            joined(order, ", "), limit != nullptr ? " LIMIT " : "", limit != nullptr ? limit : "");
        return {needs_defaults ? where_defaults_agree(sql) : sql, true, is_stream,
                is_stream ? 1 : paging.share};
    }

    Select shortlisted_groups() const {
        const Shortlist &shortlist = *request_.shortlist;
        if (shard_->level->through != nullptr || !sends_each_group_once())
            return {};
        Select select{.sql = all_groups(nullptr), .share = shortlist.share};
        if (shortlist.having != NIL) {
            const char *test = remote_result(shard_, scope_, request_.layout,
                                             make_ands_explicit(shortlist.having));
            if (test == nullptr)
                return {};
            select.sql = psprintf("%s HAVING %s", select.sql, test);
        }
        const List *order = shortlist.limit != nullptr ? leading_sort_keys(shortlist) : NIL;
        if (order == NIL)
            return select;
        const char *limit = remote_expression(scope_, shortlist.limit);
        if (limit == nullptr)
            return {};
        // The keys that the shard cannot sort by may put any of a tie first.
        select.sql = psprintf(list_length(order) == list_length(shortlist.order)
                                  ? "%s ORDER BY %s LIMIT %s"
                                  : "%s ORDER BY %s FETCH FIRST (%s) ROWS WITH TIES",
                              select.sql, joined(order, ", "), limit);
        select.most_rows = shortlist.most_groups;
        return select;
    }

    // The items of ORDER BY, as far as the shard can sort by them.
    List *leading_sort_keys(const Shortlist &shortlist) const {
        List *items = NIL;
        for (const SortGroupClause *clause : each<SortGroupClause>(shortlist.order)) {
            Expr *value = nth<Expr>(shortlist.sort_keys, list_length(items));
            const char *direction = direction_of(clause, value);
            if (direction == nullptr || order_on_shard(scope_, value) != ShardOrder::same)
                break;
            const char *text = nullptr;
            const List *columns = request_.layout.columns();
            for (int index = 0; index < list_length(columns); ++index)
                if (nth<Column>(columns, index)->group_ref == clause->tleSortGroupRef)
                    text = psprintf("%d", position_of(index) + 1);
            // A constant would be taken for a position, and text would lack its collation.
            if (text == nullptr && contain_agg_clause(as_node(value)) &&
                !type_is_collatable(type_of(value)))
                text = remote_result(shard_, scope_, request_.layout, value);
            if (text == nullptr)
                break;
            items = lappend(items, psprintf("%s%s", text, direction));
        }
        return items;
    }

    // The minimums and maximums of text, in a form that the shard's indexes can answer.
    Select text_extremes() const {
        if (request_.extremes == NIL)
            return {};
        const List *columns = request_.layout.columns();
        List *items = NIL;
        bool has_text = false;
        for (int index = 0; index < list_length(columns); ++index) {
            const Column *column = nth<Column>(columns, index);
            if (position_of(index) != index || list_length(list_.selected) != list_length(columns))
                return {};
            const ShardOrder order = order_of(index);
            if (order == ShardOrder::other || (column->groups() && order == ShardOrder::same))
                return {};
            has_text = has_text || order == ShardOrder::same_if_defaults_agree;
            const char *text = order == ShardOrder::same
                                   ? nth<Selected>(list_.selected, index)->text
                                   : extremes_in(column);
            if (text == nullptr)
                return {};
            items = append_text(items, text);
        }
        if (!has_text)
            return {};
        return {where_defaults_agree(psprintf("SELECT %s FROM %s", joined(items, ", "),
                                              from_.text(defaults_agree()))),
                true};
    }

    // A column that serves both min and max has them in two rows.
    const char *extremes_in(const Column *column) const {
        List *calls = NIL;
        for (const Extreme *extreme : each<Extreme>(request_.extremes)) {
            if (extreme->column != column)
                continue;
            Expr *argument = translate_for_scan(shard_, extreme->argument);
            const char *value = remote_group_key(scope_, argument);
            if (value == nullptr || type_is_array(type_of(argument)))
                return nullptr;
            calls = lappend(calls, psprintf("%s(%s)", get_func_name(extreme->function),
                                            under_default_collation(value)));
        }
        return list_length(calls) == 1 ? nth<char>(calls, 0)
                                       : psprintf("unnest(ARRAY[%s])", joined(calls, ", "));
    }

    const Input *shard_;
    const Request &request_;
    RemoteScope &scope_;
    const FromClause &from_;
    const SelectList &list_;
};

} // namespace

ShardStatement write_statement(const Input *shard, const Request &request) {
    RemoteScope scope{shard->level->root, shard->rel->relids,
                      GetForeignServer(shard->rel->serverid), request.is_chosen};
    for (const Expansion *expansion : each<Expansion>(shard->level->expansions))
        scope.tables = bms_add_member(bms_copy(scope.tables), static_cast<int>(expansion->table));
    if (const char *refusal = postgres_fdw_refusal(scope.server))
        return {refusal};
    if (!Array_nulls)
        return {"array_nulls is off, so a NULL in an array from a shard would be misread"};
    const FromClause from = write_from_clause(shard, scope);
    if (from.refusal != nullptr)
        return {from.refusal};
    const SelectList list = write_select_list(shard, scope, request.layout);
    if (list.refusal != nullptr)
        return {list.refusal};

    const StatementWriter writer(shard, request, scope, from, list);
    const Select select = writer.write();
    List *answer = NIL;
    for (const Selected *selected : each<Selected>(list.selected))
        answer = lappend(answer, selected->value);
    List *branch_keys = NIL;
    for (int branch = 0; branch < request.layout.branch_count(); ++branch)
        branch_keys = lappend(branch_keys, estimated_keys(list, branch));
    return {.sql = select.sql,
            .parameters = scope.parameters,
            .answer = answer,
            .outputs = list.outputs,
            .conditions = from.conditions,
            .gates = from.gates,
            .lacks_init_plans = scope.missing_init_plans > 0,
            .is_paged = select.is_paged,
            .is_stream = select.is_stream,
            .branch_keys = branch_keys,
            .why_finished = list.why_finished,
            .sends_each_group_once = writer.sends_each_group_once(),
            .share = select.share,
            .most_rows = select.most_rows};
}

} // namespace partials
