#include <algorithm>
#include <limits>

#include "plan/numeric_range.hpp"

#include "pg/catalog/extension.hpp"
#include "pg/trees/expressions.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

// On either side of the point. numeric has room for 16,383 after it, and more before.
constexpr int most_digits = 8000;

// A modifier's precision and scale are each at most 1,000, and a float has fewer digits still.
constexpr int most_declared_digits = 2000;
constexpr int most_integer_digits = 19;

constexpr double unbounded = std::numeric_limits<double>::infinity();

double digits_of(const Expr *number);

double most_digits_among(const List *numbers) {
    double digits = 0;
    for (const Expr *number : each<Expr>(numbers))
        digits = std::max(digits, digits_of(number));
    return digits;
}

double digits_of_call(Oid function, const List *arguments) {
    switch (function) {
    case F_NUMERIC_INT2:
    case F_NUMERIC_INT4:
    case F_NUMERIC_INT8:
        return most_integer_digits;
    case F_NUMERIC_ADD:
    case F_NUMERIC_SUB:
    case F_NUMERIC_UMINUS:
    case F_ABS_NUMERIC:
        return most_digits_among(arguments) + 1;
    case F_NUMERIC_MUL:
        return digits_of(nth<Expr>(arguments, 0)) + digits_of(nth<Expr>(arguments, 1));
    case F_NUMERIC_FLOAT4:
    case F_NUMERIC_FLOAT8:
    case F_EXTRACT_TEXT_DATE:
    case F_EXTRACT_TEXT_TIMESTAMP:
    case F_EXTRACT_TEXT_TIMESTAMPTZ:
    case F_EXTRACT_TEXT_INTERVAL:
        return most_declared_digits;
    default:
        return unbounded;
    }
}

// A bound on the digits before the point, and on those after it.
double digits_of(const Expr *number) {
    check_stack_depth();
    Node *node = as_node(number);
    int32 modifier = exprTypmod(node);
    if (getBaseTypeAndTypmod(exprType(node), &modifier) != NUMERICOID)
        return most_integer_digits;
    if (modifier >= 0)
        return most_declared_digits;
    switch (nodeTag(node)) {
    case T_Const: {
        const Const *value = castNode(Const, node);
        return value->constisnull ? 0
                                  : static_cast<double>(strlen(DatumGetCString(
                                        DirectFunctionCall1(numeric_out, value->constvalue))));
    }
    case T_RelabelType:
        return digits_of(castNode(RelabelType, node)->arg);
    case T_FuncExpr:
        return digits_of_call(castNode(FuncExpr, node)->funcid, castNode(FuncExpr, node)->args);
    case T_OpExpr:
        return digits_of_call(get_opcode(castNode(OpExpr, node)->opno),
                              castNode(OpExpr, node)->args);
    default:
        return unbounded;
    }
}

Expr *numeric_constant(const char *text) {
    const Datum value = DirectFunctionCall3(numeric_in, CStringGetDatum(text),
                                            ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
    return as_expr(makeConst(NUMERICOID, -1, InvalidOid, -1, value, false, false));
}

// NaN and the infinities have no scale, and so count as ordinary.
Expr *is_extraordinary(Expr *number) {
    Expr *scale = call_function(F_SCALE, {number});
    Expr *limit = bigint_constant(most_digits);
    // Far lower than need be, because the shard's SQL spells out every digit.
    Expr *is_large =
        apply_operator(">", call_function(F_ABS_NUMERIC, {number}), numeric_constant("1e100"));
    return if_else(apply_operator("<=", scale, limit), is_large, is_not_null(scale));
}

} // namespace

bool has_exact_squares(const Expr *number) {
    return digits_of(number) <= most_digits;
}

Oid summary_of_sums_function() {
    return newer_extension_function("partials_summary_of_sums",
                                    {INT8OID, NUMERICOID, NUMERICOID, NUMERICARRAYOID});
}

List *sums_for_summary(const Aggref *summarize) {
    Expr *number = without_domain(argument_of(summarize, 0));
    Expr *filter = summarize->aggfilter;
    Expr *ordinary = only_where(filter, make_notclause(is_extraordinary(number)));
    Aggref *others = call_aggregate(F_ARRAY_AGG_ANYNONARRAY, {number},
                                    only_where(filter, is_extraordinary(number)));
    others->aggtype = NUMERICARRAYOID;
    return list_make4(
        call_aggregate(F_COUNT_ANY, {number}, filter),
        call_aggregate(F_SUM_NUMERIC, {number}, ordinary),
        call_aggregate(F_SUM_NUMERIC, {apply_operator("*", number, number)}, ordinary), others);
}

} // namespace partials
