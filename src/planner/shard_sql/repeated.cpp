#include <string_view>

#include "planner/shard_sql/repeated.hpp"

#include "pg/trees/expressions.hpp"
#include "plan/numeric_range.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

Expr *repeated_sum(Oid type, Expr *value, Expr *count) {
    switch (type) {
    case INT8OID:
    case NUMERICOID:
    case FLOAT8OID:
        return apply_operator("*", cast_to(type, value), cast_to(type, count));
    case FLOAT4OID:
        return cast_to(type, repeated_sum(FLOAT8OID, value, count));
    case CASHOID:
        return apply_operator("*", value, count);
    default:
        return nullptr; // an interval is multiplied in floating point
    }
}

Expr *repeated_array(Oid type, Expr *value, Expr *count) {
    ArrayExpr *bounds = castNode(ArrayExpr, float_array({cast_to(INT4OID, count)}));
    bounds->array_typeid = INT4ARRAYOID;
    bounds->element_typeid = INT4OID;
    Expr *array = call_function(F_ARRAY_FILL_ANYELEMENT__INT4, {value, as_expr(bounds)});
    castNode(FuncExpr, array)->funcresulttype = type;
    return array;
}

Expr *repeated_call(const Aggref *call, Expr *count) {
    if (call->aggfnoid == F_COUNT_)
        return count;
    if (call->aggfnoid >= FirstGenbkiObjectId || list_length(call->args) != 1)
        return nullptr;
    const std::string_view name = get_func_name(call->aggfnoid);
    Expr *value = argument_of(call, 0);
    if (name == "count")
        return only_where(is_not_null(value), count);
    if (name == "sum")
        return repeated_sum(call->aggtype, value, count);
    if (name == "var_pop") // zero, or NaN unless the value is finite
        return cast_to(call->aggtype, apply_operator("-", value, value));
    if (name == "bit_xor") {
        Expr *is_odd =
            apply_operator("=", apply_operator("%", count, bigint_constant(2)), bigint_constant(1));
        return if_else(is_odd, value, apply_operator("#", value, value));
    }
    return ignores_repeats(call) ? typed_like(as_expr(call), value) : nullptr;
}

Expr *repeated_summary(const Aggref *summarize, Expr *count) {
    Expr *summary = call_function(summary_of_sums_function(), {});
    List *&sums = castNode(FuncExpr, summary)->args;
    for (const Aggref *sum : each<Aggref>(sums_for_summary(summarize))) {
        Expr *result = sum->aggtype == NUMERICARRAYOID
                           ? repeated_array(sum->aggtype, argument_of(sum, 0), count)
                           : repeated_call(sum, count);
        sums = lappend(sums, only_where(sum->aggfilter, result));
    }
    return only_where(is_not_null(argument_of(summarize, 0)), summary);
}

} // namespace

Expr *over_repeated_argument(const Piece &piece, Expr *count) {
    const Aggref *call = with_arguments(as_aggregate(piece), NIL);
    if (piece.can_be_sums() && OidIsValid(summary_of_sums_function()))
        return repeated_summary(call, count);
    return repeated_call(call, count);
}

} // namespace partials
