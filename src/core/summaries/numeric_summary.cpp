#include "core/summaries/numeric_summary.hpp"

#include "core/summaries/summary_rules.hpp"

namespace partials {
namespace {

// True if `count` products of `factors` numerics each can add up to `sum`, by its size and scale.
bool in_numeric_range(const Decimal &sum, int64_t count, int factors) {
    const int digits = factors * numeric_max_whole_digits;
    if (sum.scale > factors * numeric_max_scale)
        return false;
    return sum.units.bits() < 3 * digits ||
           sum.abs() < count * Decimal{Integer::power_of_ten(digits)};
}

} // namespace

template <>
struct Rules<NumericDomain> {
    static void write_sum(ByteWriter &out, const Decimal &value) {
        out.varint(value.scale);
        out.integer(value.units);
    }

    static Decimal sum_from_json(const JsonValue &json) {
        const auto value = parse_decimal(json_number(json, NumericDomain::kind));
        if (!value)
            refuse_json_number(json, NumericDomain::kind);
        return *value;
    }

    static void sum_to_json(JsonWriter &out, const Decimal &value) {
        out.literal(decimal_text(value));
    }

    static constexpr auto write_value = write_sum;
    static constexpr auto value_from_json = sum_from_json;
    static constexpr auto value_to_json = sum_to_json;

    static Decimal to_sum(const Decimal &value) { return value; }
    static bool less(const Decimal &a, const Decimal &b) { return a < b; }

    static void settle(NumericSummary &summary) {
        summary.squares = with_least_scale(summary.squares, 2 * summary.sum.scale);
    }

    static bool is_nothing(const NumericSummary &summary) {
        return summary.sum.sign() == 0 && summary.squares.sign() == 0;
    }

    static bool mean_within_extremes(const NumericSummary &summary) {
        const int64_t count = summary.counts.finite();
        return (!summary.parts.min || count * summary.min <= summary.sum) &&
               (!summary.parts.max || summary.sum <= count * summary.max);
    }

    static const char *range_fault(const NumericSummary &summary) {
        const int64_t count = summary.counts.finite();
        const bool fits =
            in_numeric_range(summary.sum, count, 1) && in_numeric_range(summary.min, 1, 1) &&
            in_numeric_range(summary.max, 1, 1) && in_numeric_range(summary.squares, count, 2);
        return fits ? nullptr : "A part is beyond the range or the scale of numeric.";
    }

    static const char *shape_fault(const NumericSummary &summary) {
        const auto &[counts, parts, negative_zero, sum, min, max, squares] = summary;
        const int64_t count = counts.finite();
        if (count == 1 && ((parts.min && min != sum) || (parts.max && max != sum)))
            return "There is one value, but an extreme differs from the sum.";
        if (parts.min && parts.max &&
            (sum < (count - 1) * min + max || sum > (count - 1) * max + min))
            return "No values with this count, minimum and maximum have this sum.";
        if (!parts.squares)
            return nullptr;

        if (squares.scale != 2 * sum.scale &&
            squares.scale != with_least_scale(squares, 2 * sum.scale).scale)
            return "The sum of squares is not at its canonical scale.";
        const int scatter = (count * squares - sum * sum).sign();
        if (scatter < 0)
            return "The sum of squares is too small: the variance would be negative.";
        // No term of the sum of (max - x) * (x - min) is negative.
        if ((count == 1 && scatter > 0) ||
            (parts.min && parts.max && squares > (min + max) * sum - count * (min * max)))
            return "The sum of squares is too large for the other parts.";
        return nullptr;
    }
};

template struct Summary<NumericDomain>;

std::optional<Extended<Decimal>> sum_of(const NumericSummary &summary) {
    if (summary.counts.total == 0)
        return std::nullopt;
    return Extended<Decimal>{summary.counts.sum_category(), summary.sum};
}

std::optional<Extended<Decimal>> mean_of(const NumericSummary &summary) {
    std::optional<Extended<Decimal>> mean = sum_of(summary);
    if (mean && mean->is_finite())
        mean->value = numeric_quotient(summary.sum, summary.counts.total);
    return mean;
}

std::optional<Extended<Decimal>> spread_of(const NumericSummary &summary, Spread spread) {
    summary.require(Part::sum_squares);
    if (!spread.is_defined_for(summary.counts.total))
        return std::nullopt;
    if (!summary.counts.all_finite())
        return Extended<Decimal>{Category::nan};
    return Extended<Decimal>{
        .value = numeric_spread(summary.counts.total, summary.sum, summary.squares, spread)};
}

} // namespace partials
