// Summaries of rows are exact, but adopted ones carry their rollup's rounding errors. So the checks
// here leave a margin, each in a form that merging preserves.
#include "core/summaries/float_summary.hpp"

#include "core/summaries/summary_rules.hpp"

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
Dyadic rounding_error(const FloatSummary &summary, int precision) {
    return std::min(widest_error, Dyadic{Int128{summary.counts.finite()} + 2, precision - 2});
}

Dyadic underflow_error(const FloatSummary &summary) {
    return {summary.counts.finite(), double_max_scale};
}

Dyadic squares_error(const FloatSummary &summary, int precision) {
    return rounding_error(summary, precision) * summary.squares + underflow_error(summary);
}

Dyadic largest_extreme(const FloatSummary &summary) {
    return to_dyadic(std::max(std::abs(summary.min), std::abs(summary.max)));
}

// The sum of the absolute values, from above where the parts tell. A sum's error grows with it.
Dyadic magnitude(const FloatSummary &summary) {
    const int64_t count = summary.counts.finite();
    if (!summary.parts.squares || summary.squares.sign() == 0)
        return summary.sum.abs() + count * largest_extreme(summary);
    const Dyadic square = count * summary.squares;
    return {1, (square.scale - square.units.bits()) >> 1};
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

// Sums that a `real` can hold may have been added up as such. Where there is no variance, the
// squares may have been replaced since, and tell nothing.
int likely_precision(const FloatSummary &summary) {
    if (summary.sum.units.bits() > real_bits)
        return double_bits;
    const Dyadic squared_sum = summary.sum * summary.sum;
    const Dyadic scatter = summary.counts.finite() * summary.squares - squared_sum;
    const bool no_variance =
        scatter.sign() <= 0 && !implies_negative_variance(squared_sum, scatter);
    return no_variance || summary.squares.units.bits() <= real_bits ? real_bits : double_bits;
}

// No term of the sum of (high - x) * (x - low) is negative.
Dyadic most_squares(const FloatSummary &summary, const Dyadic &low, const Dyadic &high) {
    return (low + high) * summary.sum - summary.counts.finite() * (low * high);
}

// Moves a sum back to a bound that it passes on the given side by no more than `error`.
void pull_back(Dyadic &sum, const Dyadic &bound, int side, const Dyadic &error) {
    const Dyadic excess = sum - bound;
    if (excess.sign() == side && excess.abs() <= error)
        sum = bound;
}

double approximately(const Dyadic &value) {
    const int excess = value.units.is_small() ? 0 : value.units.bits() - 64;
    return std::ldexp(static_cast<double>((value.units >> excess).small()), excess - value.scale);
}

// Spares nearly every state the big numbers of extremes_fault(). The slack is far above the errors
// of this arithmetic and far below the margins there, so what passes here would pass there.
bool plainly_fits_extremes(const FloatSummary &summary) {
    constexpr double slack = 0x1p-30;
    const double min = summary.min;
    const double max = summary.max;
    const double largest = std::max(std::abs(min), std::abs(max));
    if (!summary.parts.min || !summary.parts.max || largest < 0x1p-400 || largest > 0x1p400)
        return false;
    const auto count = static_cast<double>(summary.counts.finite());
    const double sum = approximately(summary.sum);
    const auto below = [](double x) { return x - slack * std::abs(x); };
    const auto above = [](double x) { return x + slack * std::abs(x); };
    return sum >= (count - 1) * below(min) + below(max) &&
           sum <= (count - 1) * above(max) + above(min) &&
           (!summary.parts.squares ||
            approximately(summary.squares) <=
                (min + max) * sum - count * (min * max - slack * largest * largest));
}

// Whether the sums fit the extremes, within the rounding errors of `real`. Those grow with the
// count, so a merge has no less room than its sides had.
const char *extremes_fault(const FloatSummary &summary) {
    if (plainly_fits_extremes(summary))
        return nullptr;
    const auto &[counts, parts, negative_zero, sum, min, max, squares] = summary;
    const int64_t count = counts.finite();
    const Dyadic error = rounding_error(summary, real_bits);
    const auto below = [&](double x) { return to_dyadic(x) - error * to_dyadic(std::abs(x)); };
    const auto above = [&](double x) { return to_dyadic(x) + error * to_dyadic(std::abs(x)); };
    const auto differs = [&](double x) { return summary.sum < below(x) || summary.sum > above(x); };
    if (count == 1 && ((parts.min && differs(min)) || (parts.max && differs(max))))
        return "There is one value, but an extreme differs from the sum.";
    if (!parts.min || !parts.max)
        return nullptr;

    const Dyadic low = below(min);
    const Dyadic high = above(max);
    if (sum < (count - 1) * low + below(max) || sum > (count - 1) * high + above(min))
        return "No values with this count, minimum and maximum have this sum.";
    const Dyadic largest = largest_extreme(summary);
    // Two sums take part, and long ones drift apart by more than the widest error of either.
    const Dyadic margin = count * Dyadic{Int128{count} + 2, real_bits - 4} * largest * largest;
    if (parts.squares &&
        squares > most_squares(summary, low, high) + margin + underflow_error(summary))
        return "The sum of squares is too large for the other parts.";
    return nullptr;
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

    static void settle(FloatSummary &summary) {
        settle_within(summary, squares_error(summary, likely_precision(summary)));
    }

    // A difference inherits the errors of the minuend, which may dwarf what is left. It is moved
    // only if no values could have it, so an exact and honest one never is.
    static void settle_rest(FloatSummary &rest, const FloatSummary &minuend,
                            const FloatSummary &taken) {
        const int precision = likely_precision(minuend);
        const Dyadic in_sum =
            rounding_error(minuend, precision) * std::max(magnitude(minuend), magnitude(taken));
        const Dyadic in_squares = squares_error(minuend, precision);
        const int64_t others = rest.counts.finite() - 1;
        if (others < 0) {
            if (rest.sum.abs() <= in_sum && rest.squares.abs() <= in_squares)
                rest.sum = rest.squares = {};
            return;
        }

        // The old extremes still bound the values, and one that survives is among them.
        const Dyadic min = to_dyadic(minuend.min);
        const Dyadic max = to_dyadic(minuend.max);
        if (minuend.parts.min || (others == 0 && rest.parts.max))
            pull_back(rest.sum, others * min + (rest.parts.max ? max : min), -1, in_sum);
        if (minuend.parts.max || (others == 0 && rest.parts.min))
            pull_back(rest.sum, others * max + (rest.parts.min ? min : max), 1, in_sum);
        if (rest.parts.squares && minuend.parts.min && minuend.parts.max)
            pull_back(rest.squares, most_squares(rest, min, max), 1, in_squares);
        settle_within(rest, in_squares);
    }

    static void settle_within(FloatSummary &summary, const Dyadic &error) {
        summary.negative_zero = summary.negative_zero && may_be_all_negative_zero(summary);
        summary.sum = reduced(summary.sum);
        summary.squares = reduced(summary.squares);
        if (!summary.parts.squares)
            return;
        const int64_t count = summary.counts.finite();
        const Dyadic squared_sum = summary.sum * summary.sum;
        const Dyadic scatter = count * summary.squares - squared_sum;
        const bool wrong = count == 1 || implies_negative_variance(squared_sum, scatter);
        if (wrong && scatter.abs() <= count * error)
            summary.squares = squares_without_variance(count, squared_sum);
    }

    static bool is_nothing(const FloatSummary &summary) {
        return summary.sum.sign() == 0 && summary.squares.sign() == 0;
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
        if (const char *fault = extremes_fault(summary))
            return fault;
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
