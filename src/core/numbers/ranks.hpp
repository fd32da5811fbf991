// Which rows a percentile is taken from.
//
// Ranks are computed in floating point because percentile_disc and percentile_cont do it so, and a
// fraction such as 0.7 must land on the same row. They start at 0, and `count` is positive.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace partials {

// A count above 2^53 may round up, past the last row.
inline int64_t clamp_rank(double rank, int64_t count) {
    return rank >= static_cast<double>(count - 1) ? count - 1 : static_cast<int64_t>(rank);
}

inline int64_t discrete_rank(int64_t count, double fraction) {
    const double row = std::ceil(fraction * static_cast<double>(count));
    // Above 2^53, only an integer can step back by one.
    return row >= static_cast<double>(count) ? count - 1
                                             : std::max<int64_t>(static_cast<int64_t>(row) - 1, 0);
}

// A continuous percentile lies `proportion` of the way from one rank to the next.
struct ContinuousRank {
    int64_t lower;
    int64_t upper;
    double proportion;
};

inline ContinuousRank continuous_rank(int64_t count, double fraction) {
    const double position = fraction * static_cast<double>(count - 1);
    return {clamp_rank(std::floor(position), count), clamp_rank(std::ceil(position), count),
            position - std::floor(position)};
}

// percentile_cont's result, except that the distance between two finite values cannot overflow.
inline double interpolate(double lower, double upper, double proportion) {
    if (std::isinf(upper - lower) && std::isfinite(lower) && std::isfinite(upper))
        return 2 * interpolate(lower / 2, upper / 2, proportion);
    return lower + proportion * (upper - lower);
}

} // namespace partials
