#include "core/numbers/dyadic.hpp"

#include "core/error.hpp"
#include "core/numbers/decimal.hpp"

#include <charconv>
#include <cmath>
#include <limits>

namespace partials {
namespace {

// A positive number cut short: it lies in [units, units + 1) * 2^exponent.
struct Truncated {
    Integer units;
    int exponent;
    bool inexact;
};

// The quotient's magnitude to at least `bits` bits and at most two more, with an even exponent.
Truncated truncated_quotient(const Dyadic &dividend, const Dyadic &divisor, int bits) {
    const Integer top = dividend.units.abs();
    const Integer bottom = divisor.units.abs();
    int shift = bits - (top.bits() - bottom.bits());
    shift += (divisor.scale - dividend.scale - shift) & 1;
    const bool loses_bits = shift < 0 && top.trailing_zero_bits() < -shift;
    const auto [quotient, remainder] = (shift < 0 ? top >> -shift : top << shift).divide(bottom);
    return {quotient, divisor.scale - dividend.scale - shift, loses_bits || remainder.sign() != 0};
}

// More bits than a double has, so that what was cut off can only break a tie.
constexpr int working_bits = 55;

template <typename Float>
Float round_to(const Truncated &value, bool negative) {
    using Limits = std::numeric_limits<Float>;
    constexpr int least_exponent = Limits::min_exponent - Limits::digits;
    const auto units = static_cast<uint64_t>(value.units.small());
    const int excess =
        std::clamp(least_exponent - value.exponent, bit_length(units) - Limits::digits, 63);
    const uint64_t half = uint64_t{1} << (excess - 1);
    const uint64_t rest = units & (2 * half - 1);
    uint64_t kept = units >> excess;
    if (rest > half || (rest == half && (value.inexact || kept % 2 != 0)))
        ++kept;

    const Float result = std::ldexp(static_cast<Float>(kept), value.exponent + excess);
    if (std::isinf(result))
        throw Error(sqlstate::out_of_range, "value out of range: overflow",
                    "The exact result is too large for its floating-point type.",
                    "Cast the values to numeric first.");
    return negative ? -result : result;
}

template <typename Float>
Float quotient_as(const Dyadic &dividend, const Dyadic &divisor) {
    if (dividend.sign() == 0)
        return 0;
    return round_to<Float>(truncated_quotient(dividend, divisor, working_bits),
                           dividend.sign() != divisor.sign());
}

Integer power_of_five(int exponent) {
    return Integer::power_of_ten(exponent) >> exponent;
}

} // namespace

Category category_of(double value) {
    if (std::isinf(value))
        return value < 0 ? Category::negative_infinity : Category::positive_infinity;
    return std::isnan(value) ? Category::nan : Category::finite;
}

double to_double(const Extended<double> &value) {
    using Limits = std::numeric_limits<double>;
    if (value.is_finite())
        return value.value;
    if (value.category == Category::nan)
        return Limits::quiet_NaN();
    return value.category == Category::positive_infinity ? Limits::infinity() : -Limits::infinity();
}

Dyadic to_dyadic(double finite) {
    const SplitDouble split(finite);
    const Int128 mantissa = split.mantissa;
    return reduced({split.negative ? -mantissa : mantissa, -split.exponent});
}

Dyadic reduced(const Dyadic &value) {
    if (value.sign() == 0)
        return {};
    const int zeros = value.units.trailing_zero_bits();
    return zeros == 0 ? value : Dyadic{value.units >> zeros, value.scale - zeros};
}

float round_to_float(const Dyadic &value) {
    return quotient_as<float>(value, {1});
}

double round_quotient(const Dyadic &dividend, const Dyadic &divisor) {
    return quotient_as<double>(dividend, divisor);
}

double round_root_of_quotient(const Dyadic &dividend, const Dyadic &divisor) {
    if (dividend.sign() == 0)
        return 0;
    const Truncated square = truncated_quotient(dividend, divisor, 2 * working_bits);
    const Integer root = square.units.square_root();
    return round_to<double>(
        {root, square.exponent / 2, square.inexact || root * root != square.units}, false);
}

std::string double_text(double finite) {
    // As the server prints a double: plain notation for magnitudes that people write so.
    const bool plain = finite == 0 || (std::abs(finite) >= 1e-4 && std::abs(finite) < 1e15);
    std::array<char, 32> text{};
    const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
    return {text.data(), std::to_chars(text.begin(), text.end(), finite, format).ptr};
}

std::optional<double> parse_double(std::string_view text) {
    double value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc{} || end != text.end() || !std::isfinite(value))
        return std::nullopt;
    return value;
}

std::string dyadic_text(const Dyadic &value) {
    const Dyadic odd = reduced(value);
    const int bits = odd.units.bits();
    if (bits <= std::numeric_limits<double>::digits && odd.scale <= double_max_scale &&
        bits - odd.scale <= double_max_exponent) {
        std::string shortest = double_text(round_quotient(odd));
        if (parse_dyadic(shortest) == odd)
            return shortest;
    }
    if (odd.scale <= 0)
        return decimal_text({odd.units << -odd.scale, 0});
    return decimal_text({odd.units * power_of_five(odd.scale), odd.scale});
}

std::optional<Dyadic> parse_dyadic(std::string_view text) {
    const std::optional<Decimal> decimal = parse_decimal(text);
    if (!decimal)
        return std::nullopt;
    const auto [units, remainder] = decimal->units.divide(power_of_five(decimal->scale));
    if (remainder.sign() == 0)
        return reduced({units, decimal->scale});
    const std::optional<double> nearest = parse_double(text);
    return nearest ? std::optional(to_dyadic(*nearest)) : std::nullopt;
}

} // namespace partials
