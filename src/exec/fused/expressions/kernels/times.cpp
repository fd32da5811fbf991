// The dates and times that are plain arithmetic once the zone's offset is known. What needs the
// calendar is a remembered call of the server's own function.
#include <limits>

#include "exec/fused/expressions/kernels/mapping.hpp"

#include "exec/fused/expressions/zone.hpp"
#include "pg/catalog/locale.hpp"
#include "pg/trees/expressions.hpp"
#include "plan/buckets.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

namespace partials::fused {

namespace {

constexpr int64 days_from_1970 = POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE;

Oid argument_type(const Expr *call, int index) {
    return base_type_of(nth<Expr>(function_call(call).arguments, index));
}

// For rules that read the clock in the zone of their call.
struct OnClock {
    bool prepare(const Constants &constants) {
        MemoryContext memory = constants.scope.scan_memory;
        const Expr *call = constants.formula.expression;
        const auto [function, arguments] = function_call(call);
        switch (function) {
        case F_TIMEZONE_TEXT_TIMESTAMP:
            return zone.use_named(memory, Zone::from_clock_times, constants[0]);
        case F_TIMEZONE_TEXT_TIMESTAMPTZ:
            return zone.use_named(memory, Zone::from_instants, constants[0]);
        case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
            return zone.use_named(memory, Zone::from_instants, constants[2]);
        case F_TIMESTAMPTZ_TIMESTAMP:
            return zone.use_session(memory, Zone::from_clock_times);
        default:
            return argument_type(call, list_length(arguments) - 1) == TIMESTAMPOID ||
                   zone.use_session(memory, Zone::from_instants);
        }
    }

    [[gnu::always_inline]] bool read(int64 &clock, int64 instant) const {
        int64 offset = 0;
        if (!zone.offset_at(instant, offset))
            return false;
        clock = instant + offset;
        return true;
    }

    Zone zone;
};

struct ToClock : OnClock {
    bool operator()(int64 &result, int64 instant) const { return read(result, instant); }
};

struct ToInstant : OnClock {
    bool operator()(int64 &result, int64 clock) const {
        int64 offset = 0;
        if (!zone.offset_at(clock, offset))
            return false;
        result = clock - offset;
        return true;
    }
};

struct ToDate : OnClock {
    bool operator()(int64 &result, int64 time) const {
        const bool is_known = read(result, time);
        result = floor_quotient(result, USECS_PER_DAY);
        return is_known;
    }
};

struct ToTimeOfDay : OnClock {
    bool operator()(int64 &result, int64 time) const {
        const bool is_known = read(result, time);
        result = floor_remainder(result, USECS_PER_DAY);
        return is_known;
    }
};

// Below a day, the server keeps the offset that the time itself has.
template <int64 Unit>
struct Truncate : OnClock {
    bool operator()(int64 &result, int64 time) const {
        int64 clock = 0;
        if (!read(clock, time))
            return false;
        result = time - floor_remainder(clock, Unit);
        return true;
    }
};

template <typename Result>
Result whole(int64 value) {
    if constexpr (std::is_same_v<Result, FixedPoint>)
        return {value, 0};
    else
        return static_cast<double>(value);
}

template <typename Result, int64 Unit, int64 Count>
struct Field : OnClock {
    bool operator()(Result &result, int64 time) const {
        int64 clock = 0;
        const bool is_known = read(clock, time);
        result = whole<Result>(floor_remainder(clock, Unit * Count) / Unit);
        return is_known;
    }
};

template <typename Result>
bool epoch(Result &result, int64 time) {
    if (!is_ordinary_time(time))
        return false;
    const int64 microseconds = time + days_from_1970 * USECS_PER_DAY;
    if constexpr (std::is_same_v<Result, FixedPoint>)
        result = {microseconds, 6};
    else
        result = static_cast<double>(microseconds) / USECS_PER_SEC;
    return true;
}

// False for an interval whose length depends on the calendar, or that is huge.
bool fixed_length(const Interval *span, int64 &length) {
    return span->month == 0 && !__builtin_mul_overflow(int64{span->day}, USECS_PER_DAY, &length) &&
           is_ordinary_time(length) && is_ordinary_time(span->time) &&
           is_ordinary_time(length += span->time);
}

struct Bin {
    bool prepare(const Constants &constants) {
        origin = DatumGetTimestamp(constants[2]);
        return fixed_length(DatumGetIntervalP(constants[0]), stride) && stride > 0 &&
               is_ordinary_time(origin);
    }

    // Minor releases differ on a boundary before the origin.
    bool operator()(int64 &result, int64 time) const {
        if (!is_ordinary_time(time))
            return false;
        result = time - floor_remainder(time - origin, stride);
        return time >= origin || result != time;
    }

    int64 stride;
    int64 origin;
};

template <int Sign>
struct Shift {
    bool prepare(const Constants &constants) {
        const Interval *span = DatumGetIntervalP(constants[1]);
        return fixed_length(span, length) &&
               (span->day == 0 || constants.formula.type == TIMESTAMPOID);
    }

    bool operator()(int64 &result, int64 time) const {
        if (!is_ordinary_time(time))
            return false;
        result = time + Sign * length;
        return true;
    }

    int64 length;
};

// AT TIME ZONE with an interval, of which the server takes whole seconds.
template <int Sign>
struct FixedZone : Shift<Sign> {
    bool prepare(const Constants &constants) {
        const Interval *offset = DatumGetIntervalP(constants[0]);
        this->length = offset->time / USECS_PER_SEC * USECS_PER_SEC;
        return offset->month == 0 && offset->day == 0 && std::abs(this->length) < USECS_PER_DAY;
    }
};

template <int Sign>
bool shift_date(int64 &result, int64 date, int64 days) {
    result = int64{static_cast<int32>(date)} + Sign * int64{static_cast<int32>(days)};
    return is_ordinary_date(date) && is_ordinary_date(result);
}

bool days_between(int64 &result, int64 end, int64 start) {
    return shift_date<-1>(result, end, start) && is_ordinary_date(start);
}

bool midnight(int64 &result, int64 date) {
    return !__builtin_mul_overflow(date, USECS_PER_DAY, &result) && is_ordinary_date(date);
}

template <typename Stored>
bool is_finite(bool &result, int64 value) {
    result =
        value != std::numeric_limits<Stored>::min() && value != std::numeric_limits<Stored>::max();
    return true;
}

// extract() also reads "mm" as minutes, where date_trunc() raises an error.
bool is_unit(const char *name) {
    int code = 0;
    return DecodeUnits(0, lowercase(name), &code) == UNITS;
}

template <int Code>
const List *with_field(Expr *call) {
    const Node *field = nth<Node>(function_call(call).arguments, 0);
    const auto *name = reinterpret_cast<const Const *>(field);
    if (!IsA(field, Const) || name->constisnull)
        return NIL;
    const char *word = TextDatumGetCString(name->constvalue);
    const bool is_wanted = time_field_code(word) == Code && (Code == DTK_EPOCH || is_unit(word));
    return is_wanted ? constant_except(call, 1) : NIL;
}

template <int Code>
const List *time_with_field(Expr *call) {
    const List *arguments = with_field<Code>(call);
    return arguments != NIL ? list_make1(lsecond(arguments)) : NIL;
}

// A longer step is remembered by its operand, which is usually a bucket.
const List *with_fixed_step(Expr *call) {
    const List *arguments = constant_except(call, 0);
    if (arguments == NIL || !IsA(lsecond(arguments), Const) ||
        nth<Const>(arguments, 1)->constisnull)
        return arguments;
    const Interval *span = DatumGetIntervalP(nth<Const>(arguments, 1)->constvalue);
    return span->month == 0 && (span->day == 0 || type_of(call) == TIMESTAMPOID) ? arguments : NIL;
}

constexpr std::initializer_list<Oid> truncations{
    F_DATE_TRUNC_TEXT_TIMESTAMP, F_DATE_TRUNC_TEXT_TIMESTAMPTZ, F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT};
constexpr std::initializer_list<Oid> extractions{F_EXTRACT_TEXT_TIMESTAMP,
                                                 F_EXTRACT_TEXT_TIMESTAMPTZ};
constexpr std::initializer_list<Oid> parts{F_DATE_PART_TEXT_TIMESTAMP,
                                           F_DATE_PART_TEXT_TIMESTAMPTZ};

} // namespace

const Kernels time_kernels{
    {by_rule<ToClock>, {F_TIMESTAMP_TIMESTAMPTZ}},
    {by_rule<ToClock>, {F_TIMEZONE_TEXT_TIMESTAMPTZ}, varying<1>},
    {by_rule<ToInstant>, {F_TIMESTAMPTZ_TIMESTAMP}},
    {by_rule<ToInstant>, {F_TIMEZONE_TEXT_TIMESTAMP}, varying<1>},
    {by_rule<FixedZone<1>>, {F_TIMEZONE_INTERVAL_TIMESTAMPTZ}, varying<1>},
    {by_rule<FixedZone<-1>>, {F_TIMEZONE_INTERVAL_TIMESTAMP}, varying<1>},
    {by_rule<ToDate>, {F_DATE_TIMESTAMP, F_DATE_TIMESTAMPTZ}},
    {by_rule<ToTimeOfDay>, {F_TIME_TIMESTAMP, F_TIME_TIMESTAMPTZ}},
    {by_rule<Truncate<1000>>, truncations, with_field<DTK_MILLISEC>},
    {by_rule<Truncate<USECS_PER_SEC>>, truncations, with_field<DTK_SECOND>},
    {by_rule<Truncate<USECS_PER_MINUTE>>, truncations, with_field<DTK_MINUTE>},
    {by_rule<Truncate<USECS_PER_HOUR>>, truncations, with_field<DTK_HOUR>},
    {by_rule<Truncate<USECS_PER_DAY>>, {F_DATE_TRUNC_TEXT_TIMESTAMP}, with_field<DTK_DAY>},
    {by_rule<Field<FixedPoint, USECS_PER_MINUTE, 60>>, extractions, with_field<DTK_MINUTE>},
    {by_rule<Field<FixedPoint, USECS_PER_HOUR, 24>>, extractions, with_field<DTK_HOUR>},
    {by_rule<Field<double, USECS_PER_MINUTE, 60>>, parts, with_field<DTK_MINUTE>},
    {by_rule<Field<double, USECS_PER_HOUR, 24>>, parts, with_field<DTK_HOUR>},
    {by_function<epoch<FixedPoint>>, extractions, time_with_field<DTK_EPOCH>},
    {by_function<epoch<double>>, parts, time_with_field<DTK_EPOCH>},
    {by_rule<Bin>,
     {F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP, F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ},
     varying<1>},
    {by_rule<Shift<1>>, {F_TIMESTAMP_PL_INTERVAL, F_TIMESTAMPTZ_PL_INTERVAL}, with_fixed_step},
    {by_rule<Shift<-1>>, {F_TIMESTAMP_MI_INTERVAL, F_TIMESTAMPTZ_MI_INTERVAL}, with_fixed_step},
    {by_function<shift_date<1>>, {F_DATE_PLI}},
    {by_function<shift_date<-1>>, {F_DATE_MII}},
    {by_function<days_between>, {F_DATE_MI}},
    {by_function<midnight>, {F_TIMESTAMP_DATE}},
    {by_function<is_finite<int32>>, {F_ISFINITE_DATE}},
    {by_function<is_finite<int64>>, {F_ISFINITE_TIMESTAMP, F_ISFINITE_TIMESTAMPTZ}},
};

} // namespace partials::fused
