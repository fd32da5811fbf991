// Exact fractions whose denominator is a power of ten (Decimal) or of two (Dyadic).
#pragma once

#include "core/numbers/integer.hpp"

#include <algorithm>

namespace partials {

// units / Radix^scale. As with `numeric`, a sum has the larger scale and a product their total.
template <int Radix>
struct Exact {
    Integer units;
    int scale = 0;

    // The units at a scale that is no smaller.
    Integer units_at(int larger) const {
        if (larger == scale)
            return units;
        if constexpr (Radix == 2)
            return units << (larger - scale);
        else
            return units * Integer::power_of_ten(larger - scale);
    }

    int sign() const { return units.sign(); }
    Exact abs() const { return {units.abs(), scale}; }

    friend Exact operator+(const Exact &a, const Exact &b) {
        if (a.scale == b.scale)
            return {a.units + b.units, a.scale};
        const int scale = std::max(a.scale, b.scale);
        return {a.units_at(scale) + b.units_at(scale), scale};
    }
    friend Exact operator-(const Exact &a, const Exact &b) { return a + Exact{-b.units, b.scale}; }
    friend Exact operator*(const Exact &a, const Exact &b) {
        return {a.units * b.units, a.scale + b.scale};
    }
    friend Exact operator*(const Integer &a, const Exact &b) { return {a * b.units, b.scale}; }

    friend std::weak_ordering operator<=>(const Exact &a, const Exact &b) {
        if (a.scale == b.scale)
            return a.units <=> b.units;
        const int scale = std::max(a.scale, b.scale);
        return a.units_at(scale) <=> b.units_at(scale);
    }
    friend bool operator==(const Exact &a, const Exact &b) { return std::is_eq(a <=> b); }
};

using Decimal = Exact<10>; // its scale is never negative
using Dyadic = Exact<2>;

// What a value is, in the order in which PostgreSQL sorts.
enum class Category : uint8_t { negative_infinity, finite, positive_infinity, nan };

// A number or one of the special values, whose `value` means nothing.
template <typename Number>
struct Extended {
    Category category = Category::finite;
    Number value{};

    bool is_finite() const { return category == Category::finite; }
};

} // namespace partials
