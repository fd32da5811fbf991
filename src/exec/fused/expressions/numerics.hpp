// Stored numerics as 64-bit counts of units, and back.
#pragma once

#include "exec/fused/source/batch.hpp"

namespace partials::fused {

// A row's value is units / 10^scale, unless its scale is one of the marks.
struct DecimalVector {
    static constexpr uint8 max_scale = 18;
    static constexpr uint8 wide = 0x40; // too many digits, NaN or infinite
    static constexpr uint8 null = 0x80;

    PerRow<int64> units{};
    PerRow<uint8> scales{};
};

struct FixedPoint {
    int64 units;
    int scale; // or one of the marks
};

FixedPoint read_numeric(Datum datum);

// Room for a length byte, a header and six groups of digits.
using NumericImage = std::array<char, 16>;

// As the server would store it in a table. The result points into `image`.
Datum write_numeric(FixedPoint value, NumericImage &image);

// What `output` holds for other rows is unspecified.
void read_numerics(const Batch &batch, const Vector &input, const Rows &rows,
                   DecimalVector &output);

} // namespace partials::fused
