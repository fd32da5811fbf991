// Calls whose results differ between versions of PostgreSQL.
//
// A shard's version is not known while planning. So each is written in terms of calls on which all
// versions agree, to give this server's result. Where no such terms exist, the shard is made to
// raise an error on the value in question: it must never answer differently.
#include <algorithm>
#include <array>
#include <cmath>

#include "pg/behavior.hpp"
#include "pg/catalog/locale.hpp"
#include "pg/trees/expressions.hpp"
#include "planner/shard_sql/expressions/writer.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

namespace partials {
namespace {

const Const *known_value(const Expr *expression) {
    const auto *value = reinterpret_cast<const Const *>(expression);
    return IsA(expression, Const) && !value->constisnull ? value : nullptr;
}

bool is_zero(const Expr *number) {
    const Const *value = known_value(number);
    return value != nullptr &&
           (value->consttype == FLOAT8OID ? DatumGetFloat8(value->constvalue) == 0
                                          : DatumGetInt32(value->constvalue) == 0);
}

bool is_unit_to_truncate(const Expr *unit, Oid type) {
    const char *name = constant_text(unit);
    int code = 0;
    if (name == nullptr || DecodeUnits(0, lowercase(name), &code) != UNITS)
        return false;
    constexpr std::array units{DTK_MICROSEC, DTK_MILLISEC, DTK_SECOND,  DTK_MINUTE,
                               DTK_HOUR,     DTK_DAY,      DTK_MONTH,   DTK_QUARTER,
                               DTK_YEAR,     DTK_DECADE,   DTK_CENTURY, DTK_MILLENNIUM};
    return std::ranges::find(units, code) != units.end() ||
           (code == DTK_WEEK && type != INTERVALOID);
}

bool is_known_zone(const Expr *zone) {
    const char *name = constant_text(zone);
    return name != nullptr && pg_tzset(name) != nullptr;
}

// Fails for the least integer, which has no negative, and is otherwise the operand.
Sql negated_twice(Sql operand) {
    return sql("(- (- %s))", operand);
}

Sql both_finite(Sql a, Sql b) {
    return sql("(isfinite(%s) AND isfinite(%s))", a, b);
}

Sql disputed_span(Sql end, Sql start) {
    return failure_about("versions of PostgreSQL differ on the time between", start, end,
                         "interval");
}

Sql difference(Sql end, Sql start) {
    const Sql plain = sql("(%s - %s)", end, start);
    SqlList tests;
    if (!behavior::has_infinite_intervals)
        tests.append(both_finite(end, start));
    if (behavior::checks_timestamp_difference) // a result that wraps around changes its sign
        tests.append(sql("(%s > %s) = (%s > '0')", end, start, plain));
    return sql("(CASE WHEN %s THEN %s ELSE %s END)", tests.joined(" AND "), plain,
               disputed_span(end, start));
}

// Before version 17, age() takes an infinity for a date, while subtraction rejects it.
Sql age(Sql end, Sql start) {
    return sql("(CASE WHEN %s THEN age(%s, %s) ELSE %s END)", both_finite(end, start), end, start,
               behavior::has_infinite_intervals ? sql("%s - %s", end, start)
                                                : disputed_span(end, start));
}

// Fails for an interval so long that justifying it could overflow, which version 14 misses.
Sql with_room_to_justify(Sql span) {
    const char *room = "'76000000 months 107000000 days'::interval";
    return sql("(%s + %s - %s - %s + %s)", span, room, room, room, room);
}

// Every version rejects a product with NaN.
Sql nan_if_infinite(Sql factor) {
    return sql("(CASE abs(%s) WHEN 'Infinity' THEN 'NaN' ELSE %s END)", factor, factor);
}

// The server's own arithmetic for an operand strictly between the bounds.
Sql inner_bucket(Oid function, Sql distance, Sql width, Sql count) {
    const bool is_float = function == F_WIDTH_BUCKET_FLOAT8_FLOAT8_FLOAT8_INT4;
    Sql before = sql("%s * %s / %s", count, distance, width);
    if (is_float && behavior::divides_buckets_first)
        before = sql("floor(%s * (%s / %s))", count, distance, width);
    else if (!is_float && behavior::has_exact_numeric_buckets)
        before = sql("div(%s * %s, %s)", count, distance, width);
    // Adding 1 may round a float. A fused scan is fast on a numeric quotient only right under
    // floor().
    const Sql bucket = sql(is_float ? "floor(%s + 1)" : "(floor(%s) + 1)", before);
    return sql("%s::integer",
               behavior::clamps_buckets ? sql("LEAST(%s, %s)", bucket, count) : bucket);
}

// All versions agree on errors, on operands out of bounds, and on the start of the first bucket,
// where SQL's division would report an underflow.
Sql bucket(Oid function, Sql operand, Sql low, Sql high, Sql count) {
    const Sql width = sql("(%s - %s)", high, low);
    const Sql ends = sql("%s + %s / 1e12, %s", low, width, high);
    return sql("(CASE WHEN %s > 0 AND abs(%s) < 'Infinity' AND %s > LEAST(%s) AND %s < GREATEST(%s)"
               " THEN %s ELSE width_bucket(%s, %s, %s, %s) END)",
               count, width, operand, ends, operand, ends,
               inner_bucket(function, sql("(%s - %s)", operand, low), width, count), operand, low,
               high, count);
}

} // namespace

Sql failure_about(const char *complaint, Sql a, Sql b, const char *type) {
    return sql("('%s ' || %s || ' and ' || %s)::%s", complaint, a, b, type);
}

bool needs_negation_check(const Expr *span) {
    const Const *value = known_value(span);
    const Interval *parts = value != nullptr ? DatumGetIntervalP(value->constvalue) : nullptr;
    return behavior::checks_subtracted_interval &&
           (parts == nullptr || parts->month == PG_INT32_MIN || parts->day == PG_INT32_MIN ||
            parts->time == PG_INT64_MIN);
}

Sql RemoteWriter::subtracted(Expr *span) {
    return needs_negation_check(span) ? negated_twice(write(span)) : write(span);
}

// `zone` is empty, or a comma and a constant or parameter.
Sql RemoteWriter::truncated(const List *arguments, Sql zone) {
    Expr *unit = nth<Expr>(arguments, 0);
    Expr *value = nth<Expr>(arguments, 1);
    const Oid type = base_type_of(value);
    const Sql unit_text = write(unit);
    const Sql value_text = write(value);
    if (!behavior::checks_truncated_infinity ||
        (is_unit_to_truncate(unit, type) &&
         (list_length(arguments) == 2 || is_known_zone(nth<Expr>(arguments, 2)))))
        return sql("date_trunc(%s, %s%s)", unit_text, value_text, zone);
    // For an infinite value, try the other arguments on a finite one.
    const Sql finite = cast(type == INTERVALOID ? "'0'" : "'epoch'", type);
    return reusing(unit_text, value_text, [&](Sql name, Sql from) {
        return sql("(CASE WHEN isfinite(%s) OR isfinite(date_trunc(%s, CASE WHEN %s IS NOT NULL "
                   "THEN %s END%s)) THEN date_trunc(%s, %s%s) END)",
                   from, name, from, finite, zone, name, from, zone);
    });
}

// The parts that can overflow are added by operators, which every version checks.
std::optional<Sql> RemoteWriter::made_interval(const List *parts) {
    enum { years, months, weeks, days, hours, minutes, seconds };
    const auto part = [&](int which) { return nth<Expr>(parts, which); };
    if (!behavior::checks_make_interval ||
        (is_zero(part(years)) && is_zero(part(weeks)) && is_zero(part(seconds))))
        return std::nullopt;
    const SqlList texts = write_each(parts);
    SqlList terms;
    terms.append(sql("make_interval(0, %s, 0, %s, %s, %s)", texts[months], texts[days],
                     texts[hours], texts[minutes]));
    if (!is_zero(part(years)))
        terms.append(sql("make_interval(months => %s * 12)", texts[years]));
    if (!is_zero(part(weeks)))
        terms.append(sql("make_interval(days => %s * 7)", texts[weeks]));
    if (!is_zero(part(seconds)))
        terms.append(sql("(%s * 1e6)::bigint * '1 microsecond'::interval", texts[seconds]));
    return sql("(%s)", terms.joined(" + "));
}

std::optional<Sql> RemoteWriter::versioned_call(Oid function, const List *arguments) {
    if (as_stock_)
        return std::nullopt;
    const auto argument = [&](int i) { return nth<Expr>(arguments, i); };
    switch (function) {
    case F_WIDTH_BUCKET_FLOAT8_FLOAT8_FLOAT8_INT4:
    case F_WIDTH_BUCKET_NUMERIC_NUMERIC_NUMERIC_INT4: {
        const SqlList texts = write_each(arguments);
        return reusing(texts[0], texts[3], [&](Sql operand, Sql count) {
            return reusing(texts[1], texts[2], [&](Sql low, Sql high) {
                return bucket(function, operand, low, high, count);
            });
        });
    }
    case F_TIMESTAMP_MI:
    case F_TIMESTAMPTZ_MI:
    case F_AGE_TIMESTAMP_TIMESTAMP: {
        const SqlList texts = write_each(arguments);
        return reusing(texts[0], texts[1],
                       function == F_AGE_TIMESTAMP_TIMESTAMP ? age : difference);
    }
    case F_TIMESTAMP_MI_INTERVAL:
    case F_DATE_MI_INTERVAL: {
        const Sql start = write(argument(0));
        return sql("(%s - %s)", start, subtracted(argument(1)));
    }
    case F_DATE_TRUNC_TEXT_TIMESTAMP:
    case F_DATE_TRUNC_TEXT_INTERVAL:
        return truncated(arguments, "");
    case F_INTERVAL_MUL:
    case F_MUL_D_INTERVAL: {
        const int factor = function == F_INTERVAL_MUL ? 1 : 0;
        const Const *value = known_value(argument(factor));
        if (behavior::has_infinite_intervals ||
            (value != nullptr && !std::isinf(DatumGetFloat8(value->constvalue))))
            return std::nullopt;
        const SqlList texts = write_each(arguments);
        return sql("(%s * %s)", texts[1 - factor], reusing(texts[factor], nan_if_infinite));
    }
    case F_JUSTIFY_DAYS:
    case F_JUSTIFY_HOURS:
    case F_JUSTIFY_INTERVAL:
        return sql("%s(%s)", get_func_name(function), with_room_to_justify(write(argument(0))));
    case F_MAKE_INTERVAL:
        return made_interval(arguments);
    case F_RIGHT: { // minor releases differ on the least integer
        const Const *count = known_value(argument(1));
        if (count != nullptr && DatumGetInt32(count->constvalue) != PG_INT32_MIN)
            return std::nullopt;
        const SqlList texts = write_each(arguments);
        return sql("\"right\"(%s, %s)", texts[0], negated_twice(texts[1]));
    }
    case F_JSONB_STRIP_NULLS: { // version 18 added an argument
        if (list_length(arguments) > 1) {
            const Const *in_arrays = known_value(argument(1));
            if (in_arrays == nullptr || DatumGetBool(in_arrays->constvalue))
                return refuse("shards before PostgreSQL 18 cannot strip nulls in arrays");
        }
        return sql("jsonb_strip_nulls(%s)", write(argument(0)));
    }
    default:
        return std::nullopt;
    }
}

bool aggregates_ages(const Aggref *call) {
    const Expr *value = call->args != NIL ? argument_of(call, 0) : nullptr;
    return behavior::has_infinite_intervals && value != nullptr && IsA(value, FuncExpr) &&
           castNode(FuncExpr, value)->funcid == F_AGE_TIMESTAMP_TIMESTAMP;
}

// An age that runs to an infinite end is infinite here, and a shard may have no such interval. So
// it aggregates the finite ages and the signs of the others, and answers in text.
std::optional<Sql> RemoteWriter::over_ages(const Aggref *call, Sql filter) {
    const Oid aggregate = call->aggfnoid;
    if (!aggregates_ages(call) || call->aggdistinct != NIL ||
        (aggregate != F_COUNT_ANY && aggregate != F_SUM_INTERVAL && aggregate != F_MIN_INTERVAL &&
         aggregate != F_MAX_INTERVAL))
        return std::nullopt;

    const SqlList ends = write_each(castNode(FuncExpr, argument_of(call, 0))->args);
    const Sql sign = reusing(ends[0], ends[1], [](Sql end, Sql start) {
        return sql("(CASE WHEN %s THEN 0 WHEN %s > %s THEN 1 WHEN %s < %s THEN -1 ELSE %s END)",
                   both_finite(end, start), end, start, end, start,
                   failure_about("there is no age between", start, end, "integer"));
    });
    const Sql finite = reusing(ends[0], ends[1], [](Sql end, Sql start) {
        return sql("(CASE WHEN %s THEN age(%s, %s) END)", both_finite(end, start), end, start);
    });
    const auto over = [&](const char *name, Sql of) { return sql("%s(%s)%s", name, of, filter); };
    const char *name = get_func_name(aggregate);
    if (aggregate == F_COUNT_ANY)
        return over(name, sign);
    const Sql result = sql("(%s)::text", over(name, finite));
    if (aggregate != F_SUM_INTERVAL)
        return sql("(CASE %s WHEN 1 THEN 'infinity' WHEN -1 THEN '-infinity' ELSE %s END)",
                   over(name, sign), result);
    // The sum of both infinities is an error, and so is reading this text for it.
    return sql("(CASE bit_or(CASE %s WHEN 1 THEN 1 WHEN -1 THEN 2 END)%s WHEN 1 THEN 'infinity' "
               "WHEN 2 THEN '-infinity' WHEN 3 THEN 'infinity minus infinity' ELSE %s END)",
               sign, filter, result);
}

} // namespace partials
