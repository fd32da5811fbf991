// Reads a PostgreSQL `numeric` where it lies. Its layout is fixed by pg_upgrade's promise.
#pragma once

#include "core/numbers/exact.hpp"

#include <array>
#include <cstring>

namespace partials {

inline constexpr int numeric_base = 10000;
inline constexpr int numeric_max_scale = 16383;
inline constexpr int numeric_max_whole_digits = 131072;

inline constexpr auto powers_of_ten = [] {
    std::array<int64_t, 19> powers{1};
    for (size_t i = 1; i < powers.size(); ++i)
        powers[i] = powers[i - 1] * 10;
    return powers;
}();

// The sum of group(i) * 10000^(weight - i), shown with `scale` decimal places. Neither the first
// nor the last group is zero, so zero has no groups.
struct NumericView {
    const uint8_t *groups = nullptr; // 16 bits each, not aligned
    int length = 0;
    int weight = 0;
    int scale = 0;
    bool negative = false;
    Category category = Category::finite;

    // `payload` is what follows the varlena header, of either length: VARDATA_ANY.
    [[gnu::always_inline]] static NumericView parse(const void *payload, size_t size) {
        const auto *bytes = static_cast<const uint8_t *>(payload);
        const int header = load(bytes);
        const int words = static_cast<int>(size / 2);
        if ((header & 0xC000) == 0x8000) [[likely]]
            return {bytes + 2, words - 1, (header & 0x3F) - (header & 0x40), (header >> 7) & 0x3F,
                    (header & 0x2000) != 0};
        if ((header & 0x8000) == 0)
            return {bytes + 4, words - 2, static_cast<int16_t>(load(bytes + 2)), header & 0x3FFF,
                    (header & 0x4000) != 0};
        const Category infinity =
            (header & 0x2000) != 0 ? Category::negative_infinity : Category::positive_infinity;
        return {.category = (header & 0x1000) != 0 ? infinity : Category::nan};
    }

    int group(int index) const { return load(groups + 2 * static_cast<ptrdiff_t>(index)); }

    // The value times 10^scale, if it is finite and surely has no more than 18 digits.
    [[gnu::always_inline]] bool small_units(int64_t &units) const {
        const int digits = 4 * (weight + 1) + scale;
        const auto step = static_cast<unsigned>(digits - 4 * length + 3);
        if (length > 4 || digits > 18 || step >= steps.size() || category != Category::finite)
            [[unlikely]]
            return false;
        uint64_t whole = 0;
        for (int i = 0; i < length; ++i)
            whole = whole * numeric_base + group(i);
        const auto magnitude = static_cast<int64_t>((whole >> steps[step].shift) * steps[step].by);
        units = negative ? -magnitude : magnitude;
        return true;
    }

private:
    static uint16_t load(const uint8_t *at) {
        uint16_t word = 0;
        std::memcpy(&word, at, sizeof word);
        return word;
    }

    // Multiplies by 10^-3 to 10^18. The last group may end in up to three zeros beyond the scale;
    // dividing them away is exact, so it is a shift and a product with 5's inverse modulo 2^64.
    struct Step {
        uint64_t by;
        int shift;
    };
    static constexpr std::array<Step, 22> steps = [] {
        constexpr uint64_t fifth = 0xCCCCCCCCCCCCCCCD;
        std::array<Step, 22> table{{{fifth * fifth * fifth, 3}, {fifth * fifth, 2}, {fifth, 1}}};
        for (size_t i = 0; i < powers_of_ten.size(); ++i)
            table[i + 3] = {static_cast<uint64_t>(powers_of_ten[i]), 0};
        return table;
    }();
};

} // namespace partials
