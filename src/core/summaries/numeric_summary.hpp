// numeric_summary: its numbers and its results.
#pragma once

#include "core/numbers/decimal.hpp"
#include "core/summaries/summary.hpp"

namespace partials {

struct NumericDomain {
    using Sum = Decimal;
    using Value = Decimal;
    static constexpr StateKind kind = StateKind::numeric_summary;
    static constexpr bool has_squares = true;
    static constexpr bool has_nan = true;
    static constexpr bool has_negative_zero = false;

    static Decimal read_sum(ByteReader &in) {
        constexpr size_t longest_sum_of_squares = size_t{120} * 1024;
        const uint64_t scale = in.varint();
        if (scale > uint64_t{2} * numeric_max_scale)
            in.refuse("A scale is larger than any that this state can hold.");
        return {in.raw_integer(longest_sum_of_squares).value(), static_cast<int>(scale)};
    }
    static Decimal read_value(ByteReader &in) { return read_sum(in); }
};

using NumericSummary = Summary<NumericDomain>;

// The built-ins' results, empty where theirs are NULL.
std::optional<Extended<Decimal>> sum_of(const NumericSummary &summary);
std::optional<Extended<Decimal>> mean_of(const NumericSummary &summary);
std::optional<Extended<Decimal>> spread_of(const NumericSummary &summary, Spread spread);

} // namespace partials
