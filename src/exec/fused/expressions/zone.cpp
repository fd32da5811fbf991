#include <cstdlib>
#include <new>
#include <utility>

#include "exec/fused/expressions/zone.hpp"

#include "pg/catalog/zones.hpp"

extern "C" {
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"
}

namespace partials::fused {

namespace {

// A POSIX rule may put the clock a week away from UTC.
constexpr int64 widest_offset = 8 * USECS_PER_DAY;

// Far less than a day, so that midnights stay in order.
constexpr int32 longest_usual_change = 3 * SECS_PER_HOUR;

pg_time_t unix_time(int64 time) {
    return floor_quotient(time, USECS_PER_SEC) +
           int64{POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE} * SECS_PER_DAY;
}

bool changes_at_most_once(const pg_tz *rules, pg_time_t from, pg_time_t until) {
    for (int changes = 0; changes < 2; ++changes) {
        long before = 0;
        long after = 0;
        int was_summer = 0;
        int is_summer = 0;
        pg_time_t next = 0;
        const int found =
            pg_next_dst_boundary(&from, &before, &was_summer, &next, &after, &is_summer, rules);
        if (found <= 0 || next > until)
            return found >= 0;
        from = next;
    }
    return false;
}

} // namespace

bool Zone::use_session(MemoryContext memory, Direction direction) {
    return use(memory, direction, session_timezone);
}

bool Zone::use_named(MemoryContext memory, Direction direction, Datum name) {
    MemoryContext caller = MemoryContextSwitchTo(memory);
    const NamedZone zone = find_zone(TextDatumGetCString(name));
    MemoryContextSwitchTo(caller);
    if (!zone.fixed_seconds)
        return zone.rules != nullptr && use(memory, direction, zone.rules);
    table_ = nullptr;
    fixed_offset_ = *zone.fixed_seconds * USECS_PER_SEC;
    return true;
}

bool Zone::use(MemoryContext memory, Direction direction, pg_tz *rules) {
    if (!pg_tz_acceptable(rules)) // it counts leap seconds
        return false;
    long seconds = 0;
    table_ = pg_get_timezone_offset(rules, &seconds)
                 ? nullptr
                 : new (MemoryContextAlloc(memory, sizeof(Table))) Table{rules, direction};
    fixed_offset_ = seconds * USECS_PER_SEC;
    return true;
}

bool Zone::keeps_between(int64 first, int64 last, bool may_change) const {
    if (!is_ordinary_time(first) || !is_ordinary_time(last))
        return false;
    if (table_ == nullptr)
        return true;
    const auto converted = [&](int64 time) {
        int64 offset = 0;
        offset_at(time, offset);
        return table_->direction == from_instants ? time + offset : time - offset;
    };
    const auto is_between = [&](int64 time) {
        return converted(first) <= converted(time) && converted(time) <= converted(last);
    };
    const auto from = static_cast<int32>(first >> stretch_bits) - 1;
    const auto until = static_cast<int32>(last >> stretch_bits) + 1;
    if (until - from >= stretch_count)
        return false;
    int32 seconds = table_->stretch(from).seconds_before;
    for (int32 number = from; number <= until; ++number) {
        const Stretch &stretch = table_->stretch(number);
        if (!stretch.is_regular ||
            stretch.seconds_before != std::exchange(seconds, stretch.seconds_after) ||
            std::abs(stretch.seconds_after - stretch.seconds_before) > longest_usual_change)
            return false;
        const bool changes = stretch.seconds_before != stretch.seconds_after &&
                             first < stretch.change && stretch.change <= last;
        if (changes &&
            !(may_change && is_between(stretch.change - 1) && is_between(stretch.change)))
            return false;
    }
    return true;
}

int32 Zone::Table::seconds_ahead(int64 time) const {
    pg_tm fields{};
    fsec_t fraction = 0;
    int behind = 0;
    timestamp2tm(time, direction == from_instants ? &behind : nullptr, &fields, &fraction, nullptr,
                 rules);
    return direction == from_instants ? -behind : -DetermineTimeZoneOffset(&fields, rules);
}

void Zone::Table::learn(Stretch &stretch, int32 number) const {
    int64 first = number * (int64{1} << stretch_bits);
    int64 last = first + (int64{1} << stretch_bits) - 1;
    const int64 slack = direction == from_instants ? 0 : widest_offset;
    stretch = {number,
               changes_at_most_once(rules, unix_time(first - slack), unix_time(last + slack)),
               seconds_ahead(first), seconds_ahead(last)};
    while (stretch.seconds_before != stretch.seconds_after && last - first > 1) {
        const int64 middle = first + (last - first) / 2;
        (seconds_ahead(middle) == stretch.seconds_before ? first : last) = middle;
    }
    stretch.change = last;
}

} // namespace partials::fused
