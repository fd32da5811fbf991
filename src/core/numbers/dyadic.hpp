// Exact binary fractions to and from floats and text. Every rounding is once, to nearest even.
#pragma once

#include "core/numbers/exact.hpp"

#include <optional>

namespace partials {

// The scale of the smallest subnormal, and the power of two above the largest double.
inline constexpr int double_max_scale = 1074;
inline constexpr int double_max_exponent = 1024;

// A finite double as ±mantissa * 2^exponent.
struct SplitDouble {
    uint64_t mantissa;
    int exponent;
    bool negative;

    explicit SplitDouble(double value) {
        const auto bits = std::bit_cast<uint64_t>(value);
        const auto biased = static_cast<int>(bits >> 52 & 0x7FF);
        mantissa = (bits & ((uint64_t{1} << 52) - 1)) | (biased != 0 ? uint64_t{1} << 52 : 0);
        exponent = std::max(biased, 1) - 1075;
        negative = bits >> 63 != 0;
    }
};

Category category_of(double value);
double to_double(const Extended<double> &value);
Dyadic to_dyadic(double finite);

// The same value with odd units, or zero at scale zero.
Dyadic reduced(const Dyadic &value);

// These three throw where the result is too large for its type.
float round_to_float(const Dyadic &value);
double round_quotient(const Dyadic &dividend, const Dyadic &divisor = {1});
double round_root_of_quotient(const Dyadic &dividend, const Dyadic &divisor);

// The shortest text that reads back as the same finite double.
std::string double_text(double finite);
std::optional<double> parse_double(std::string_view text);

// Text that names a binary fraction means exactly that; any other means the nearest double.
std::string dyadic_text(const Dyadic &value);
std::optional<Dyadic> parse_dyadic(std::string_view text);

} // namespace partials
