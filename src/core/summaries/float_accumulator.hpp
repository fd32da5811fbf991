// Adds up floats exactly.
//
// Every double is a whole multiple of a power of two. The fast form counts in units of 2^base,
// with a base taken from the first value, and so holds any value within about 2^32 of that one,
// up or down. Such a value has at most 116 bits, and the sum and the squares cannot overflow within
// 2^63 of them. Other values go to a wide form that spans the whole range of doubles and is
// allocated on first need. The two are added when the summary is asked for.
#pragma once

#include "core/numbers/fixed_integer.hpp"
#include "core/summaries/float_summary.hpp"

#include <limits>

namespace partials {

// Holds any sum of 2^63 products of `Factors` doubles, in units of the smallest such product.
template <int Factors>
class FullRangeSum {
public:
    void add(bool negative, std::span<const uint64_t> magnitude, int exponent) {
        units_.add_shifted(negative, magnitude, exponent + scale);
    }
    Dyadic value() const { return reduced({units_.value(), scale}); }

private:
    static constexpr int scale = Factors * double_max_scale;
    FixedInteger<(scale + Factors * double_max_exponent) / 64 + 2> units_;
};

// Reads a stored summary without making big numbers of its sums.
struct StoredFloatDomain : FloatDomain {
    using Sum = RawDyadic;
    static RawDyadic read_sum(ByteReader &in) { return RawDyadic::read(in); }
};
using StoredFloatSummary = Summary<StoredFloatDomain>;

// A stored sum, ready to be added.
class SumLimbs {
public:
    explicit SumLimbs(const RawDyadic &sum)
        : negative(sum.units.negative), exponent(sum.exponent),
          size_((sum.units.magnitude.size() + 7) / 8) {
        for (size_t i = 0; i < size_; ++i)
            limbs_[i] = limb_at(sum.units.magnitude, i);
    }

    std::span<const uint64_t> magnitude() const { return {limbs_.data(), size_}; }
    bool is_zero() const { return size_ == 0; }

    // The magnitude is below 2^top(). Not for zero.
    int top() const {
        return exponent + 64 * static_cast<int>(size_) - std::countl_zero(limbs_[size_ - 1]);
    }

    // Adds this, the sum of `count` terms, to a total in units of 2^base, if it is a whole number
    // of them and leaves room for 2^63 terms like its own.
    template <size_t Limbs>
    bool add_to(FixedInteger<Limbs> &total, int base, int64_t count) const {
        if (is_zero())
            return true;
        if (exponent < base || top() - base > 64 * static_cast<int>(Limbs) - 66 + bit_length(count))
            return false;
        total.add_shifted(negative, magnitude(), exponent - base);
        return true;
    }

    bool negative;
    int exponent;

private:
    size_t size_;
    std::array<uint64_t, (RawDyadic::max_bytes + 7) / 8> limbs_;
};

class FloatAccumulator {
public:
    explicit FloatAccumulator(Parts parts = {}) : parts_(parts) {}

    [[gnu::always_inline]] void add(double value, Workspace &workspace) {
        if (!try_add(value)) [[unlikely]]
            add_outside_window(value, workspace);
    }

    // Adds the value only if the fast form takes it.
    [[gnu::always_inline]] bool try_add(double value) {
        const auto bits = std::bit_cast<uint64_t>(value);
        const auto shift = static_cast<unsigned>(static_cast<int>(bits >> 52 & 0x7FF) - lowest_);
        if (shift >= window) [[unlikely]]
            return false;

        const uint64_t mantissa = (bits & ((uint64_t{1} << 52) - 1)) | uint64_t{1} << 52;
        const UInt128 units = UInt128{mantissa} * (uint64_t{1} << shift);
        const Int128 sign = static_cast<int64_t>(bits) >> 63;
        ++counts_.total;
        sum_.add((units ^ sign) - sign, static_cast<uint64_t>(sign));
        if (parts_.squares)
            add_square(units);
        if (parts_.min || parts_.max)
            offer(value, value);
        return true;
    }

    void merge(const FloatAccumulator &other, Workspace &workspace);
    void merge(const StoredFloatSummary &stored, Workspace &workspace);
    void merge_stored(ByteReader &in, Workspace &workspace);

    int64_t count() const { return counts_.total; }
    FloatSummary summary() const;

    // If not, a copy of its bytes holds all that it does.
    bool has_wide_form() const { return wide_ != nullptr; }

private:
    struct Wide;
    static constexpr unsigned window = 64;
    static constexpr int16_t no_window = 4096;

    // An integer that orders as the double does, with -0 below 0. It is its own inverse.
    static int64_t ordered(int64_t bits) {
        return bits ^ static_cast<int64_t>(static_cast<uint64_t>(bits >> 63) >> 1);
    }

    void offer(double min, double max) {
        min_ = std::min(min_, ordered(std::bit_cast<int64_t>(min)));
        max_ = std::max(max_, ordered(std::bit_cast<int64_t>(max)));
    }

    void add_square(UInt128 units) {
        const auto low = static_cast<uint64_t>(units);
        const auto high = static_cast<uint64_t>(units >> 64);
        const UInt128 bottom = UInt128{low} * low;
        squares_.add_columns(static_cast<uint64_t>(bottom),
                             UInt128{low} * (2 * high) + (bottom >> 64), UInt128{high} * high);
    }

    void add_outside_window(double value, Workspace &workspace);
    void place_window(int typical_exponent);
    int base() const { return lowest_ - 1075; }
    Wide &wide(Workspace &workspace);

    Counts counts_;
    FixedInteger<3> sum_;
    int16_t lowest_ = no_window; // the least biased exponent that the fast form takes
    Parts parts_;
    bool only_negative_zeros_ = true;
    FixedInteger<5> squares_;
    int64_t min_ = std::numeric_limits<int64_t>::max();
    int64_t max_ = std::numeric_limits<int64_t>::min();
    Wide *wide_ = nullptr;
};

} // namespace partials
