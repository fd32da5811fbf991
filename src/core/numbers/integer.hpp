// Integers of any size, at machine speed while they fit 127 bits.
//
// Larger values are immutable Boost.Multiprecision numbers on the system heap, hidden in
// integer.cpp. An Integer is therefore a temporary: it has a destructor, and no state keeps one.
#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace partials {

__extension__ using Int128 = __int128;
__extension__ using UInt128 = unsigned __int128;

using Bytes = std::span<const uint8_t>;

constexpr UInt128 magnitude_of(Int128 value) {
    return value < 0 ? -static_cast<UInt128>(value) : static_cast<UInt128>(value);
}

constexpr int bit_length(UInt128 value) {
    const auto high = static_cast<uint64_t>(value >> 64);
    return high != 0 ? 128 - std::countl_zero(high)
                     : 64 - std::countl_zero(static_cast<uint64_t>(value));
}

// Bytes 8 * index and up as a little-endian number.
inline uint64_t limb_at(Bytes bytes, size_t index) {
    const size_t start = 8 * index;
    const size_t size = bytes.size() - start;
    uint64_t word = 0;
    if (bytes.size() < sizeof word) {
        for (size_t i = 0; i < size; ++i)
            word |= uint64_t{bytes[i]} << (8 * i);
        return word;
    }
    const size_t overlap = size < sizeof word ? sizeof word - size : 0;
    std::memcpy(&word, bytes.data() + start - overlap, sizeof word);
    word = std::endian::native == std::endian::little ? word : __builtin_bswap64(word);
    return word >> (8 * overlap);
}

class Integer {
public:
    Integer() = default;
    // Any value but -2^127.
    Integer(Int128 value) : small_(value) {}

    // `magnitude` has its least significant part first.
    static Integer from_bytes(bool negative, Bytes magnitude) {
        if (magnitude.size() >= sizeof(Int128))
            return from_long_bytes(negative, magnitude);
        const Int128 high = magnitude.size() > 8 ? limb_at(magnitude, 1) : 0;
        const Int128 value = high << 64 | limb_at(magnitude, 0);
        return negative ? -value : value;
    }
    static Integer from_limbs(bool negative, std::span<const uint64_t> magnitude);
    static Integer from_digits(std::string_view digits);
    static Integer power_of_ten(int exponent) {
        return exponent <= small_digits ? small_powers_of_ten[exponent]
                                        : big_power_of_ten(exponent);
    }

    bool is_small() const { return big_ == nullptr; }
    Int128 small() const { return small_; }
    int sign() const { return static_cast<int>(small_ > 0) - static_cast<int>(small_ < 0); }

    // These four concern the magnitude.
    int bits() const { return is_small() ? bit_length(magnitude_of(small_)) : big_bits(); }
    int trailing_zero_bits() const;       // not of zero
    void copy_bytes(uint8_t *into) const; // (bits() + 7) / 8 of them, least significant first
    std::string digits() const;

    Integer operator-() const { return is_small() ? Integer(-small_) : big_difference(0, *this); }
    Integer abs() const { return sign() < 0 ? -*this : *this; }
    Integer operator<<(int shift) const;
    Integer operator>>(int shift) const; // toward zero
    Integer square_root() const;         // rounded down

    friend Integer operator+(const Integer &a, const Integer &b) {
        Int128 sum = 0;
        if (both_small(a, b) && !__builtin_add_overflow(a.small_, b.small_, &sum) && fits(sum))
            return sum;
        return big_sum(a, b);
    }

    friend Integer operator-(const Integer &a, const Integer &b) {
        return b.is_small() ? a + Integer(-b.small_) : big_difference(a, b);
    }

    friend Integer operator*(const Integer &a, const Integer &b) {
        if (both_small(a, b) && a.bits() + b.bits() <= 127)
            return a.small_ * b.small_;
        return big_product(a, b);
    }

    friend std::strong_ordering operator<=>(const Integer &a, const Integer &b) {
        return both_small(a, b) ? a.small_ <=> b.small_ : big_compare(a, b) <=> 0;
    }
    friend bool operator==(const Integer &a, const Integer &b) { return std::is_eq(a <=> b); }

    struct Division;
    Division divide(const Integer &divisor) const; // toward zero

private:
    struct Big;

    static constexpr int small_digits = 38;
    static constexpr auto small_powers_of_ten = [] {
        std::array<Int128, small_digits + 1> powers{1};
        for (size_t i = 1; i < powers.size(); ++i)
            powers[i] = powers[i - 1] * 10;
        return powers;
    }();

    static bool both_small(const Integer &a, const Integer &b) {
        return a.is_small() && b.is_small();
    }
    static bool fits(Int128 value) { return static_cast<UInt128>(value) != UInt128{1} << 127; }

    static Integer big_power_of_ten(int exponent);
    static Integer big_sum(const Integer &a, const Integer &b);
    static Integer big_difference(const Integer &a, const Integer &b);
    static Integer big_product(const Integer &a, const Integer &b);
    static int big_compare(const Integer &a, const Integer &b);
    static Integer from_long_bytes(bool negative, Bytes magnitude);
    int big_bits() const;
    uint64_t limb(size_t index) const;

    Int128 small_ = 0; // the sign alone, where big_ is set
    std::shared_ptr<const Big> big_;
};

struct Integer::Division {
    Integer quotient;
    Integer remainder;
};

} // namespace partials
