#include "core/numbers/decimal.hpp"

#include <charconv>

namespace partials {
namespace {

constexpr int group_digits = 4;

// The place and the value of the first digit in base 10000, which decide a quotient's scale.
struct LeadingGroup {
    int weight = 0;
    Integer value;

    explicit LeadingGroup(const Decimal &number) {
        if (number.sign() == 0)
            return;
        const Integer magnitude = number.units.abs();
        // log10(2) is a little over 0.30102, so this starts at or below the first digit's place.
        int place = static_cast<int>(int64_t{magnitude.bits() - 1} * 30102 / 100000);
        while (Integer::power_of_ten(place + 1) <= magnitude)
            ++place;
        weight = (place - number.scale) >> 2;
        const int below = number.scale + group_digits * weight;
        value = below > 0 ? magnitude.divide(Integer::power_of_ten(below)).quotient
                          : magnitude * Integer::power_of_ten(-below);
    }
};

// PostgreSQL aims at 16 significant digits by an estimate from the leading groups, but gives no
// fewer places than the dividend has and no more than 1000.
int quotient_scale(const Decimal &dividend, const Integer &divisor) {
    constexpr int significant_digits = 16;
    constexpr int most_places = 1000;
    const LeadingGroup top(dividend);
    const LeadingGroup bottom(Decimal{divisor});
    const int weight = top.weight - bottom.weight - (top.value <= bottom.value ? 1 : 0);
    return std::min(std::max(significant_digits - group_digits * weight, dividend.scale),
                    most_places);
}

// Half rounds away from zero.
Integer rounded_quotient(const Integer &dividend, const Integer &divisor) {
    const auto [quotient, remainder] = dividend.divide(divisor);
    return remainder.abs() * 2 >= divisor ? quotient + dividend.sign() : quotient;
}

std::string_view take_digits(std::string_view &text) {
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    text.remove_prefix(digits.size());
    return digits;
}

bool take_one_of(std::string_view &text, std::string_view characters) {
    if (text.empty() || characters.find(text.front()) == std::string_view::npos)
        return false;
    text.remove_prefix(1);
    return true;
}

bool take_sign(std::string_view &text) {
    return !take_one_of(text, "+") && take_one_of(text, "-");
}

} // namespace

DigitGroups::DigitGroups(const Decimal &value) {
    const int fraction_groups = (value.scale + group_digits - 1) / group_digits;
    const Integer whole = value.units_at(fraction_groups * group_digits).abs();
    int dropped = 0;
    const auto append = [&](uint64_t group) {
        if (group == 0 && groups_.empty())
            ++dropped;
        else
            groups_.push_back(static_cast<char16_t>(group));
    };

    if (whole.is_small()) {
        constexpr uint64_t four_groups = powers_of_ten[16];
        auto rest = static_cast<UInt128>(whole.small());
        for (; rest >> 64 != 0; rest /= four_groups) {
            auto low = static_cast<uint64_t>(rest % four_groups);
            for (int i = 0; i < 4; ++i, low /= numeric_base)
                append(low % numeric_base);
        }
        for (auto low = static_cast<uint64_t>(rest); low != 0; low /= numeric_base)
            append(low % numeric_base);
    } else {
        const std::string digits = whole.digits();
        for (size_t end = digits.size(); end > 0;) {
            const size_t start = end - std::min<size_t>(end, group_digits);
            append(std::stoi(digits.substr(start, end - start)));
            end = start;
        }
    }

    std::reverse(groups_.begin(), groups_.end());
    shape_.length = static_cast<int>(groups_.size());
    shape_.weight = groups_.empty() ? 0 : shape_.length + dropped - fraction_groups - 1;
    shape_.scale = value.scale;
    shape_.negative = value.sign() < 0;
}

NumericView DigitGroups::view() const {
    NumericView view = shape_;
    view.groups = reinterpret_cast<const uint8_t *>(groups_.data());
    return view;
}

Decimal at_scale(const Integer &whole, int exponent, int scale) {
    const int shift = exponent + scale;
    return {shift >= 0 ? whole * Integer::power_of_ten(shift)
                       : whole.divide(Integer::power_of_ten(-shift)).quotient,
            scale};
}

Decimal to_decimal(const NumericView &finite) {
    if (int64_t units = 0; finite.small_units(units))
        return {units, finite.scale};
    const Integer whole =
        join_groups(0, finite.length, [&](int i) { return finite.group(finite.length - 1 - i); });
    return at_scale(finite.negative ? -whole : whole,
                    group_digits * (finite.weight + 1 - finite.length), finite.scale);
}

Extended<Decimal> to_extended(const NumericView &value) {
    return {value.category, value.category == Category::finite ? to_decimal(value) : Decimal{}};
}

std::weak_ordering compare(const NumericView &a, const NumericView &b) {
    const auto sign = [](const NumericView &v) { return v.length == 0 ? 0 : v.negative ? -1 : 1; };
    if (sign(a) != sign(b) || sign(a) == 0)
        return sign(a) <=> sign(b);
    int difference = a.weight - b.weight;
    for (int i = 0; difference == 0 && i < std::min(a.length, b.length); ++i)
        difference = a.group(i) - b.group(i);
    return (difference != 0 ? difference : a.length - b.length) * sign(a) <=> 0;
}

Decimal with_least_scale(const Decimal &value, int scale) {
    if (value.scale <= scale)
        return {value.units_at(scale), scale};
    if (value.sign() == 0)
        return {0, scale};
    const std::string digits = value.units.digits();
    const auto zeros = static_cast<int>(digits.size() - 1 - digits.find_last_not_of('0'));
    return at_scale(value.units, -value.scale, std::max(scale, value.scale - zeros));
}

std::string decimal_text(const Decimal &value) {
    std::string text = value.units.digits();
    const auto places = static_cast<size_t>(value.scale);
    if (text.size() <= places)
        text.insert(0, places + 1 - text.size(), '0');
    if (places > 0)
        text.insert(text.size() - places, 1, '.');
    return value.sign() < 0 ? '-' + text : text;
}

std::optional<Decimal> parse_decimal(std::string_view text) {
    constexpr int64_t most_whole_digits = 2 * numeric_max_whole_digits + 19;
    constexpr int64_t most_places = int64_t{2} * numeric_max_scale;

    const bool negative = take_sign(text);
    const std::string_view whole = take_digits(text);
    const std::string_view fraction = take_one_of(text, ".") ? take_digits(text) : "";
    int exponent = 0;
    if (take_one_of(text, "eE")) {
        const bool downward = take_sign(text);
        const std::string_view digits = take_digits(text);
        if (std::from_chars(digits.begin(), digits.end(), exponent).ec != std::errc{})
            return std::nullopt;
        exponent = downward ? -exponent : exponent;
    }
    const int64_t places = std::ssize(fraction) - exponent;
    if (!text.empty() || (whole.empty() && fraction.empty()) || places > most_places ||
        std::ssize(whole) + exponent > most_whole_digits)
        return std::nullopt;

    const Integer units = Integer::from_digits(std::string(whole).append(fraction));
    return at_scale(negative ? -units : units, static_cast<int>(-places),
                    static_cast<int>(std::max<int64_t>(places, 0)));
}

Decimal numeric_quotient(const Decimal &dividend, const Integer &divisor) {
    const int scale = quotient_scale(dividend, divisor);
    if (scale >= dividend.scale)
        return {rounded_quotient(dividend.units_at(scale), divisor), scale};
    const Integer excess = Integer::power_of_ten(dividend.scale - scale);
    return {rounded_quotient(dividend.units, divisor * excess), scale};
}

// The deviation is the root of the variance as already rounded, rounded again to the same scale.
Decimal numeric_spread(int64_t count, const Decimal &sum, const Decimal &squares, Spread spread) {
    const Decimal scatter = count * squares - sum * sum;
    if (scatter.sign() <= 0)
        return {};
    Decimal variance = numeric_quotient(scatter, spread.divisor(count));
    if (!spread.root)
        return variance;
    const Integer square = variance.units_at(2 * variance.scale);
    const Integer root = square.square_root();
    return {square - root * root > root ? root + 1 : root, variance.scale};
}

} // namespace partials
