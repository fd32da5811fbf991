// Calls that read a time zone.
//
// The shard's session is in UTC, so ours travels as a parameter and each call takes it explicitly.
// timezone(zone, x) turns an instant into a wall-clock time, or the reverse. Going there and back
// would merge the two passes through the hour that repeats in autumn, so each rewrite converts
// only where the original function does.
#include <cstdlib>
#include <initializer_list>

#include "pg/behavior.hpp"
#include "pg/catalog/locale.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/plan_cache.hpp"
#include "plan/buckets.hpp"
#include "planner/shard_sql/expressions/writer.hpp"
#include "planner/shard_sql/expressions/zone_names.hpp"

extern "C" {
#include "catalog/pg_collation.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

namespace partials {
namespace {

// Further than any zone has ever moved its clocks at once.
constexpr int widest_clock_change_in_days = 2;

Expr *text_value(const char *text) {
    return as_expr(
        makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(text), false, false));
}

Expr *interval_value(int32 months, int32 days, int64 microseconds) {
    const Interval span{.time = microseconds, .day = days, .month = months};
    return as_expr(makeConst(INTERVALOID, -1, InvalidOid, sizeof(Interval),
                             PointerGetDatum(palloc_copy(span)), false, false));
}

Expr *call_of(Oid function, std::initializer_list<Expr *> arguments) {
    List *list = NIL;
    for (Expr *argument : arguments)
        list = lappend(list, argument);
    const Oid type = get_func_rettype(function);
    const Oid collation = type == TEXTOID ? C_COLLATION_OID : InvalidOid;
    return as_expr(makeFuncExpr(function, type, list, collation, collation, COERCE_EXPLICIT_CALL));
}

// True for a date or a wall-clock time that is known to be an instant in every zone.
bool is_ordinary_constant(const Expr *local) {
    const auto *value = reinterpret_cast<const Const *>(local);
    if (!IsA(local, Const) || value->constisnull)
        return false;
    const int64 days = base_type_of(local) == DATEOID
                           ? DatumGetDateADT(value->constvalue)
                           : DatumGetTimestamp(value->constvalue) / USECS_PER_DAY;
    return std::abs(days) < POSTGRES_EPOCH_JDATE - DAYS_PER_MONTH;
}

} // namespace

// timezone() would read CET as the abbreviation, which has no summer time. A leading colon makes
// it the name of a zone file, as it is in the setting; POSIX rules have digits and get no colon.
Sql RemoteWriter::session_zone() {
    return parameter(call_of(F_REGEXP_REPLACE_TEXT_TEXT_TEXT,
                             {call_of(F_CURRENT_SETTING_TEXT, {text_value("TimeZone")}),
                              text_value("^(?=[A-Za-z]+$)"), text_value(":")}));
}

Sql RemoteWriter::in_session_zone(Sql text) {
    return sql("timezone(%s, %s)", session_zone(), text);
}

// The zone of AT TIME ZONE.
Sql RemoteWriter::named_zone(Expr *zone) {
    if (!is_row_independent(zone))
        return refuse("a time zone that changes from row to row may be an abbreviation, whose "
                      "meaning depends on the session");
    if (const char *name = constant_text(zone)) {
        // Even UTC is the session's to define, with a zone such as UTC+3.
        if (strchr(name, '/') != nullptr ||
            (pg_strcasecmp(name, "UTC") == 0 && !behavior::has_session_zone_abbreviations))
            return write(zone);
        record_plan_zone_dependency(scope_.root);
        if (portable_zone(name) == nullptr)
            return refuse(
                "the meaning of time zone abbreviation \"%s\" depends on the session; name "
                "the zone in full, as in 'Europe/Paris'",
                name);
    }
    return write(call_of(portable_zone_function(), {zone}));
}

Sql RemoteWriter::field_of(const char *function, Expr *field, Expr *source) {
    const char *name = constant_text(field);
    if (name == nullptr)
        return refuse("the field of %s() is not a constant", function);
    const int code = time_field_code(name);
    const Sql value = write(source);
    const auto extract = [&](const char *unit, Sql from) {
        return sql("%s(%s::text, %s)", quote_identifier(function), quote_literal_cstr(unit), from);
    };
    if (base_type_of(source) == INTERVALOID && (code == DTK_QUARTER || code == DTK_WEEK))
        return refuse("the %s of an interval differs between versions of PostgreSQL", name);
    if (base_type_of(source) == INTERVALOID || code == DTK_EPOCH)
        return extract(name, value);
    if (code == DTK_TZ || code == DTK_TZ_HOUR || code == DTK_TZ_MINUTE)
        return refuse("field \"%s\" of %s() depends on the session", name, function);
    return extract(name, in_session_zone(value));
}

// The server adds months on the wall clock, then days on the wall clock, then elapsed time, and
// skips a step of zero.
Sql RemoteWriter::shifted(Expr *instant, Expr *span, const char *sign) {
    const auto on_wall_clock = [&](Sql from, Sql step) {
        return in_session_zone(sql("%s %s %s", in_session_zone(from), sign, step));
    };
    Sql start = write(instant);
    const bool subtracts = strcmp(sign, "-") == 0;
    if (IsA(span, Const) && !castNode(Const, span)->constisnull &&
        !(subtracts && needs_negation_check(span))) {
        write(span); // refuses an infinite one
        const Interval *parts = DatumGetIntervalP(castNode(Const, span)->constvalue);
        if (parts->month != 0)
            start = on_wall_clock(start, write(interval_value(parts->month, 0, 0)));
        if (parts->day != 0)
            start = on_wall_clock(start, write(interval_value(0, parts->day, 0)));
        if (parts->time != 0)
            start = sql("(%s %s %s)", start, sign, write(interval_value(0, 0, parts->time)));
        return start;
    }

    const auto unless_zero = [&](Sql from, Sql step) {
        return sql("(CASE WHEN %s = '0' THEN %s ELSE %s END)", step, from,
                   on_wall_clock(from, step));
    };
    const auto in_steps = [&](Sql from, Sql whole) {
        const Sql months = sql("date_trunc('month', %s)", whole);
        const Sql days = sql("(date_trunc('day', %s) - %s)", whole, months);
        return sql("(CASE WHEN isfinite(%s) THEN %s %s (%s - date_trunc('day', %s)) "
                   "ELSE %s %s %s END)",
                   whole, unless_zero(unless_zero(from, months), days), sign, whole, whole, from,
                   sign, whole);
    };
    return reusing(start, subtracts ? subtracted(span) : write(span), in_steps);
}

Sql RemoteWriter::formatted(Expr *value, Expr *format) {
    const char *pattern = constant_text(format);
    if (pattern == nullptr)
        return refuse("the format of to_char() is not a constant");
    for (const char *mark : {"TM", "TZ", "OF"})
        if (strstr(lowercase(pattern), lowercase(mark)) != nullptr)
            return refuse("to_char() with %s in its format depends on the session", mark);
    if (base_type_of(value) == INTERVALOID && strstr(lowercase(pattern), "ssss") != nullptr)
        return refuse("SSSS in the format of an interval overflows on PostgreSQL 14");
    const Sql text = write(value);
    return sql("to_char(%s, %s)",
               base_type_of(value) == TIMESTAMPTZOID ? in_session_zone(text) : text, write(format));
}

std::optional<Sql> RemoteWriter::zoned_call(Oid function, const List *arguments) {
    if (as_stock_)
        return std::nullopt;
    const auto argument = [&](int i) { return nth<Expr>(arguments, i); };
    switch (function) {
    case F_TIMESTAMP_TIMESTAMPTZ:
    case F_TIMESTAMPTZ_TIMESTAMP:
        return in_session_zone(write(argument(0)));
    case F_TIMESTAMPTZ_DATE:
        return in_session_zone(cast(write(argument(0)), TIMESTAMPOID));
    case F_DATE_TIMESTAMPTZ:
        return cast(in_session_zone(write(argument(0))), DATEOID);
    case F_TIME_TIMESTAMPTZ:
        return cast(in_session_zone(write(argument(0))), TIMEOID);
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
        return truncated(arguments, sql(", %s", session_zone()));
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
        return truncated(arguments, sql(", %s", named_zone(argument(2))));
    case F_TIMEZONE_TEXT_TIMESTAMP:
    case F_TIMEZONE_TEXT_TIMESTAMPTZ: {
        const Sql zone = named_zone(argument(0));
        return sql("timezone(%s, %s)", zone, write(argument(1)));
    }
    case F_EXTRACT_TEXT_TIMESTAMPTZ:
    case F_EXTRACT_TEXT_INTERVAL:
        return field_of("extract", argument(0), argument(1));
    case F_DATE_PART_TEXT_TIMESTAMPTZ:
    case F_DATE_PART_TEXT_INTERVAL:
        return field_of("date_part", argument(0), argument(1));
    case F_TIMESTAMPTZ_PL_INTERVAL:
        return shifted(argument(0), argument(1), "+");
    case F_INTERVAL_PL_TIMESTAMPTZ:
        return shifted(argument(1), argument(0), "+");
    case F_TIMESTAMPTZ_MI_INTERVAL:
        return shifted(argument(0), argument(1), "-");
    case F_TO_CHAR_TIMESTAMPTZ_TEXT:
    case F_TO_CHAR_TIMESTAMP_TEXT:
    case F_TO_CHAR_INTERVAL_TEXT:
        return formatted(argument(0), argument(1));
    case F_AGE_TIMESTAMPTZ_TIMESTAMPTZ: // marked immutable, though it reads the session's zone
        return refuse("function age() of timestamps with time zone depends on the session; cast "
                      "them to timestamp");
    default:
        return std::nullopt;
    }
}

// A date or a wall-clock time can lie beyond all instants, where converting it is an error and
// comparing it is not. There the zone does not matter, unless the instant is near the end too.
Sql RemoteWriter::compared_in_zone(Expr *local, const char *comparison, Expr *instant) {
    const Oid type = base_type_of(local);
    if (is_ordinary_constant(local))
        return sql(
            "%s %s %s",
            write(call_of(type == DATEOID ? F_TIMESTAMPTZ_DATE : F_TIMESTAMPTZ_TIMESTAMP, {local})),
            comparison, write(instant));
    const Sql local_text = write(local);
    return reusing(local_text, write(instant), [&](Sql wall, Sql at) {
        const Sql converted = in_session_zone(type == DATEOID ? cast(wall, TIMESTAMPOID) : wall);
        return sql("(CASE WHEN %s BETWEEN '4713-01-01 BC' AND '294276-12-01' OR NOT isfinite(%s) "
                   "THEN %s %s %s "
                   "WHEN %s BETWEEN '4713-02-01 BC' AND '294276-11-01' OR NOT isfinite(%s) "
                   "THEN %s %s %s ELSE %s END)",
                   wall, wall, converted, comparison, at, at, at, wall, comparison, at,
                   failure_about("too near the end of time to compare", wall, at, "boolean"));
    });
}

// An instant against a date or a wall-clock time, which the server first turns into an instant.
std::optional<Sql> RemoteWriter::zoned_comparison(const OpExpr *call, bool is_condition) {
    if (call->opresulttype != BOOLOID || list_length(call->args) != 2 || !is_built_in(call->opno))
        return std::nullopt;
    const bool instant_first = base_type_of(nth<Expr>(call->args, 0)) == TIMESTAMPTZOID;
    Expr *instant = nth<Expr>(call->args, instant_first ? 0 : 1);
    Expr *local = nth<Expr>(call->args, instant_first ? 1 : 0);
    const Oid local_type = base_type_of(local);
    if (base_type_of(instant) != TIMESTAMPTZOID ||
        (local_type != DATEOID && local_type != TIMESTAMPOID))
        return std::nullopt;

    const char *name = get_opname(instant_first ? get_commutator(call->opno) : call->opno);
    const Sql test = compared_in_zone(local, name, instant);
    if (!is_condition || !IsA(local, Var) || !is_row_independent(instant) ||
        strcmp(name, "<>") == 0)
        return sql("(%s)", test);

    // The conversion hides the column from indexes and pruning, so add loose bounds on it.
    const auto bound = [&](const char *comparison, int days) {
        Expr *limit = call_of(F_TIMESTAMP_PL_INTERVAL, {call_of(F_TIMESTAMP_TIMESTAMPTZ, {instant}),
                                                        interval_value(0, days, 0)});
        return sql("%s %s %s AND ", write(local), comparison, write(limit));
    };
    const Sql lower = name[0] != '<' ? bound(">=", -widest_clock_change_in_days) : "";
    const Sql upper = name[0] != '>' ? bound("<=", widest_clock_change_in_days) : "";
    return sql("(%s%s%s)", lower, upper, test);
}

} // namespace partials
