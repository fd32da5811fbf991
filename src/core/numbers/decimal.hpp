// Decimals to and from `numeric` and text, and PostgreSQL's rules for rounding them.
#pragma once

#include "core/numbers/numeric_view.hpp"

#include <optional>

namespace partials {

// The digits of a Decimal in base 10000, owned.
class DigitGroups {
public:
    explicit DigitGroups(const Decimal &value);
    NumericView view() const;

private:
    std::u16string groups_; // a string, because short ones need no allocation
    NumericView shape_;
};

// The sum of group(i) * 10000^i for i in [from, to), over 10000^from. Groups may be of any size.
template <typename Group>
Integer join_groups(int from, int to, Group group) {
    if (to - from <= 1)
        return to > from ? Integer(group(from)) : Integer();
    const int middle = from + (to - from) / 2;
    return join_groups(middle, to, group) * Integer::power_of_ten(4 * (middle - from)) +
           join_groups(from, middle, group);
}

// whole * 10^exponent, which has at most `scale` places.
Decimal at_scale(const Integer &whole, int exponent, int scale);

Decimal to_decimal(const NumericView &finite);
Extended<Decimal> to_extended(const NumericView &value);

// Orders finite values as numbers, and equal ones not at all.
std::weak_ordering compare(const NumericView &a, const NumericView &b);

// The value with trailing zeros removed or added, at the least scale that is at least `scale`.
Decimal with_least_scale(const Decimal &value, int scale);

// Plain notation, with `scale` places.
std::string decimal_text(const Decimal &value);

// Reads [sign] digits [. digits] [e [sign] digits], with the scale that `numeric` would give it.
// Empty if the text is anything else, or needs more digits than a sum of squares can have.
std::optional<Decimal> parse_decimal(std::string_view text);

// The quotient with the digits and scale of the `/` operator. `divisor` is positive.
Decimal numeric_quotient(const Decimal &dividend, const Integer &divisor);

// Which of var_pop, var_samp, stddev_pop and stddev_samp.
struct Spread {
    bool sample;
    bool root;

    bool is_defined_for(int64_t count) const { return count > (sample ? 1 : 0); }
    Integer divisor(int64_t count) const { return Int128{count} * (sample ? count - 1 : count); }
};

inline constexpr Spread var_samp{true, false};
inline constexpr Spread var_pop{false, false};
inline constexpr Spread stddev_samp{true, true};
inline constexpr Spread stddev_pop{false, true};

// The digits and scale of the built-in aggregate, for a count for which it is defined.
Decimal numeric_spread(int64_t count, const Decimal &sum, const Decimal &squares, Spread spread);

} // namespace partials
