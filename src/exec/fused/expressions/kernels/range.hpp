// Values as 64-bit ranks, and a comparison with a constant as a range of those.
#pragma once

#include "core/numbers/float_order.hpp"

#include "pg/server.hpp"

extern "C" {
#include "access/stratnum.h"
}

namespace partials::fused {

// What a comparison operator asks: a B-tree strategy, or the opposite of one.
struct Comparison {
    StrategyNumber strategy = InvalidStrategy;
    bool negated = false;

    // Given the sign of left - right.
    bool holds(int sign) const {
        const bool less = strategy <= BTLessEqualStrategyNumber;
        const bool greater = strategy >= BTGreaterEqualStrategyNumber;
        const bool same = strategy != BTLessStrategyNumber && strategy != BTGreaterStrategyNumber;
        return (sign < 0 ? less : sign > 0 ? greater : same) != negated;
    }
};

// What a built-in operator means in the default ordering of `type`, if anything.
Comparison comparison_of(Oid operation, Oid type);

inline int64 rank_of(int64 value) {
    return value;
}

inline int64 rank_of(double value) {
    return float_rank(value);
}

int64 rank_of(Oid type, Datum value);

// True if values of these types compare as their ranks do.
bool compares_by_rank(Oid left, Oid right);

struct Range {
    uint64 first = 0;
    uint64 span = 0;
    bool outside = false;

    bool contains(int64 value) const {
        return (static_cast<uint64>(value) - first <= span) != outside;
    }
};

// True if comparing these types picks out a range of the column's values, or of their float ranks.
bool compares_as_range(Oid column_type, Oid constant_type);

Range range_of(Oid column_type, Comparison comparison, Oid constant_type, Datum constant);

} // namespace partials::fused
