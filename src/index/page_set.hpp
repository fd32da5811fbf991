// Some of the heap pages of one range, by their position in it.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace partials::index {

inline constexpr int default_pages_per_range = 64;
inline constexpr int max_pages_per_range = 1024;

struct PageSet {
    std::array<uint64_t, max_pages_per_range / 64> words{};

    bool has(unsigned page) const { return (words[page / 64] >> page % 64 & 1) != 0; }
    void add(unsigned page) { words[page / 64] |= uint64_t{1} << page % 64; }
    bool empty() const { return *this == PageSet{}; }

    int size() const {
        int pages = 0;
        for (const uint64_t word : words)
            pages += word != 0 ? std::popcount(word) : 0;
        return pages;
    }

    bool is_within(const PageSet &other) const {
        uint64_t outside = 0;
        for (std::size_t word = 0; word < words.size(); ++word)
            outside |= words[word] & ~other.words[word];
        return outside == 0;
    }

    bool operator==(const PageSet &other) const = default;
};

} // namespace partials::index
