// A finite PostgreSQL interval, and its place in the text and binary formats.
#pragma once

#include "core/formats/json.hpp"

namespace partials {

struct IntervalValue {
    int32_t months = 0;
    int32_t days = 0;
    int64_t microseconds = 0;

    bool operator==(const IntervalValue &) const = default;
};

// The microseconds by which the server compares intervals: every month has 30 days of 24 hours.
template <typename Result = Int128, typename Fields>
Result span_of(const Fields &fields) {
    constexpr int64_t microseconds_per_day = 86'400'000'000;
    return (Result{fields.months} * 30 + fields.days) * microseconds_per_day + fields.microseconds;
}

IntervalValue read_interval(ByteReader &in);
void write_interval(ByteWriter &out, const IntervalValue &value);

// {"months": 1, "days": 2, "microseconds": 3}, which no setting affects.
IntervalValue interval_from_json(const JsonValue &json, StateKind kind);
void interval_to_json(JsonWriter &out, const IntervalValue &value);

} // namespace partials
