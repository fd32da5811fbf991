// Summaries of rows are exact, but adopted ones carry their rollup's rounding errors. So the checks
// here leave a margin, each in a form that merging preserves.
#include "core/float_summary.hpp"

#include "core/summary_rules.hpp"

#include <limits>

namespace partials {
namespace {

// The largest relative error that a sum in floating point is believed to have.
const Dyadic widest_error{1, 10};

// A variance of zero needs squares of sum^2 / count, which is seldom a binary fraction. It is
// stored this closely from below, and the results treat what is missing as nothing.
constexpr int zero_variance_bits = 100;

bool is_negative_zero(double value) {
    return value == 0 && std::signbit(value);
}

constexpr int double_bits = std::numeric_limits<double>::digits;
constexpr int real_bits = std::numeric_limits<float>::digits;

// The relative error of sums like these, had they been added up with `precision` bits.
Dyadic rounding_error(const FloatSummary &summary, int precision = double_bits) {
    return std::min(widest_error, Dyadic{Int128{summary.counts.finite()} + 2, precision - 2});
}

Dyadic squares_error(const FloatSummary &summary, int precision = double_bits) {
    const Dyadic underflow{summary.counts.finite(), double_max_scale};
    return rounding_error(summary, precision) * summary.squares + underflow;
}

// Sums that a `real` can hold may have been added up as such.
int likely_precision(const FloatSummary &summary) {
    const int bits = std::max(summary.sum.units.bits(), summary.squares.units.bits());
    return bits <= real_bits ? real_bits : double_bits;
}

Dyadic sum_error(const FloatSummary &summary) {
    const Dyadic largest = to_dyadic(std::max(std::abs(summary.min), std::abs(summary.max)));
    return rounding_error(summary) * (summary.sum.abs() + summary.counts.finite() * largest);
}

bool implies_negative_variance(const Dyadic &squared_sum, const Dyadic &scatter) {
    return scatter.sign() < 0 && scatter.abs() > Dyadic{1, zero_variance_bits} * squared_sum;
}

Dyadic squares_without_variance(int64_t count, const Dyadic &squared_sum) {
    constexpr int finest = 2 * double_max_scale;
    const int scale = std::min(squared_sum.scale + zero_variance_bits + 64, finest);
    const auto [units, remainder] = squared_sum.units_at(scale).divide(count);
    return reduced({scale == finest && remainder.sign() != 0 ? units + 1 : units, scale});
}

} // namespace

void write_dyadic(ByteWriter &out, const Dyadic &value) {
    const Dyadic odd = reduced(value);
    out.signed_varint(-odd.scale);
    out.integer(odd.units);
}

Dyadic json_dyadic(const JsonValue &json, StateKind kind) {
    const std::optional<Dyadic> value = parse_dyadic(json_number(json, kind));
    if (!value)
        refuse_json_number(json, kind);
    return *value;
}

bool in_double_range(const Dyadic &sum, int64_t count, int factors) {
    const int limit = factors * double_max_exponent;
    return sum.scale <= factors * double_max_scale &&
           ((count > 0 && sum.units.bits() - sum.scale <= limit) ||
            sum.abs() <= Dyadic{count, -limit});
}

template <>
struct Rules<FloatDomain> {
    static constexpr auto write_sum = write_dyadic;
    static void write_value(ByteWriter &out, double value) {
        out.fixed64(std::bit_cast<uint64_t>(value));
    }

    static Dyadic sum_from_json(const JsonValue &json) {
        return json_dyadic(json, FloatDomain::kind);
    }
    static double value_from_json(const JsonValue &json) {
        const std::optional<double> value = parse_double(json_number(json, FloatDomain::kind));
        if (!value)
            refuse_json_number(json, FloatDomain::kind);
        return *value;
    }

    static void sum_to_json(JsonWriter &out, const Dyadic &sum) { out.literal(dyadic_text(sum)); }
    static void value_to_json(JsonWriter &out, double value) { out.literal(double_text(value)); }

    static constexpr auto to_sum = to_dyadic;
    static bool less(double a, double b) { return a < b; }

    static bool may_be_all_negative_zero(const FloatSummary &summary) {
        return summary.counts.all_finite() && summary.sum.sign() == 0 &&
               summary.squares.sign() == 0 &&
               (!summary.parts.min || is_negative_zero(summary.min)) &&
               (!summary.parts.max || is_negative_zero(summary.max));
    }

    static void settle(FloatSummary &summary, const FloatSummary *minuend) {
        summary.negative_zero = summary.negative_zero && may_be_all_negative_zero(summary);
        summary.sum = reduced(summary.sum);
        summary.squares = reduced(summary.squares);
        if (!summary.parts.squares)
            return;
        const int64_t count = summary.counts.finite();
        const Dyadic squared_sum = summary.sum * summary.sum;
        const Dyadic scatter = count * summary.squares - squared_sum;
        const bool wrong = count == 1 || implies_negative_variance(squared_sum, scatter);
        const Dyadic error = minuend != nullptr ? squares_error(*minuend)
                                                : squares_error(summary, likely_precision(summary));
        if (wrong && scatter.abs() <= count * error)
            summary.squares = squares_without_variance(count, squared_sum);
    }

    static bool is_nothing(const FloatSummary &summary, const FloatSummary &minuend) {
        return summary.sum.abs() <= sum_error(minuend) &&
               summary.squares.abs() <= squares_error(minuend);
    }

    static bool mean_within_extremes(const FloatSummary &summary) {
        const auto beyond = [&](double extreme, int side) {
            const Dyadic bound = summary.counts.finite() * to_dyadic(extreme);
            const Dyadic excess = summary.sum - bound;
            return excess.sign() == side && excess.abs() > widest_error * bound.abs();
        };
        return !(summary.parts.min && beyond(summary.min, -1)) &&
               !(summary.parts.max && beyond(summary.max, 1));
    }

    static const char *range_fault(const FloatSummary &summary) {
        const int64_t count = summary.counts.finite();
        return in_double_range(summary.sum, count, 1) && in_double_range(summary.squares, count, 2)
                   ? nullptr
                   : "A sum is beyond the range or the precision of double precision.";
    }

    static const char *shape_fault(const FloatSummary &summary) {
        if (summary.negative_zero && !may_be_all_negative_zero(summary))
            return "The sum is -0, but not every value is.";
        if (!summary.parts.squares)
            return nullptr;
        const int64_t count = summary.counts.finite();
        const Dyadic squared_sum = summary.sum * summary.sum;
        const Dyadic scatter = count * summary.squares - squared_sum;
        if (implies_negative_variance(squared_sum, scatter))
            return "The sum of squares is too small: the variance would be negative.";
        if (count == 1 && scatter.sign() != 0)
            return "The sum of squares is too large for the other parts.";
        return nullptr;
    }
};

template struct Summary<FloatDomain>;

std::optional<double> float_mean(const Counts &counts, const Dyadic &sum) {
    if (counts.total == 0)
        return std::nullopt;
    if (!counts.all_finite())
        return to_double({counts.sum_category()});
    return round_quotient(sum, {counts.total});
}

std::optional<double> sum_of(const FloatSummary &summary) {
    if (summary.counts.total == 0 || !summary.counts.all_finite())
        return mean_of(summary);
    return summary.negative_zero ? -0.0 : round_quotient(summary.sum);
}

std::optional<float> real_sum_of(const FloatSummary &summary) {
    if (summary.counts.total == 0 || !summary.counts.all_finite() || summary.negative_zero)
        return sum_of(summary);
    return round_to_float(summary.sum);
}

std::optional<double> mean_of(const FloatSummary &summary) {
    return float_mean(summary.counts, summary.sum);
}

std::optional<double> spread_of(const FloatSummary &summary, Spread spread) {
    const int64_t count = summary.counts.total;
    summary.require(Part::sum_squares);
    if (!spread.is_defined_for(count))
        return std::nullopt;
    if (!summary.counts.all_finite())
        return to_double({Category::nan});
    const Dyadic scatter = count * summary.squares - summary.sum * summary.sum;
    if (scatter.sign() <= 0)
        return 0;
    const Dyadic divisor{spread.divisor(count)};
    return spread.root ? round_root_of_quotient(scatter, divisor)
                       : round_quotient(scatter, divisor);
}

} // namespace partials
