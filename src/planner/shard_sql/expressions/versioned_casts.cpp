// Casts whose results differ between versions of PostgreSQL, written as in versioned_calls.cpp.
#include "pg/behavior.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"
#include "planner/shard_sql/expressions/writer.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
}

namespace partials {
namespace {

bool is_exact_number(Oid type) {
    return is_integer_type(type) || type == NUMERICOID;
}

bool is_json_to_scalar(Oid function) {
    switch (function) {
    case F_BOOL_JSONB:
    case F_INT2_JSONB:
    case F_INT4_JSONB:
    case F_INT8_JSONB:
    case F_FLOAT4_JSONB:
    case F_FLOAT8_JSONB:
    case F_NUMERIC_JSONB:
        return true;
    default:
        return false;
    }
}

// Text that every version reads as this one reads `text`, or else rejects.
Sql plainly_spelled(Sql text) {
    const char *pattern = behavior::reads_digit_groups
                              ? "([0-9])_(?=[0-9])|([eE][[:space:]])(?=.*[0-9])"
                              : "[0-9][_bBoOxX]";
    const char *replacement = behavior::reads_digit_groups ? R"(\1\2\2)" : R"(\&?)";
    // The test spares ordinary numbers the regular expression.
    return sql("(CASE WHEN ltrim(%s, '-.0123456789') = '' COLLATE \"C\" THEN %s "
               "ELSE regexp_replace(%s, '%s' COLLATE \"C\", %s, 'g') END)",
               text, text, text, pattern, quote_literal_cstr(replacement));
}

} // namespace

bool has_unusual_scale(Oid type, int32 modifier) {
    if ((type != NUMERICOID && type != NUMERICARRAYOID) || modifier < VARHDRSZ)
        return false;
    const auto [precision, scale] = NumericModifier(modifier);
    return scale < 0 || scale > precision;
}

bool casts_alike_in_every_version(Expr *cast) {
    return !any_node(as_node(cast), [](Node *node) {
        if (IsA(node, CoerceViaIO))
            return is_exact_number(exprType(node)) || exprType(node) == OIDOID;
        return IsA(node, FuncExpr) && is_json_to_scalar(castNode(FuncExpr, node)->funcid);
    });
}

// Version 14 lacks such modifiers. Usual ones can round alike, and overflow on the same values.
Sql RemoteWriter::with_unusual_scale(Sql number, int32 modifier) {
    const auto [precision, scale] = NumericModifier(modifier);
    if (scale > precision) {
        const char *fraction = psprintf("numeric(%d,%d)", scale, scale);
        const char *zeros = psprintf("%d", scale - precision);
        return sql("((%s::%s * 1e%s)::%s * 1e-%s)::%s", number, fraction, zeros, fraction, zeros,
                   fraction);
    }
    if (precision - scale > NUMERIC_MAX_PRECISION)
        return refuse("shards before PostgreSQL 15 have no type like numeric(%d,%d)", precision,
                      scale);
    return sql("round(%s::numeric, %s)::numeric(%s)", number, psprintf("%d", scale),
               psprintf("%d", precision - scale));
}

Sql RemoteWriter::parsed(Sql value, Oid type) {
    if (as_stock_)
        return cast(value, type);
    if (type == OIDOID)
        return refuse("versions of PostgreSQL differ in how they read an oid from text");
    return cast(is_exact_number(type) ? reusing(cast(value, TEXTOID), plainly_spelled) : value,
                type);
}

std::optional<Sql> RemoteWriter::json_cast(const FuncExpr *call) {
    if (as_stock_ || !is_json_to_scalar(call->funcid))
        return std::nullopt;
    const Oid type = call->funcresulttype;
    const auto unless_null = [&](Sql json) { return cast(sql("NULLIF(%s, 'null')", json), type); };
    const Sql operand = write(nth<Expr>(call->args, 0));
    if (behavior::casts_json_null)
        return unless_null(operand);
    // The text "null" is no number, so it raises an error.
    return reusing(operand, [&](Sql json) {
        return sql("COALESCE(%s, %s)", unless_null(json), cast(cast(json, TEXTOID), type));
    });
}

} // namespace partials
