// Two's complement integers of a fixed width, which accumulators add into.
#pragma once

#include "core/numbers/integer.hpp"

#include <array>

namespace partials {

inline std::array<uint64_t, 2> limbs_of(UInt128 value) {
    return {static_cast<uint64_t>(value), static_cast<uint64_t>(value >> 64)};
}

// The caller leaves enough headroom: a carry out of the top limb is dropped.
template <size_t Limbs>
class FixedInteger {
public:
    // Adds `low`, extended upward with `fill`: all zeros, or all ones for a negative number.
    void add(UInt128 low, uint64_t fill = 0) {
        static_assert(Limbs == 3);
        limbs_[2] += fill + add_pair(0, low);
    }

    // Adds high * 2^128 + middle * 2^64 + low, where middle and high are below 2^127. The lower
    // carries are taken from wider sums: testing for them would be a branch that is never learnt.
    void add_columns(uint64_t low, UInt128 middle, UInt128 high) {
        static_assert(Limbs == 5);
        const UInt128 first = UInt128{limbs_[0]} + low;
        const UInt128 second = middle + limbs_[1] + (first >> 64);
        limbs_[0] = static_cast<uint64_t>(first);
        limbs_[1] = static_cast<uint64_t>(second);
        limbs_[4] += add_pair(2, high + (second >> 64));
    }

    // Adds or subtracts magnitude * 2^shift.
    void add_shifted(bool negative, std::span<const uint64_t> magnitude, unsigned shift) {
        const unsigned offset = shift % 64;
        uint64_t below = 0;
        uint64_t carry = 0;
        for (size_t from = 0, to = shift / 64; to < Limbs; ++from, ++to) {
            if (from > magnitude.size() && carry == 0)
                break;
            const uint64_t limb = from < magnitude.size() ? magnitude[from] : 0;
            const UInt128 term = UInt128{(limb << offset) | (below >> 1 >> (63 - offset))} + carry;
            const UInt128 total = negative ? limbs_[to] - term : limbs_[to] + term;
            limbs_[to] = static_cast<uint64_t>(total);
            carry = static_cast<uint64_t>(total >> 64) & 1;
            below = limb;
        }
    }

    void add(const FixedInteger &other) { add_shifted(false, other.limbs_, 0); }

    Integer value() const {
        if (static_cast<int64_t>(limbs_.back()) >= 0)
            return Integer::from_limbs(false, limbs_);
        FixedInteger negated;
        negated.add_shifted(true, limbs_, 0);
        return Integer::from_limbs(true, negated.limbs_);
    }

private:
    uint64_t add_pair(size_t at, UInt128 term) {
        UInt128 pair = UInt128{limbs_[at + 1]} << 64 | limbs_[at];
        const bool carry = __builtin_add_overflow(pair, term, &pair);
        limbs_[at] = static_cast<uint64_t>(pair);
        limbs_[at + 1] = static_cast<uint64_t>(pair >> 64);
        return carry ? 1 : 0;
    }

    std::array<uint64_t, Limbs> limbs_{};
};

} // namespace partials
