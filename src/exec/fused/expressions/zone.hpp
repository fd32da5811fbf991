// A time zone's offsets, at the cost of a table look-up whatever the order of the rows.
//
// Time is cut into stretches of about 13 days. The server is asked about a stretch when a row first
// falls in it, and the stretch keeps the offsets before and after the one change that it may have.
#pragma once

#include <array>

#include "pg/server.hpp"

extern "C" {
#include "datatype/timestamp.h"
#include "pgtime.h"
}

namespace partials::fused {

// For a positive divisor.
inline int64 floor_quotient(int64 value, int64 divisor) {
    return value / divisor - (value % divisor < 0 ? 1 : 0);
}

inline int64 floor_remainder(int64 value, int64 divisor) {
    const int64 remainder = value % divisor;
    return remainder + (remainder < 0 ? divisor : 0);
}

// Within 2,283 years of 2000, and so far from where a timestamp overflows.
inline bool is_ordinary_time(int64 time) {
    constexpr uint64 reach = uint64{1} << 56;
    return static_cast<uint64>(time) + reach < 2 * reach;
}

inline bool is_ordinary_date(int64 date) {
    constexpr int64 reach = 800'000;
    return date > -reach && date < reach;
}

// Starts as UTC. Copies share their stretches.
class Zone {
public:
    enum Direction : uint8 { from_instants, from_clock_times };

    // Both are false for a zone that is left to the server. `name` is as in AT TIME ZONE.
    bool use_session(MemoryContext memory, Direction direction);
    bool use_named(MemoryContext memory, Direction direction, Datum name);

    // How far the clock is ahead of UTC, in microseconds. False for a time left to the server.
    [[gnu::always_inline]] bool offset_at(int64 time, int64 &offset) const {
        if (unlikely(!is_ordinary_time(time)))
            return false;
        if (table_ == nullptr) {
            offset = fixed_offset_;
            return true;
        }
        const Stretch &stretch = table_->stretch(static_cast<int32>(time >> stretch_bits));
        offset = (time < stretch.change ? stretch.seconds_before : stretch.seconds_after) *
                 USECS_PER_SEC;
        return stretch.is_regular;
    }

    // True if every time from `first` to `last` is converted to one between theirs, and the offset
    // makes no leap nearby. Unless `may_change`, the offset must also be the same for all of them.
    bool keeps_between(int64 first, int64 last, bool may_change) const;

private:
    static constexpr int stretch_bits = 40;
    static constexpr int stretch_count = 1024;

    struct Stretch {
        int32 number = PG_INT32_MIN;
        bool is_regular = false;
        int32 seconds_before = 0;
        int32 seconds_after = 0;
        int64 change = 0;
    };

    struct Table {
        [[gnu::always_inline]] const Stretch &stretch(int32 number) {
            Stretch &known = stretches[number & (stretch_count - 1)];
            if (unlikely(known.number != number))
                learn(known, number);
            return known;
        }

        void learn(Stretch &stretch, int32 number) const;
        int32 seconds_ahead(int64 time) const;

        pg_tz *rules;
        Direction direction;
        std::array<Stretch, stretch_count> stretches{};
    };

    bool use(MemoryContext memory, Direction direction, pg_tz *rules);

    Table *table_ = nullptr;
    int64 fixed_offset_ = 0;
};

} // namespace partials::fused
