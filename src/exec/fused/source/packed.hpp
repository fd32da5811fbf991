// Short values as two words.
#pragma once

#include <bit>
#include <string_view>

#include "exec/fused/source/batch.hpp"

extern "C" {
#include "access/tupmacs.h"
}

namespace partials::fused {

// Up to 15 bytes, padded with zeros, and their number; or else one of the marks.
struct Packed {
    static constexpr uint8 long_value = 0xFE;
    static constexpr uint8 null = 0xFF;

    std::array<char, 15> bytes;
    uint8 length;
};

using WordPair = std::array<uint64, 2>;

constexpr WordPair mark(uint8 length) {
    return std::bit_cast<WordPair>(Packed{{}, length});
}

// For each length, the mask that keeps so many bytes.
inline constexpr auto prefix_masks = [] {
    std::array<WordPair, sizeof(Packed)> masks{};
    Packed ones{};
    for (size_t length = 1; length < masks.size(); ++length) {
        ones.bytes[length - 1] = static_cast<char>(0xFF);
        masks[length] = std::bit_cast<WordPair>(ones);
    }
    return masks;
}();

// For part of a Vector's value that is short enough.
[[gnu::always_inline]] inline WordPair pack(std::string_view bytes, Margin margin) {
    const size_t size = bytes.size();
    WordPair pair;
    if (likely(margin.follows(bytes.data()))) {
        pair = load<WordPair>(bytes.data());
    } else {
        WordPair copy{};
        memcpy(copy.data(), bytes.data(), size);
        pair = copy;
    }
    return {pair[0] & prefix_masks[size][0], (pair[1] & prefix_masks[size][1]) | size * mark(1)[1]};
}

// A value as it is stored, with any header.
inline std::string_view image_of(const char *value, int16 length) {
    return {value, static_cast<size_t>(att_addlength_pointer(0, length, value))};
}

// The contents of a value, or something too long to pack if they are not at hand.
[[gnu::always_inline]] inline std::string_view contents_of(const char *value, int16 length) {
    if (likely(length == -1 && VARATT_IS_1B(value) && !VARATT_IS_1B_E(value)))
        return {VARDATA_1B(value), VARSIZE_1B(value) - VARHDRSZ_SHORT};
    if (length != -1)
        return image_of(value, length);
    if (VARATT_IS_4B_U(value))
        return {VARDATA_4B(value), VARSIZE_4B(value) - VARHDRSZ};
    return {value, sizeof(Packed)};
}

} // namespace partials::fused
