// Each tally's keys as the server sees them: from an argument, to a result, and as JSON.
// Keys borrow from the argument or from the current memory context.
#pragma once

#include "core/tallies/json.hpp"
#include "pg/datum.hpp"

namespace partials {

// These read a value. They may report, and do not throw.

NumericKey long_numeric_key(NumericView value);
[[gnu::always_inline]] inline NumericKey numeric_key(Datum datum) {
    const NumericView value = numeric_view(datum);
    int64_t units = 0;
    return value.small_units(units) ? NumericKey(units, value.scale) : long_numeric_key(value);
}
IntervalKey interval_key(Datum datum);
TextKey text_key(Datum datum);
UuidKey uuid_key(Datum datum);

// The rest may throw.

Datum key_datum(const NumericKey &key);
Datum key_datum(const FloatKey &key);
Datum key_datum(const IntervalKey &key);
Datum key_datum(const TextKey &key);
Datum key_datum(const UuidKey &key);
Datum key_datum(const DateKey &key);

void key_to_json(const TextKey &key, JsonWriter &out);
void key_to_json(const UuidKey &key, JsonWriter &out);
void key_to_json(const DateKey &key, JsonWriter &out);

void key_from_json(const JsonValue &json, TextKey &key, Workspace &scratch);
void key_from_json(const JsonValue &json, UuidKey &key, Workspace &scratch);
void key_from_json(const JsonValue &json, DateKey &key, Workspace &scratch);

// Refuses a well-formed key that this server cannot hold.
void check_key(const TextKey &key, const ByteReader &in);
void check_key(const TallyKey auto & /*key*/, const ByteReader & /*in*/) {}

// The point `proportion` of the way between two values, as percentile_cont finds it.
Datum interpolated_datum(const NumericKey &lower, const NumericKey &upper, double proportion);
Datum interpolated_datum(const FloatKey &lower, const FloatKey &upper, double proportion);
Datum interpolated_datum(const IntervalKey &lower, const IntervalKey &upper, double proportion);

} // namespace partials
