#include <algorithm>
#include <utility>

#include "planner/joins/partial_rows.hpp"

#include "exec/fused/groups/canonical.hpp"
#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/planning.hpp"
#include "pg/trees/walk.hpp"
#include "planner/costs/estimate.hpp"

extern "C" {
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

// Grouping by more values than this costs more than to send the dimension's.
constexpr double few_operands = 50;

// More groups than this leave the processor's cache.
constexpr double few_labels = 10000;

// True for a part of `CASE x WHEN ...` that reads x.
bool reads_case_operand(Node *node) {
    check_stack_depth();
    if (IsA(node, CaseExpr) && castNode(CaseExpr, node)->arg != nullptr) {
        const CaseExpr *choice = castNode(CaseExpr, node);
        return reads_case_operand(as_node(choice->arg));
    }
    if (IsA(node, ArrayCoerceExpr))
        return reads_case_operand(as_node(castNode(ArrayCoerceExpr, node)->arg));
    return IsA(node, CaseTestExpr) || any_child(node, reads_case_operand);
}

// What tells apart values that are equal but not the same, as 1.0 and 1.00; null if there are none.
Expr *difference_in(Expr *value) {
    int32 modifier = exprTypmod(as_node(value));
    const Oid type = getBaseTypeAndTypmod(type_of(value), &modifier);
    const Oid collation = exprCollation(as_node(value));
    const bool is_deterministic =
        !OidIsValid(collation) || get_collation_isdeterministic(collation);
    const Oid cast = function_call(value).function;
    if (fused::can_be_canonical(value) || cast == F_NUMERIC_INT2 || cast == F_NUMERIC_INT4 ||
        cast == F_NUMERIC_INT8 ||
        (modifier >= 0 && is_deterministic && (type == NUMERICOID || type == BPCHAROID)))
        return nullptr;
    if (type == NUMERICOID)
        return call_function(F_SCALE, {without_domain(value)});
    if (type == TEXTOID || type == VARCHAROID)
        return as_expr(makeRelabelType(value, TEXTOID, -1, C_COLLATION_OID, COERCE_IMPLICIT_CAST));
    return through_text(value, TEXTOID, C_COLLATION_OID);
}

// True if the clause's operator cannot tell apart what the value's own equality does not.
bool compares_as_grouped(const RestrictInfo *clause, const Expr *value) {
    const OpExpr *test = castNode(OpExpr, clause->clause);
    const Oid collation = exprCollation(as_node(value));
    return equality_ops_are_compatible(test->opno, default_grouping(value)->eqop) &&
           (!OidIsValid(collation) || collation == test->inputcollid ||
            get_collation_isdeterministic(collation));
}

} // namespace

Expr *PartialRows::key(Expr *value) {
    return key(value, true);
}

Expr *PartialRows::operand(Expr *value, Frequency frequency) {
    if (!reads_fact(value))
        return value;
    Expr *name = key(value, frequency == Frequency::common);
    if (name != nullptr && trial_ == nullptr)
        operands_ = lappend(operands_, told_apart(value));
    return name;
}

Expr *PartialRows::side_of(const RestrictInfo *clause, Expr *value) {
    if (!can_compute(value) || default_grouping(value) == nullptr)
        return nullptr;
    Expr *name = is_join_column(value) ? key(value) : add_key(source_of(value), value, true);
    if (!bms_equal(std::exchange(last_joined_, clause->clause_relids), clause->clause_relids))
        sides_ = lappend(sides_, NIL);
    llast(sides_) = list_concat(static_cast<List *>(llast(sides_)),
                                compares_as_grouped(clause, value) ? list_make1(source_of(value))
                                                                   : told_apart(value));
    return name;
}

Expr *PartialRows::piece(const Piece &piece) {
    Aggref *call = as_aggregate(piece);
    if (!can_compute(call))
        return nullptr;
    if (trial_ != nullptr)
        return null_like(as_expr(call));
    return layout_.add_piece(piece.rewritten([&](const Expr *part) { return source_of(part); }));
}

List *PartialRows::values(const List *values) {
    return layout_.add_values(castNode(List, source_of(as_expr(values))));
}

List *PartialRows::values_in(int branch) const {
    List *values = NIL;
    for (const Column *column : each<Column>(layout_.columns_in(branch)))
        if (column->role == Column::Role::value)
            values = lappend(values, column->source);
    return values;
}

bool PartialRows::can_compute(const void *expression) const {
    Node *node = as_node(expression);
    for (const Node *column : each<Node>(star_.columns_in(expression))) {
        if (IsA(column, Var) && reinterpret_cast<const Var *>(column)->varattno == 0)
            return false;
        if (star_.step_of(column) >= 0 && !(carries_ && can_be_carried(column)))
            return false;
    }
    return !contain_subplans(node) && !reads_case_operand(node) && !any_node(node, [&](Node *part) {
        return IsA(part, Param) && castNode(Param, part)->paramkind == PARAM_EXEC &&
               list_member_int(subquery_results_, castNode(Param, part)->paramid);
    });
}

PathTarget *PartialRows::target() const {
    PathTarget *target = stand_in_target(star_.root, layout_.columns());
    for (int index = 0; index < list_length(keys_); ++index)
        lfirst(list_nth_cell(target->exprs, index)) = nth<Key>(keys_, index)->name;
    return target;
}

// With no name, the key gets a stand-in.
Expr *PartialRows::add_key(Expr *source, Expr *name, bool is_estimated) {
    for (const Key *key : each<Key>(keys_))
        if (name == nullptr ? equal(key->source, source) && is_stand_in(key->name)
                            : equal(key->name, name) || is_same_column(key->name, name))
            return name != nullptr ? name : key->name;
    layout_.add_key(source, 0);
    if (name == nullptr)
        name = column_like(source, 0, list_length(layout_.columns()));
    Expr *below = name;
    if (is_join_column(name))
        below = as_expr(below_outer_joins(star_.root, as_node(name), star_.core->relids));
    keys_ = lappend(keys_, palloc_copy(Key{source, below}));
    if (is_estimated)
        estimated_ = lappend(estimated_, source);
    return name;
}

Expr *PartialRows::key(Expr *value, bool is_estimated) {
    if (!can_compute(value) || default_grouping(value) == nullptr)
        return nullptr;
    if (trial_ == nullptr)
        return add_key(source_of(value), is_join_column(value) ? value : nullptr, is_estimated);
    if (is_estimated)
        *trial_ = lappend(*trial_, over_fact(star_.root, star_.core, value));
    return value;
}

// The keys that keep its values apart in every respect, of which the value is one already.
List *PartialRows::told_apart(Expr *value) {
    Expr *source = source_of(value);
    Expr *difference = difference_in(source);
    if (difference == nullptr)
        return list_make1(source);
    add_key(difference, nullptr, false);
    return list_make2(source, difference);
}

// Until the mirrors are planned, a carried column stands for its lookup.
Expr *PartialRows::source_of(const Expr *value) {
    return as_expr(replace_nodes(as_node(value), [&](Node *node) -> Node * {
        if (!is_join_column(node))
            return nullptr;
        const int step = star_.step_of(node);
        if (step < 0)
            return as_node(over_fact(star_.root, star_.core, as_expr(node)));
        carried_ = lappend(carried_, node);
        const Mirror *mirror = nth<JoinRoute>(routes_, step)->mirror;
        for (int index = 0; mirror != nullptr && index < list_length(mirror->carried); ++index)
            if (is_same_column(nth<Node>(mirror->spec.carried, index), node))
                return nth<Node>(mirror->carried, index);
        return node;
    }));
}

bool PartialRows::reads_fact(const void *expression) const {
    for (const Node *column : each<Node>(star_.columns_in(expression)))
        if (star_.step_of(column) < 0)
            return true;
    return false;
}

bool PartialRows::can_be_carried(const Node *column) const {
    const int step = star_.step_of(column);
    return step >= 0 && nth<JoinRoute>(routes_, step)->is_mirrored() &&
           nth<JoinRoute>(routes_, step)->can_carry;
}

bool PartialRows::could_carry(const void *expression) const {
    for (const Node *column : each<Node>(star_.columns_in(expression)))
        if (can_be_carried(column))
            return true;
    return false;
}

bool PartialRows::are_many(const List *operands) const {
    const List *added = list_difference(operands, estimated_);
    return added != NIL &&
           estimate_groups(star_.root, added, std::max(star_.core->rows, 1e6)) > few_operands;
}

// A fused scan reads a carried value far faster than a shard does.
bool PartialRows::would_make_many_labels(const void *expression) const {
    for (Node *column : each<Node>(star_.columns_in(expression))) {
        if (!can_be_carried(column))
            continue;
        const MirrorSpec &spec = nth<JoinRoute>(routes_, star_.step_of(column))->spec;
        if (!spec.travels &&
            estimate_groups(star_.root, list_make1(column), spec.dimension->rows) > few_labels)
            return true;
    }
    return false;
}

void PartialRows::note_subqueries(const void *expression) {
    any_node(as_node(expression), [&](Node *node) {
        if (IsA(node, SubPlan))
            subquery_results_ = list_concat(subquery_results_, castNode(SubPlan, node)->paramIds);
        return false;
    });
}

} // namespace partials
