#include "plan/layout.hpp"

#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/tlist.h"
#include "parser/parse_oper.h"
}

namespace partials {

Column *Layout::add(Column::Role role, Expr *source, int branch) {
    List *&alike = by_source_[source];
    for (Column *column : each<Column>(alike))
        if (role != Column::Role::key && column->role == role && column->branch == branch)
            return column;
    int position = list_length(columns_);
    while (position > 0 && nth<Column>(columns_, position - 1)->role > role)
        --position;
    // A Var of no table, as in set operations: it can be mistaken for nothing in the query.
    Expr *stand_in = column_like(source, 0, list_length(columns_) + 1);
    Column *column =
        palloc_copy(Column{.role = role, .source = source, .stand_in = stand_in, .branch = branch});
    columns_ = list_insert_nth(columns_, position, column);
    alike = lappend(alike, column);
    return column;
}

void Layout::add_key(Expr *key, Index group_ref) {
    Column *column = add(Column::Role::key, key, 0);
    column->stand_in = key;
    column->group_ref = group_ref;
}

bool Layout::has_key(const Node *expression) const {
    for (const Column *column : each<Column>(columns_)) {
        if (column->role != Column::Role::key)
            break;
        if (equal(column->source, expression))
            return true;
    }
    return false;
}

// The parser allows a column that a primary key determines. Others are left over where the server
// has taken a key apart, as when NOT (k > 5) becomes k <= 5.
void Layout::add_carried(Expr *column) {
    for (const Column *key : each<Column>(columns_))
        if (key->role == Column::Role::key &&
            any_node(as_node(key->source), [&](Node *part) { return equal(part, column); }))
            has_finer_groups_ = true;
    add_key(column, 0);
}

List *Layout::add_values(const List *values) {
    int branch = 0;
    while (branch < list_length(value_sets_) && !equal(list_nth(value_sets_, branch), values))
        ++branch;
    if (branch == list_length(value_sets_))
        value_sets_ = lappend(value_sets_, list_copy(values));
    List *stand_ins = NIL;
    for (Expr *value : each<Expr>(values))
        stand_ins = lappend(stand_ins, add(Column::Role::value, value, branch)->stand_in);
    return stand_ins;
}

Expr *Layout::add(Column::Role role, const Piece &piece) {
    Column *column = add(role, as_expr(as_aggregate(piece)), 0);
    if (column->piece == nullptr)
        column->piece = palloc_copy(piece);
    column->piece->needs.add(piece.needs);
    return column->stand_in;
}

Expr *Layout::add_weight() {
    return add(Column::Role::weight, {Statistic::count});
}

Expr *Layout::add_piece(const Piece &piece) {
    return add(Column::Role::piece, piece);
}

bool Layout::needs_sorting() const {
    for (const Column *column : each<Column>(columns()))
        if (column->piece != nullptr && column->piece->statistic == Statistic::first)
            return true;
    return first_rows_ != nullptr;
}

List *Layout::columns_in(int branch) const {
    List *chosen = NIL;
    for (Column *column : each<Column>(columns_))
        if (column->is_in(branch))
            chosen = lappend(chosen, column);
    return chosen;
}

int Layout::position_of(const SortGroupClause *clause) const {
    int position = 0;
    while (nth<Column>(columns(), position)->group_ref != clause->tleSortGroupRef)
        ++position;
    return position;
}

List *Layout::sources() const {
    List *sources = NIL;
    for (const Column *column : each<Column>(columns_))
        sources = lappend(sources, column->source);
    return sources;
}

PathTarget *stand_in_target(PlannerInfo *root, const List *columns) {
    PathTarget *target = create_empty_pathtarget();
    for (const Column *column : each<Column>(columns))
        add_column_to_pathtarget(target, column->stand_in, column->group_ref);
    set_pathtarget_cost_width(root, target);
    target->cost = {}; // the inputs have computed the keys
    return target;
}

SortGroupClause *default_grouping(const Expr *value) {
    SortGroupClause *clause = makeNode(SortGroupClause);
    get_sort_group_operators(type_of(value), false, false, false, &clause->sortop, &clause->eqop,
                             nullptr, &clause->hashable);
    return OidIsValid(clause->eqop) ? clause : nullptr;
}

} // namespace partials
