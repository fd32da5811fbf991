// Integers of every width are computed in 64 bits, and must fit the result's type.
#include "exec/fused/expressions/kernels/mapping.hpp"

extern "C" {
#include "utils/fmgroids.h"
}

namespace partials::fused {

namespace {

template <typename Integer>
bool add(int64 &result, int64 a, int64 b) {
    return !__builtin_add_overflow(a, b, &result) && fits<Integer>(result);
}

template <typename Integer>
bool subtract(int64 &result, int64 a, int64 b) {
    return !__builtin_sub_overflow(a, b, &result) && fits<Integer>(result);
}

template <typename Integer>
bool multiply(int64 &result, int64 a, int64 b) {
    return !__builtin_mul_overflow(a, b, &result) && fits<Integer>(result);
}

// Only these two divisors can fail.
bool is_safe_divisor(int64 value) {
    return value != 0 && value != -1;
}

template <typename Integer>
bool divide(int64 &result, int64 a, int64 b) {
    if (!is_safe_divisor(static_cast<Integer>(b)))
        return false;
    result = static_cast<Integer>(a) / static_cast<Integer>(b);
    return true;
}

template <typename Integer>
bool modulo(int64 &result, int64 a, int64 b) {
    if (!is_safe_divisor(static_cast<Integer>(b)))
        return false;
    result = static_cast<Integer>(a) % static_cast<Integer>(b);
    return true;
}

template <typename Integer>
bool negate(int64 &result, int64 value) {
    return subtract<Integer>(result, 0, value);
}

template <typename Integer>
bool absolute(int64 &result, int64 value) {
    const bool has_negative = negate<Integer>(result, value);
    result = std::max(result, value);
    return has_negative;
}

template <typename Integer>
bool convert(int64 &result, int64 value) {
    result = value;
    return fits<Integer>(value);
}

bool bits_of_both(int64 &result, int64 a, int64 b) {
    result = a & b;
    return true;
}

bool bits_of_either(int64 &result, int64 a, int64 b) {
    result = a | b;
    return true;
}

} // namespace

const Kernels integer_kernels{
    {by_function<add<int16>>, {F_INT2PL}},
    {by_function<add<int32>>, {F_INT4PL, F_INT24PL, F_INT42PL}},
    {by_function<add<int64>>, {F_INT8PL, F_INT28PL, F_INT82PL, F_INT48PL, F_INT84PL}},
    {by_function<subtract<int16>>, {F_INT2MI}},
    {by_function<subtract<int32>>, {F_INT4MI, F_INT24MI, F_INT42MI}},
    {by_function<subtract<int64>>, {F_INT8MI, F_INT28MI, F_INT82MI, F_INT48MI, F_INT84MI}},
    {by_function<multiply<int16>>, {F_INT2MUL}},
    {by_function<multiply<int32>>, {F_INT4MUL, F_INT24MUL, F_INT42MUL}},
    {by_function<multiply<int64>>, {F_INT8MUL, F_INT28MUL, F_INT82MUL, F_INT48MUL, F_INT84MUL}},
    {by_function<divide<int32>>, {F_INT2DIV, F_INT4DIV, F_INT24DIV, F_INT42DIV}},
    {by_function<divide<int64>>, {F_INT8DIV, F_INT28DIV, F_INT82DIV, F_INT48DIV, F_INT84DIV}},
    {by_function<modulo<int32>>, {F_INT2MOD, F_INT4MOD, F_MOD_INT2_INT2, F_MOD_INT4_INT4}},
    {by_function<modulo<int64>>, {F_INT8MOD, F_MOD_INT8_INT8}},
    {by_function<negate<int16>>, {F_INT2UM}},
    {by_function<negate<int32>>, {F_INT4UM}},
    {by_function<negate<int64>>, {F_INT8UM}},
    {by_function<absolute<int16>>, {F_INT2ABS, F_ABS_INT2}},
    {by_function<absolute<int32>>, {F_INT4ABS, F_ABS_INT4}},
    {by_function<absolute<int64>>, {F_INT8ABS, F_ABS_INT8}},
    {by_function<convert<int16>>, {F_INT2_INT4, F_INT2_INT8}},
    {by_function<convert<int32>>, {F_INT4_INT8}},
    {by_function<convert<int64>>, {F_INT4_INT2, F_INT8_INT2, F_INT8_INT4, F_INT4_BOOL}},
    {by_function<bits_of_both>, {F_INT2AND, F_INT4AND, F_INT8AND}},
    {by_function<bits_of_either>, {F_INT2OR, F_INT4OR, F_INT8OR}},
};

} // namespace partials::fused
