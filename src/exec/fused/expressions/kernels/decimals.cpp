// Numerics in 64-bit fixed point, with the scales that the server gives.
//
// A quotient has 16 digits or more and seldom fits, so it is computed only where it is rounded at
// once, as in floor(a / b).
#include <algorithm>

#include "core/numbers/numeric_view.hpp"
#include "exec/fused/expressions/kernels/mapping.hpp"

extern "C" {
#include "utils/fmgroids.h"
}

namespace partials::fused {

namespace {

constexpr int max_scale = DecimalVector::max_scale;

// A double holds every integer below this.
constexpr int64 below_16_digits = int64{1} << 53;

bool is_short(int64 units) {
    return units > -below_16_digits && units < below_16_digits;
}

bool shift_left(int64 &units, int64 places) {
    return places <= max_scale && !__builtin_mul_overflow(units, powers_of_ten[places], &units);
}

[[gnu::always_inline]] inline bool align(FixedPoint &a, FixedPoint &b) {
    const int scale = std::max(a.scale, b.scale);
    return !__builtin_mul_overflow(a.units, powers_of_ten[scale - std::exchange(a.scale, scale)],
                                   &a.units) &&
           !__builtin_mul_overflow(b.units, powers_of_ten[scale - std::exchange(b.scale, scale)],
                                   &b.units);
}

[[gnu::always_inline]] inline bool add(FixedPoint &result, FixedPoint a, FixedPoint b) {
    result.scale = std::max(a.scale, b.scale);
    return align(a, b) && !__builtin_add_overflow(a.units, b.units, &result.units);
}

[[gnu::always_inline]] inline bool subtract(FixedPoint &result, FixedPoint a, FixedPoint b) {
    result.scale = std::max(a.scale, b.scale);
    return align(a, b) && !__builtin_sub_overflow(a.units, b.units, &result.units);
}

[[gnu::always_inline]] inline bool multiply(FixedPoint &result, FixedPoint a, FixedPoint b) {
    result.scale = a.scale + b.scale;
    return !__builtin_mul_overflow(a.units, b.units, &result.units) && result.scale <= max_scale;
}

bool whole_quotient(FixedPoint &result, FixedPoint a, FixedPoint b) {
    if (!align(a, b) || b.units == 0 || a.units == PG_INT64_MIN)
        return false;
    result = {a.units / b.units, 0};
    return true;
}

bool modulo(FixedPoint &result, FixedPoint a, FixedPoint b) {
    if (!align(a, b) || b.units == 0 || a.units == PG_INT64_MIN)
        return false;
    result = {a.units % b.units, a.scale};
    return true;
}

bool negate(FixedPoint &result, FixedPoint value) {
    return subtract(result, {0, 0}, value);
}

bool absolute(FixedPoint &result, FixedPoint value) {
    const bool has_negative = negate(result, value);
    result.units = std::max(result.units, value.units);
    return has_negative;
}

bool sign(FixedPoint &result, FixedPoint value) {
    result = {int{value.units > 0} - int{value.units < 0}, 0};
    return true;
}

enum class Rounding : uint8 { down, up, to_zero, nearest };

// For a positive divisor.
template <Rounding How>
int64 divided(int64 value, int64 divisor) {
    const int64 quotient = value / divisor;
    const int64 rest = value % divisor;
    if constexpr (How == Rounding::down)
        return quotient - int{rest < 0};
    if constexpr (How == Rounding::up)
        return quotient + int{rest > 0};
    const int64 half = divisor - divisor / 2;
    return How == Rounding::to_zero ? quotient : quotient + int{rest >= half} - int{-rest >= half};
}

template <Rounding How>
[[gnu::always_inline]] inline bool to_places(FixedPoint &result, FixedPoint value, int64 places) {
    if (places > max_scale || value.scale - places > max_scale)
        return false;
    result = {value.units, static_cast<int>(std::max<int64>(places, 0))};
    if (places >= value.scale)
        return shift_left(result.units, places - value.scale);
    result.units = divided<How>(value.units, powers_of_ten[value.scale - places]);
    return shift_left(result.units, result.scale - places);
}

template <Rounding How>
bool to_whole(FixedPoint &result, FixedPoint value) {
    return to_places<How>(result, value, 0);
}

// The server rounds twice, first to at least 16 digits. With a dividend of fewer, the true quotient
// is on a boundary of the second rounding or too far from it for the first to matter.
template <Rounding How>
[[gnu::always_inline]] inline bool quotient_to_places(FixedPoint &result, FixedPoint a,
                                                      FixedPoint b, int64 places) {
    const int64 shift = places + b.scale - a.scale;
    if (places < 0 || places > max_scale ||
        !(shift >= 0 ? shift_left(a.units, shift) : shift_left(b.units, -shift)) ||
        !is_short(a.units) || b.units == 0 || b.units == PG_INT64_MIN)
        return false;
    result = {divided<How>(b.units < 0 ? -a.units : a.units, std::abs(b.units)),
              static_cast<int>(places)};
    return true;
}

template <Rounding How>
bool quotient_to_whole(FixedPoint &result, FixedPoint a, FixedPoint b) {
    return quotient_to_places<How>(result, a, b, 0);
}

// A modifier holds the precision above the scale. A negative scale looks like a huge one here.
int scale_in(int64 modifier) {
    return static_cast<int>((modifier - VARHDRSZ) & 0xFFFF);
}

bool has_precision(FixedPoint value, int64 modifier) {
    const int64 precision = (modifier - VARHDRSZ) >> 16;
    return precision > max_scale || (precision > 0 && value.units < powers_of_ten[precision] &&
                                     value.units > -powers_of_ten[precision]);
}

bool to_modifier(FixedPoint &result, FixedPoint value, int64 modifier) {
    return to_places<Rounding::nearest>(result, value, scale_in(modifier)) &&
           has_precision(result, modifier);
}

bool quotient_to_modifier(FixedPoint &result, FixedPoint a, FixedPoint b, int64 modifier) {
    return quotient_to_places<Rounding::nearest>(result, a, b, scale_in(modifier)) &&
           has_precision(result, modifier);
}

template <typename Integer>
bool to_integer(int64 &result, FixedPoint value) {
    result = value.scale == 0 ? value.units
                              : divided<Rounding::nearest>(value.units, powers_of_ten[value.scale]);
    return fits<Integer>(result);
}

template <typename Integer>
bool quotient_to_integer(int64 &result, FixedPoint a, FixedPoint b) {
    FixedPoint whole{};
    return quotient_to_whole<Rounding::nearest>(whole, a, b) && to_integer<Integer>(result, whole);
}

bool from_integer(FixedPoint &result, int64 value) {
    result = {value, 0};
    return true;
}

// Both operands are exact, so the quotient is the nearest double, as the server's strtod() gives.
bool to_double(double &result, FixedPoint value) {
    result = static_cast<double>(value.units) / static_cast<double>(powers_of_ten[value.scale]);
    return is_short(value.units);
}

bool width_bucket(int64 &result, FixedPoint value, FixedPoint low, FixedPoint high, int64 count) {
    FixedPoint distance{};
    FixedPoint width{};
    if (!subtract(distance, value, low) || !subtract(width, high, low) || !align(distance, width) ||
        width.units <= 0 || count <= 0 || count >= PG_INT32_MAX)
        return false;
    if (distance.units < 0 || distance.units >= width.units) {
        result = distance.units < 0 ? 0 : count + 1;
        return true;
    }
    if (__builtin_mul_overflow(distance.units, count, &result) || !is_short(result))
        return false;
    result = result / width.units + 1;
    return true;
}

// For a call whose first argument is a quotient: its dividend and divisor, and the other arguments.
const List *of_quotient(Expr *call) {
    const List *arguments = function_call(call).arguments;
    const FunctionCall inner = function_call(nth<Expr>(arguments, 0));
    if (inner.function != F_NUMERIC_DIV)
        return NIL;
    return list_concat_copy(inner.arguments, list_copy_tail(arguments, 1));
}

using enum Rounding;

} // namespace

const Kernels numeric_kernels{
    {by_function<add>, {F_NUMERIC_ADD}},
    {by_function<subtract>, {F_NUMERIC_SUB}},
    {by_function<multiply>, {F_NUMERIC_MUL}},
    {by_function<whole_quotient>, {F_DIV, F_NUMERIC_DIV_TRUNC}},
    {by_function<modulo>, {F_NUMERIC_MOD, F_MOD_NUMERIC_NUMERIC}},
    {by_function<negate>, {F_NUMERIC_UMINUS}},
    {by_function<absolute>, {F_NUMERIC_ABS, F_ABS_NUMERIC}},
    {by_function<sign>, {F_SIGN_NUMERIC}},
    {by_function<quotient_to_whole<down>>, {F_FLOOR_NUMERIC}, of_quotient},
    {by_function<quotient_to_whole<up>>, {F_CEIL_NUMERIC, F_CEILING_NUMERIC}, of_quotient},
    {by_function<quotient_to_places<nearest>>, {F_ROUND_NUMERIC_INT4}, of_quotient},
    {by_function<quotient_to_places<to_zero>>, {F_TRUNC_NUMERIC_INT4}, of_quotient},
    {by_function<quotient_to_modifier>, {F_NUMERIC_NUMERIC_INT4}, of_quotient},
    {by_function<quotient_to_integer<int32>>, {F_INT4_NUMERIC}, of_quotient},
    {by_function<quotient_to_integer<int64>>, {F_INT8_NUMERIC}, of_quotient},
    {by_function<to_whole<down>>, {F_FLOOR_NUMERIC}},
    {by_function<to_whole<up>>, {F_CEIL_NUMERIC, F_CEILING_NUMERIC}},
    {by_function<to_places<nearest>>, {F_ROUND_NUMERIC_INT4}},
    {by_function<to_places<to_zero>>, {F_TRUNC_NUMERIC_INT4}},
    {by_function<to_modifier>, {F_NUMERIC_NUMERIC_INT4}},
    {by_function<to_integer<int16>>, {F_INT2_NUMERIC}},
    {by_function<to_integer<int32>>, {F_INT4_NUMERIC}},
    {by_function<to_integer<int64>>, {F_INT8_NUMERIC}},
    {by_function<from_integer>, {F_NUMERIC_INT2, F_NUMERIC_INT4, F_NUMERIC_INT8}},
    {by_function<to_double>, {F_FLOAT8_NUMERIC}},
    {by_function<width_bucket>, {F_WIDTH_BUCKET_NUMERIC_NUMERIC_NUMERIC_INT4}},
};

} // namespace partials::fused
