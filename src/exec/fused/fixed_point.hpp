// Reads a stored numeric as a 64-bit count of units.
#pragma once

#include "core/numeric_view.hpp"
#include "exec/fused/decimal.hpp"

namespace partials::fused {

struct FixedPoint {
    int64 units;
    int scale; // or one of DecimalVector's marks
};

inline FixedPoint read_numeric(const char *stored) {
    FixedPoint value{0, DecimalVector::wide};
    if (VARATT_IS_EXTERNAL(stored) || VARATT_IS_COMPRESSED(stored))
        return value;
    const NumericView view = NumericView::parse(VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored));
    if (view.scale <= DecimalVector::max_scale && view.small_units(value.units))
        value.scale = view.scale;
    return value;
}

// The bytes that read_small_numeric touches, whatever the value's length.
constexpr size_t small_numeric_reach = VARHDRSZ_SHORT + sizeof(uint16) + sizeof(uint64);

// The usual case, of short headers and at most four groups of four digits. All four are read at
// once, because a loop over a varying number of them would be mispredicted.
inline bool read_small_numeric(const char *stored, FixedPoint &value) {
    if constexpr (std::endian::native != std::endian::little)
        return false;
    const unsigned header = load<uint16>(stored + VARHDRSZ_SHORT);
    const unsigned length = (VARSIZE_1B(stored) - VARHDRSZ_SHORT) / 2 - 1;
    const unsigned scale = header >> 7 & 0x3F;
    const int weight = static_cast<int8>(header << 1) >> 1;
    const unsigned places = weight + 1 + (scale + 3) / 4; // groups, down to the scale
    if (!VARATT_IS_1B(stored) || (header & 0xC000) != 0x8000 || places - 1 >= 4 ||
        length > places || scale > DecimalVector::max_scale)
        return false;

    static constexpr std::array<uint64, 5> masks{0, 0xFFFF, 0xFFFFFFFF, 0xFFFFFFFFFFFF, ~0ULL};
    constexpr uint64 even_groups = 0x0000FFFF0000FFFF;
    const uint64 groups = (load<uint64>(stored + VARHDRSZ_SHORT + sizeof(uint16)) & masks[length])
                          << (64 - 16 * places);
    const uint64 halves = (groups & even_groups) * numeric_base + (groups >> 16 & even_groups);
    const uint64 whole = (halves & 0xFFFFFFFF) * numeric_base * numeric_base + (halves >> 32);

    // The last group ends in zeros beyond the scale. An exact division by ten is a shift and a
    // product with the inverse of five.
    constexpr uint64 fifth = 0xCCCCCCCCCCCCCCCD;
    static constexpr std::array<uint64, 4> fifths{1, fifth, fifth * fifth, fifth * fifth * fifth};
    const unsigned zeros = -scale % 4;
    const uint64 magnitude = (whole >> zeros) * fifths[zeros];
    const uint64 sign = -uint64{header >> 13 & 1};
    value = {static_cast<int64>((magnitude ^ sign) - sign), static_cast<int>(scale)};
    return true;
}

} // namespace partials::fused
