#include "planner/shard_sql/select_list.hpp"

#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"
#include "planner/colocation/joins.hpp"
#include "planner/shard_sql/expressions/portable.hpp"
#include "planner/shard_sql/finished_pieces.hpp"
#include "planner/shard_sql/finished_values.hpp"
#include "planner/shard_sql/selector.hpp"

extern "C" {
#include "access/htup_details.h"
#include "optimizer/optimizer.h"
}

namespace partials {
namespace {

Expr *finished_group(Selector &selector, const Layout &layout, const Column *column, Expr *own) {
    Expr *value = contain_var_clause(as_node(own)) ? finished_value(selector, own) : nullptr;
    if (value == nullptr || column->role == Column::Role::key || layout.branch_count() == 1)
        return value;
    // In another branch's rows the operands are NULL, but the result might not be.
    return only_where(selector.key(boolean_constant(true)), value);
}

// Selects what a column of the layout needs, and returns how to make the column from that.
Expr *output(const Input *shard, RemoteScope &scope, const Layout &layout, const Column *column,
             SelectList &list) {
    const auto translated = [&](Expr *expression) { return translate_for_scan(shard, expression); };
    Expr *own = translated(column->source);
    if (reads_hidden_table(scope.root, shard->rel, as_node(own))) {
        list.refusal = "it reads the missing side of an anti join";
        return nullptr;
    }
    Selector selector(scope, list, column);
    const Piece piece = column->groups() ? Piece{} : column->piece->rewritten(translated);
    if (Expr *whole = column->groups() ? selector.key(own) : selector.piece(piece))
        return whole;

    const char *reason = scope.refusal;
    selector.start_finishing();
    Expr *finished = column->groups() ? finished_group(selector, layout, column, own)
                     : !needs_row_for_no_rows(layout) ? finished_piece(selector, piece)
                                                      : nullptr;
    if (finished == nullptr)
        list.refusal = reason;
    return finished;
}

} // namespace

SelectList write_select_list(const Input *shard, RemoteScope &scope, const Layout &layout) {
    SelectList list{};
    for (const Column *column : each<Column>(layout.columns())) {
        list.outputs = lappend(list.outputs, output(shard, scope, layout, column, list));
        if (list_length(list.selected) > MaxTupleAttributeNumber)
            list.refusal = "the partial results need more columns than a row can have";
        if (list.refusal != nullptr)
            break;
    }
    return list;
}

int position_in(const SelectList &list, int column) {
    const Node *output = without_relabeling(nth<Node>(list.outputs, column));
    return IsA(output, Var) ? reinterpret_cast<const Var *>(output)->varattno - 1 : -1;
}

List *estimated_keys(const SelectList &list, int branch) {
    List *keys = NIL;
    for (const Selected *selected : each<Selected>(list.selected))
        if (selected->estimated != nullptr && selected->column->is_in(branch))
            keys = lappend(keys, selected->estimated);
    return keys;
}

} // namespace partials
