// float_summary: its numbers and its results.
#pragma once

#include "core/numbers/decimal.hpp"
#include "core/numbers/dyadic.hpp"
#include "core/summaries/summary.hpp"

#include <cmath>

namespace partials {

// A sum that still lies in the input: units * 2^exponent.
struct RawDyadic {
    // Enough for 2^63 products of two doubles.
    static constexpr size_t max_bytes = (2 * (double_max_scale + double_max_exponent) + 63 + 7) / 8;

    RawInteger units;
    int exponent = 0;

    static RawDyadic read(ByteReader &in) {
        const int64_t exponent = in.signed_varint();
        if (exponent < -2 * int64_t{double_max_scale} || exponent > 2 * double_max_exponent + 63)
            in.refuse("An exponent is beyond any that this state can hold.");
        const RawInteger units = in.raw_integer(max_bytes);
        if (units.magnitude.empty() ? exponent != 0 : units.magnitude[0] % 2 == 0)
            in.refuse("A number is not in its shortest form.");
        return {units, static_cast<int>(exponent)};
    }

    Dyadic value() const { return {units.value(), -exponent}; }
};

void write_dyadic(ByteWriter &out, const Dyadic &value);
Dyadic json_dyadic(const JsonValue &json, StateKind kind);

// True if `count` products of `factors` doubles each can add up to `sum`, by its size and scale.
bool in_double_range(const Dyadic &sum, int64_t count, int factors);

struct FloatDomain {
    using Sum = Dyadic;
    using Value = double;
    static constexpr StateKind kind = StateKind::float_summary;
    static constexpr bool has_squares = true;
    static constexpr bool has_nan = true;
    static constexpr bool has_negative_zero = true;

    static Dyadic read_sum(ByteReader &in) { return RawDyadic::read(in).value(); }
    static double read_value(ByteReader &in) {
        const auto value = std::bit_cast<double>(in.fixed64());
        if (!std::isfinite(value))
            in.refuse("An extreme is not finite.");
        return value;
    }
};

using FloatSummary = Summary<FloatDomain>;

// The true results rounded once, empty where the built-ins' are NULL.
std::optional<double> sum_of(const FloatSummary &summary);
std::optional<float> real_sum_of(const FloatSummary &summary);
std::optional<double> mean_of(const FloatSummary &summary);
std::optional<double> float_mean(const Counts &counts, const Dyadic &sum);
std::optional<double> spread_of(const FloatSummary &summary, Spread spread);

} // namespace partials
