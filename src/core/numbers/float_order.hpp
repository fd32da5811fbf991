// The server's order of floats.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace partials {

// An integer that sorts as the float does: -0 equals 0, and NaN is above everything.
inline int64_t float_rank(double value) {
    const auto magnitude = std::bit_cast<int64_t>(std::fabs(value));
    return std::isnan(value) ? INT64_MAX : value < 0 ? -magnitude : magnitude;
}

} // namespace partials
