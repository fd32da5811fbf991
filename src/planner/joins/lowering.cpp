// A joined partial row stands for some rows of the fact, each joined to the same rows of the
// dimensions. Whatever reads only the fact is left to the inputs. Anything else is finished above
// the joins, as for a shard that cannot compute it: the fact groups by its operands, and a piece is
// that of so many equal rows. A partial row that matches twice counts twice, as its rows would.
//
// Inputs may see rows that a join removes. They are then asked for nothing that could fail on one.
//
// A row that an outer join adds stands for one row, with NULL for the fact's columns.
#include <utility>

#include "planner/joins/lowering.hpp"

#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"
#include "planner/joins/expansions.hpp"
#include "planner/shard_sql/expressions/portable.hpp"
#include "planner/shard_sql/finished_pieces.hpp"
#include "planner/shard_sql/repeated.hpp"

extern "C" {
#include "access/htup_details.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
}

namespace partials {
namespace {

// The piece, with its FILTER, of one row.
Expr *of_one_row(const Piece &piece) {
    Expr *result = over_repeated_argument(piece, bigint_constant(1));
    return result != nullptr ? only_where(piece.filter, result) : nullptr;
}

// Older minor releases take `NULL <> ALL ('{}')` and the constructors of JSON for strict.
bool is_strict(const Expr *expression) {
    const auto is_unknown = [](Node *node) {
        return !is_join_column(node) && !IsA(node, Const) && !IsA(node, Param) &&
               !IsA(node, List) && !IsA(node, FuncExpr) && !IsA(node, OpExpr) &&
               !IsA(node, RelabelType) && !IsA(node, CoerceViaIO) && !IsA(node, FieldSelect);
    };
    Node *node = as_node(expression);
    return !contain_nonstrict_functions(node) && !any_node(node, is_unknown);
}

// For an expression by whose columns the fact cannot group.
const char *why_not_grouped(const Star &star, const Expr *expression) {
    const char *reason = "its join needs the result of a subquery for each row";
    for (Expr *column : each<Expr>(star.columns_in(expression))) {
        if (star.step_of(as_node(column)) >= 0)
            continue;
        if (IsA(column, Var) && castNode(Var, column)->varattno == 0)
            return "its join needs a whole row; name its columns";
        if (default_grouping(column) == nullptr)
            reason = psprintf("its join needs a value of type %s, which has no equality to group "
                              "by; give the column a type that has",
                              format_type_be(type_of(column)));
    }
    return reason;
}

} // namespace

Lowering Lowering::of(const Star &star, const Routes *routes, const Layout &wanted) {
    const Lowering lowering(star, routes, wanted, false);
    return lowering.lacks_formula_ ? Lowering(star, routes, wanted, true) : lowering;
}

Lowering::Lowering(const Star &star, const Routes *routes, const Layout &wanted, bool repeats_rows)
    : star_(star), routes_(routes), rows_(star, routes), repeats_rows_(repeats_rows),
      has_branches_(wanted.has_values() && !repeats_rows) {
    removing_steps_ = (star.first_tests != NIL ? 1 : 0) + (star.last_tests != NIL ? 1 : 0);
    bool is_joined_above = removes_above();
    for (const JoinRoute *route : each<JoinRoute>(routes)) {
        removing_steps_ += route->removes_above() ? 1 : 0;
        may_lack_fact_ = may_lack_fact_ || route->step->adds_rows_without_fact();
        hides_fact_ = hides_fact_ || route->step->hides_fact();
        is_joined_above = is_joined_above || !route->is_mirrored();
    }
    lower_clauses();
    if (repeats_rows)
        lower_for_repeating(wanted);
    else
        lower_columns(wanted);
    read_above_ = list_concat(read_above_, star.columns_in(outputs_));
    for (const JoinRoute *route : each<JoinRoute>(routes))
        if (route->is_mirrored() && route->mirror != nullptr && route->mirror->label != nullptr)
            rows_.label(route->mirror);
    // With no key, an input that has no rows would send one all the same.
    if (!rows_.has_groups() && (is_joined_above || nth<Column>(wanted.columns(), 0)->groups()))
        rows_.key(boolean_constant(true));
    if (list_length(rows_.layout().columns()) > MaxTupleAttributeNumber)
        refusal_ = "the partial results need more columns than a row can have";
    for (const Step *step : each<Step>(star.expansions))
        if (removes_above() && expansion_may_fail(star.root, *step))
            refusal_ = "a set-returning function may fail on a row that a join removes";
}

RestrictInfo *Lowering::clause_for(RestrictInfo *clause) const {
    for (int index = 0; index < list_length(written_); ++index)
        if (list_nth(written_, index) == clause)
            return nth<RestrictInfo>(rewritten_, index);
    return clause;
}

const LoweredSet *Lowering::set_of(const Step *step) const {
    for (const LoweredSet *set : each<LoweredSet>(sets_))
        if (set->step == step)
            return set;
    return nullptr;
}

void Lowering::keep_columns(const List *columns) {
    read_above_ = list_concat(read_above_, columns);
    for (Expr *column : each<Expr>(columns)) {
        if (star_.step_of(as_node(column)) >= 0)
            continue;
        kept_ = lappend(kept_, column);
        if (rows_.operand(column, Sender::Frequency::common) == nullptr)
            refuse(column);
    }
}

// The server hashes or sorts by each side of the clause, so it finds a side that the fact computes.
void Lowering::keep_clause(const RestrictInfo *clause, bool may_send_sides, bool is_alone) {
    for (Expr *written : each<Expr>(castNode(OpExpr, clause->clause)->args)) {
        Expr *side = without_relabeling(written);
        // Above an outer join, the side must be NULL where its columns are.
        const bool can_be_key =
            is_join_column(side) ||
            (may_send_sides && (is_alone || is_safe_for_all_rows(side, maybe_unreached)) &&
             (!may_lack_fact_ || is_strict(side)));
        if (!can_be_key || !equal(side, star_.opened(side)) ||
            rows_.side_of(clause, side) == nullptr)
            keep_columns(star_.columns_in(side));
        else if (is_join_column(side))
            kept_ = lappend(kept_, side);
    }
}

// False unless the step is to a function of the fact's columns that can run on partial rows.
bool Lowering::lower_set(const Step *step, bool is_alone) {
    const FuncExpr *set = lone_set_of(star_.root, *step);
    if (set == nullptr || over_fact(star_.root, star_.core, as_expr(set)) == nullptr)
        return false;
    FuncExpr *call = palloc_copy(*set);
    call->args = NIL;
    for (Expr *argument : each<Expr>(set->args))
        call->args = lappend(call->args, value(argument, is_alone));
    read_above_ = list_concat(read_above_, star_.columns_in(call));
    sets_ = lappend(sets_, palloc_copy(LoweredSet{step, as_expr(call),
                                                  test(conditions_of_set(star_.root, *step))}));
    return true;
}

// Those that stay as written come first, since they choose the names of their keys.
void Lowering::lower_clauses() {
    bool has_fact = true;
    const List *joined_columns = star_.core->reltarget->exprs;
    for (const JoinRoute *route : each<JoinRoute>(routes_)) {
        const Step *step = route->step;
        const bool is_alone = removing_steps_ == (route->removes_above() ? 1 : 0);
        const List *columns = std::exchange(joined_columns, step->joined->reltarget->exprs);
        if (!may_lack_fact_ && !hides_fact_ && lower_set(step, is_alone))
            continue;
        for (RestrictInfo *clause : each<RestrictInfo>(route->clauses_above())) {
            if (!route->is_mirrored() && pairs_rows(clause) && !step->tests_result(clause))
                keep_clause(clause, has_fact, is_alone);
            else if (contain_var_clause(as_node(clause->clause))) // a merge join may need it bare
                written_ = lappend(written_, clause);
        }
        if (!bms_is_empty(step->dimension->lateral_relids))
            for (Node *column : each<Node>(columns))
                if (is_needed_by(star_.root, column, step->dimension))
                    keep_columns(star_.columns_in(column));
        has_fact = has_fact && !step->adds_rows_without_fact();
    }
    for (const RestrictInfo *clause : each<RestrictInfo>(written_)) {
        RestrictInfo *copy = palloc_copy(*clause);
        copy->clause = test(list_make1(clause->clause));
        rewritten_ = lappend(rewritten_, copy);
    }
    first_test_ = test(star_.first_tests);
    last_test_ = test(star_.last_tests);
}

// Each condition is tested only where those before it hold.
Expr *Lowering::test(const List *conditions) {
    Expr *all = nullptr;
    for (Expr *condition : each<Expr>(conditions))
        all = only_where(all, value(star_.opened(condition), false));
    read_above_ = list_concat(read_above_, star_.columns_in(all));
    return all;
}

void Lowering::lower_columns(const Layout &wanted) {
    const List *columns = wanted.columns();
    List *sets = NIL; // what is left of each branch's values
    for (int branch = 0; wanted.has_values() && branch < wanted.branch_count(); ++branch) {
        List *set = NIL;
        for (const Column *column : each<Column>(columns))
            if (column->role == Column::Role::value && column->branch == branch)
                set = lappend(set, own(column->source));
        sets = lappend(sets, values(set));
    }
    for (const Column *column : each<Column>(columns)) {
        Expr *output = nullptr;
        if (column->role == Column::Role::key) {
            output = key(own(column->source));
        } else if (column->role == Column::Role::value) {
            List *set = nth<List>(sets, column->branch);
            output = nth<Expr>(set, 0);
            lfirst(list_nth_cell(sets, column->branch)) = list_copy_tail(set, 1);
        } else if (column->role == Column::Role::weight) {
            output = weight();
        } else {
            output = piece(own(*column->piece));
        }
        outputs_ = lappend(outputs_, output);
    }
}

void Lowering::lower_for_repeating(const Layout &wanted) {
    for (const Column *column : each<Column>(wanted.columns())) {
        if (column->groups()) {
            outputs_ = lappend(outputs_, key(own(column->source)));
            continue;
        }
        const Aggref *call = castNode(Aggref, column->source);
        const auto part = [&](const Expr *wanted_part, bool is_reached) {
            return hides_fact_ ? without_fact(own(wanted_part))
                               : value(own(wanted_part), is_reached && !removes_above());
        };
        Expr *filter = nullptr;
        if (call->aggfilter != nullptr) {
            filter = part(call->aggfilter, true);
            outputs_ = lappend(outputs_, filter);
        }
        if (counts_facts(own(*column->piece))) {
            outputs_ = lappend(outputs_, row_count());
            continue;
        }
        for (const TargetEntry *argument : each<TargetEntry>(call->args))
            outputs_ =
                lappend(outputs_, only_where(filter, part(argument->expr, filter == nullptr)));
    }
    outputs_ = lappend(outputs_, weight());
}

// An expression of the aggregate's query, over the fact and the dimensions.
Expr *Lowering::own(const Expr *wanted) const {
    return star_.opened(translate_for_join(star_.fact->join, wanted));
}

Piece Lowering::own(const Piece &wanted) const {
    return wanted.rewritten([&](const Expr *part) { return own(part); });
}

// The rows of the join that a joined partial row stands for.
Expr *Lowering::weight() {
    if (hides_fact_)
        return bigint_constant(1);
    Expr *count = row_count();
    return may_lack_fact_ ? if_else(is_not_null(count), count, bigint_constant(1)) : count;
}

bool Lowering::can_send(const Expr *expression) const {
    return rows_.can_compute(expression) &&
           (!removes_above() || is_safe_for_all_rows(expression, maybe_unreached));
}

Expr *Lowering::value(Expr *expression, bool is_reached) {
    Expr *lowered = rows_.carrying_if_needed(expression, [&] {
        return finished_value(rows_, expression, {.is_always_reached = is_reached});
    });
    if (lowered == nullptr)
        return refuse(expression);
    return or_without_fact(expression, lowered);
}

Expr *Lowering::key(Expr *key) {
    if (hides_fact_)
        return without_fact(key);
    Expr *sent = contain_var_clause(as_node(key)) && can_send(key) ? rows_.key(key) : nullptr;
    return sent != nullptr ? or_without_fact(key, sent) : value(key, !removes_above());
}

// Values that are finished above the joins go in the rows that have the pieces.
List *Lowering::values(const List *values) {
    if (hides_fact_)
        return castNode(List, without_fact(as_expr(values)));
    bool are_sent = true;
    for (const Expr *value : each<Expr>(values))
        are_sent = are_sent && can_send(value);
    const List *sent = are_sent ? rows_.values(values) : NIL;
    List *lowered = NIL;
    for (Expr *wanted : each<Expr>(values)) {
        if (are_sent) {
            lowered =
                lappend(lowered, or_without_fact(wanted, nth<Expr>(sent, list_length(lowered))));
            continue;
        }
        Expr *has_pieces = is_not_null(rows_.piece({Statistic::count}));
        if (may_lack_fact_)
            has_pieces = if_else(is_not_null(row_count()), has_pieces, boolean_constant(true));
        lowered = lappend(lowered, only_where(has_pieces, value(wanted, !removes_above())));
    }
    return lowered;
}

// As count(t.*) does. It is never NULL where there is a row of the fact.
bool Lowering::counts_facts(const Piece &piece) const {
    if (hides_fact_ || piece.statistic != Statistic::count || piece.argument == nullptr ||
        !is_join_column(piece.argument) || !IS_SIMPLE_REL(star_.fact->rel))
        return false;
    const Expr *row = over_fact(star_.root, star_.fact->rel, piece.argument);
    return row != nullptr &&
           (IsA(row, RowExpr) || (IsA(row, Var) && castNode(Var, row)->varattno == 0));
}

Expr *Lowering::piece(const Piece &wanted) {
    const bool is_fact_counted = counts_facts(wanted);
    const Piece piece = is_fact_counted ? Piece{Statistic::count, nullptr, wanted.filter} : wanted;
    Aggref *call = as_aggregate(piece);
    const auto alone = [&] {
        return of_one_row(piece.rewritten([&](const Expr *part) { return without_fact(part); }));
    };
    Expr *lowered = nullptr;
    if (hides_fact_)
        lowered = alone();
    else if (piece.statistic == Statistic::first) // which a shard could not finish, if it carried
        lowered = weighted(piece);
    else
        lowered = rows_.carrying_if_needed(call, [&] { return weighted(piece); });
    const bool skips_nulls = piece.statistic != Statistic::first && call->args != NIL &&
                             (piece.is_state || is_built_in(call->aggfnoid));
    if (lowered != nullptr && may_lack_fact_ && !hides_fact_ && !is_fact_counted &&
        !(skips_nulls && is_null_without_fact(argument_of(call, 0)))) {
        Expr *lone = alone();
        lowered = lone != nullptr ? if_else(is_not_null(row_count()), lowered, lone) : nullptr;
    }
    lacks_formula_ = lacks_formula_ || lowered == nullptr;
    return lowered != nullptr ? lowered : null_like(as_expr(call));
}

Expr *Lowering::weighted(const Piece &piece) {
    if (!removes_above() || is_safe_for_all_rows(piece))
        if (Expr *sent = rows_.piece(piece))
            return sent;
    return piece.statistic != Statistic::first
               ? finished_piece(rows_, piece, {.is_always_reached = !removes_above()})
               : nullptr;
}

// A mirrored dimension was joined before, so a row that lacks the fact lacks that too.
Expr *Lowering::without_fact(const Expr *expression) const {
    return as_expr(replace_nodes(as_node(expression), [&](Node *node) -> Node * {
        if (!is_join_column(node))
            return nullptr;
        const int step = star_.step_of(node);
        return step < 0 || nth<JoinRoute>(routes_, step)->is_mirrored()
                   ? as_node(null_like(as_expr(node)))
                   : node;
    }));
}

bool Lowering::is_null_without_fact(const Expr *expression) const {
    if (is_join_column(expression))
        return star_.step_of(as_node(expression)) < 0;
    for (const Node *column : each<Node>(star_.columns_in(expression)))
        if (star_.step_of(column) < 0)
            return is_strict(expression);
    return false;
}

Expr *Lowering::or_without_fact(const Expr *expression, Expr *lowered) {
    if (!may_lack_fact_ || is_null_without_fact(expression) ||
        (equal(expression, lowered) && contain_var_clause(as_node(lowered))))
        return lowered;
    return if_else(is_not_null(row_count()), lowered, without_fact(expression));
}

// It is NULL only in a row that lacks the fact.
Expr *Lowering::row_count() {
    return has_branches_ ? rows_.weight() : rows_.piece({Statistic::count});
}

Expr *Lowering::refuse(const Expr *expression) {
    if (refusal_ == nullptr)
        refusal_ = why_not_grouped(star_, expression);
    return null_like(expression);
}

} // namespace partials
