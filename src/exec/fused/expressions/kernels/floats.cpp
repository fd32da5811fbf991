// A result that is not finite, or that may have underflowed, is left to the server.
#include <cmath>
#include <limits>

#include "exec/fused/expressions/kernels/mapping.hpp"

#include "pg/behavior.hpp"

extern "C" {
#include "utils/fmgroids.h"
}

namespace partials::fused {

namespace {

template <typename A, typename B>
bool add(std::common_type_t<A, B> &result, A a, B b) {
    result = a + b;
    return std::isfinite(result);
}

template <typename A, typename B>
bool subtract(std::common_type_t<A, B> &result, A a, B b) {
    result = a - b;
    return std::isfinite(result);
}

template <typename A, typename B>
bool multiply(std::common_type_t<A, B> &result, A a, B b) {
    result = a * b;
    return std::isfinite(result) & ((result != 0) | (a == 0) | (b == 0));
}

template <typename A, typename B>
bool divide(std::common_type_t<A, B> &result, A a, B b) {
    result = a / b;
    return std::isfinite(result) & ((result != 0) | (a == 0));
}

template <typename Float>
bool negate(Float &result, Float value) {
    result = -value;
    return true;
}

template <typename Float>
bool absolute(Float &result, Float value) {
    result = std::fabs(value);
    return true;
}

template <typename To, typename From>
bool convert(To &result, From value) {
    result = static_cast<To>(value);
    return std::isfinite(result) & ((result != 0) | (value == 0));
}

template <typename Integer, typename Float>
bool to_integer(int64 &result, Float value) {
    constexpr auto least = static_cast<Float>(std::numeric_limits<Integer>::min());
    const Float whole = std::rint(value);
    if (!(whole >= least && whole < -least))
        return false;
    result = static_cast<int64>(whole);
    return true;
}

template <double (*Round)(double)>
bool rounded(double &result, double value) {
    result = Round(value);
    return true;
}

// Each version's own arithmetic, which decides the values next to a boundary.
bool width_bucket(int64 &result, double value, double low, double high, int64 count) {
    const auto buckets = static_cast<double>(count);
    if (!(low < high) || !std::isfinite(buckets * (high - low)) || std::isnan(value) ||
        count <= 0 || count >= PG_INT32_MAX)
        return false;
    if (value < low || value >= high) {
        result = value < low ? 0 : count + 1;
        return true;
    }
    if (behavior::divides_buckets_first)
        result = static_cast<int64>(buckets * ((value - low) / (high - low))) + 1;
    else
        result = static_cast<int64>(buckets * (value - low) / (high - low) + 1);
    return result <= count;
}

} // namespace

const Kernels float_kernels{
    {by_function<add<float, float>>, {F_FLOAT4PL}},
    {by_function<add<float, double>>, {F_FLOAT48PL}},
    {by_function<add<double, float>>, {F_FLOAT84PL}},
    {by_function<add<double, double>>, {F_FLOAT8PL}},
    {by_function<subtract<float, float>>, {F_FLOAT4MI}},
    {by_function<subtract<float, double>>, {F_FLOAT48MI}},
    {by_function<subtract<double, float>>, {F_FLOAT84MI}},
    {by_function<subtract<double, double>>, {F_FLOAT8MI}},
    {by_function<multiply<float, float>>, {F_FLOAT4MUL}},
    {by_function<multiply<float, double>>, {F_FLOAT48MUL}},
    {by_function<multiply<double, float>>, {F_FLOAT84MUL}},
    {by_function<multiply<double, double>>, {F_FLOAT8MUL}},
    {by_function<divide<float, float>>, {F_FLOAT4DIV}},
    {by_function<divide<float, double>>, {F_FLOAT48DIV}},
    {by_function<divide<double, float>>, {F_FLOAT84DIV}},
    {by_function<divide<double, double>>, {F_FLOAT8DIV}},
    {by_function<negate<float>>, {F_FLOAT4UM}},
    {by_function<negate<double>>, {F_FLOAT8UM}},
    {by_function<absolute<float>>, {F_FLOAT4ABS, F_ABS_FLOAT4}},
    {by_function<absolute<double>>, {F_FLOAT8ABS, F_ABS_FLOAT8}},
    {by_function<convert<float, int64>>, {F_FLOAT4_INT2, F_FLOAT4_INT4, F_FLOAT4_INT8}},
    {by_function<convert<double, int64>>, {F_FLOAT8_INT2, F_FLOAT8_INT4, F_FLOAT8_INT8}},
    {by_function<convert<float, double>>, {F_FLOAT4_FLOAT8}},
    {by_function<convert<double, float>>, {F_FLOAT8_FLOAT4}},
    {by_function<to_integer<int16, float>>, {F_INT2_FLOAT4}},
    {by_function<to_integer<int32, float>>, {F_INT4_FLOAT4}},
    {by_function<to_integer<int64, float>>, {F_INT8_FLOAT4}},
    {by_function<to_integer<int16, double>>, {F_INT2_FLOAT8}},
    {by_function<to_integer<int32, double>>, {F_INT4_FLOAT8}},
    {by_function<to_integer<int64, double>>, {F_INT8_FLOAT8}},
    {by_function<rounded<floor>>, {F_FLOOR_FLOAT8}},
    {by_function<rounded<ceil>>, {F_CEIL_FLOAT8, F_CEILING_FLOAT8}},
    {by_function<rounded<rint>>, {F_ROUND_FLOAT8, F_DROUND}},
    {by_function<rounded<trunc>>, {F_TRUNC_FLOAT8, F_DTRUNC}},
    {by_function<width_bucket>, {F_WIDTH_BUCKET_FLOAT8_FLOAT8_FLOAT8_INT4}},
};

} // namespace partials::fused
