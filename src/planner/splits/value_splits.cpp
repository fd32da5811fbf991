#include "planner/splits/value_splits.hpp"

#include "pg/catalog/extension.hpp"
#include "pg/trees/expressions.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

bool is_cast_to_float(const Expr *value) {
    if (!IsA(value, FuncExpr))
        return false;
    const auto *call = reinterpret_cast<const FuncExpr *>(value);
    if (call->funcformat != COERCE_IMPLICIT_CAST || call->funcresulttype != FLOAT8OID)
        return false;
    const Oid from = type_of(nth<Expr>(call->args, 0));
    return from == NUMERICOID || from == INT2OID || from == INT4OID || from == INT8OID ||
           from == FLOAT4OID;
}

// Calls `visit` on the place of each part of a value that has to travel. A cast to float is cheaper
// once per distinct value than once per row, and an anonymous row has no text form to travel in.
template <typename Visit>
void visit_travelling_parts(Expr **value, Visit &visit) {
    List *parts = NIL;
    if (IsA(*value, RowExpr))
        parts = castNode(RowExpr, *value)->args;
    else if (is_cast_to_float(*value))
        parts = castNode(FuncExpr, *value)->args;
    else
        visit(value);
    for (int index = 0; index < list_length(parts); ++index)
        visit_travelling_parts(reinterpret_cast<Expr **>(&lfirst(list_nth_cell(parts, index))),
                               visit);
}

// A constant after the first argument, such as a delimiter, stays where it is.
template <typename Visit>
void visit_travelling_parts(Aggref *call, Visit visit) {
    for (TargetEntry *argument : each<TargetEntry>(call->args))
        if (argument->resno == 1 || !IsA(argument->expr, Const))
            visit_travelling_parts(&argument->expr, visit);
}

// Inputs group by the default equality, which must be the one that the aggregate uses.
bool uses_default_equality(const Aggref *call) {
    for (const SortGroupClause *clause :
         each<SortGroupClause>(list_concat_copy(call->aggdistinct, call->aggorder)))
        for (const TargetEntry *argument : each<TargetEntry>(call->args)) {
            if (argument->ressortgroupref != clause->tleSortGroupRef)
                continue;
            const SortGroupClause *grouping = default_grouping(argument->expr);
            if (grouping == nullptr || grouping->eqop != clause->eqop)
                return false;
        }
    return true;
}

// A copy of the aggregate that reads value columns. With `marked` it skips, by a FILTER, the rows
// that are not its own; otherwise it sees NULL in them.
Aggref *over_values(Split &split, bool marked) {
    if (!uses_default_equality(split.call)) {
        split.refuse("sorts by an operator that is not its type's own");
        return nullptr;
    }
    Expr *filter = split.call->aggfilter;
    Aggref *merge = with_arguments(split.call, NIL);
    List *values = NIL;
    // Rows of other branches hold NULL, which a domain may forbid.
    visit_travelling_parts(merge, [&](Expr **part) {
        values = lappend(values, only_where(filter, without_domain(*part)));
    });
    if (marked)
        values = lappend(values, filter != nullptr ? filter : boolean_constant(true));

    const List *columns = split.layout.add_values(values);
    int next = 0;
    visit_travelling_parts(
        merge, [&](Expr **part) { *part = typed_like(*part, nth<Expr>(columns, next++)); });
    if (marked)
        merge->aggfilter = nth<Expr>(columns, next);
    return merge;
}

// A row of NULLs is not NULL.
bool takes_rows(const Aggref *call) {
    for (const TargetEntry *argument : each<TargetEntry>(call->args))
        if (IsA(argument->expr, RowExpr))
            return true;
    return false;
}

// The weighted aggregate takes what the built-in takes, and then the weight.
Oid weighted_form(Oid built_in_aggregate, const char *name) {
    Oid *types = nullptr;
    int count = 0;
    get_func_signature(built_in_aggregate, &types, &count);
    return count == 1 ? extension_function(name, {types[0], INT8OID})
                      : extension_function(name, {types[0], types[1], INT8OID});
}

Expr *with_faster_cast(Expr *value) {
    if (!IsA(value, FuncExpr) || castNode(FuncExpr, value)->funcid != F_FLOAT8_NUMERIC)
        return value;
    return call_function(extension_function("partials_float8", {NUMERICOID}),
                         {nth<Expr>(castNode(FuncExpr, value)->args, 0)});
}

} // namespace

Expr *over_distinct_values(Split &split, bool ignores_nulls) {
    return as_expr(over_values(split, !ignores_nulls || takes_rows(split.call)));
}

Expr *over_weighted_values(Split &split, const char *weighted_aggregate) {
    Aggref *merge = over_values(split, takes_rows(split.call));
    if (merge == nullptr)
        return nullptr;
    auto *value = nth<TargetEntry>(merge->args, 0);
    value->expr = with_faster_cast(value->expr);
    TargetEntry *weight = makeTargetEntry(split.layout.add_weight(), 2, nullptr, false);
    SortGroupClause *order = default_grouping(weight->expr);
    weight->ressortgroupref = value->ressortgroupref + 1;
    order->tleSortGroupRef = weight->ressortgroupref;
    merge->aggfnoid = weighted_form(merge->aggfnoid, weighted_aggregate);
    merge->args = lappend(merge->args, weight);
    merge->aggargtypes = lappend_oid(merge->aggargtypes, INT8OID);
    merge->aggorder = lappend(merge->aggorder, order);
    return as_expr(merge);
}

} // namespace partials
