// The query's first row is also the first of any smaller group that holds it. So what a shard might
// not sort as the coordinator does, it tells rows apart by, and the merge sorts:
//
//   SELECT DISTINCT ON (1, 3) k, t, mood, x FROM ... ORDER BY 1, 3, 2 DESC
#include "planner/shard_sql/first_rows.hpp"

#include "pg/trees/expressions.hpp"
#include "planner/shard_sql/branches.hpp"
#include "planner/shard_sql/expressions/portable.hpp"
#include "planner/shard_sql/ordering.hpp"
#include "planner/shard_sql/texts.hpp"

extern "C" {
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
}

namespace partials {
namespace {

class FirstRowsWriter {
public:
    FirstRowsWriter(const RemoteScope &scope, const Layout &layout, const SelectList &list)
        : scope_(scope), layout_(layout), list_(list), texts_(texts_of(list.selected)) {}

    FirstRowsSelect write(const char *from) {
        const FirstRows &first = *layout_.first_rows();
        bool follows_keys = true;
        for (const SortGroupClause *clause : each<SortGroupClause>(first.keys)) {
            add_keys(clause);
            follows_keys = follows_keys && is_sent_in_order(clause) &&
                           order_on_shard(scope_, source_of(clause)) == ShardOrder::same;
        }
        for (const SortGroupClause *clause : each<SortGroupClause>(first.order))
            if (!is_sent_in_order(clause)) {
                add_keys(clause);
                follows_keys = false;
            }
        for (const SortGroupClause *clause : each<SortGroupClause>(first.order))
            if (is_sent_in_order(clause))
                add_to_order(position_in(list_, layout_.position_of(clause)), clause);

        for (int position = 0; position < list_length(texts_); ++position)
            if (!list_member_int(keys_, position))
                nth<Selected>(list_.selected, position)->estimated = nullptr;
        return {psprintf("SELECT DISTINCT ON (%s) %s FROM %s ORDER BY %s", joined(numerals_, ", "),
                         joined(texts_, ", "), from, joined(order_, ", ")),
                follows_keys};
    }

private:
    Expr *source_of(const SortGroupClause *clause) const {
        return nth<Column>(layout_.columns(), layout_.position_of(clause))->source;
    }

    bool is_sent_in_order(const SortGroupClause *clause) const {
        const int position = position_in(list_, layout_.position_of(clause));
        return position >= 0 && direction_of(clause, source_of(clause)) != nullptr &&
               sorts_alike(scope_, source_of(clause)) &&
               sorts_alike(scope_, nth<Selected>(list_.selected, position)->value);
    }

    // Tells rows apart by every item that the clause's column is made from.
    void add_keys(const SortGroupClause *clause) {
        Node *output = nth<Node>(list_.outputs, layout_.position_of(clause));
        for (const Var *item : each<Var>(pull_var_clause(output, 0))) {
            const int position = item->varattno - 1;
            if (!add_to_order(position, clause))
                continue;
            keys_ = lappend_int(keys_, position);
            numerals_ = lappend(numerals_, psprintf("%d", position + 1));
            // Under a database's default, which its indexes are likely to have, only equal bytes
            // are equal.
            const Expr *value = nth<Selected>(list_.selected, position)->value;
            if (order_on_shard(scope_, value) == ShardOrder::same_if_defaults_agree)
                lfirst(list_nth_cell(texts_, position)) =
                    const_cast<char *>(under_default_collation(nth<char>(texts_, position)));
        }
    }

    // False if it is there already. A key keeps its direction too, for the sake of indexes.
    bool add_to_order(int position, const SortGroupClause *clause) {
        if (list_member_int(sorted_, position))
            return false;
        const char *direction = direction_of(clause, source_of(clause));
        sorted_ = lappend_int(sorted_, position);
        order_ =
            lappend(order_, psprintf("%d%s", position + 1, direction != nullptr ? direction : ""));
        return true;
    }

    const RemoteScope &scope_;
    const Layout &layout_;
    const SelectList &list_;
    List *texts_;
    List *keys_ = NIL;     // positions in the select list, from 0
    List *sorted_ = NIL;   // likewise; the keys come first
    List *numerals_ = NIL; // texts for DISTINCT ON
    List *order_ = NIL;    // texts for ORDER BY
};

} // namespace

FirstRowsSelect select_first_rows(const RemoteScope &scope, const Layout &layout,
                                  const SelectList &list, const char *from) {
    return FirstRowsWriter(scope, layout, list).write(from);
}

} // namespace partials
