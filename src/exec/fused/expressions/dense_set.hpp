// Integers that lie close together, as a bitmap. Testing one takes no branch.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>

#include "pg/server.hpp"

namespace partials::fused {

class DenseSet {
public:
    // Of `member(0)` up to `member(count - 1)`, in the current memory context; nothing if there are
    // none, or they are too far apart.
    template <typename Member>
    static std::optional<DenseSet> of(size_t count, Member member) {
        int64 least = PG_INT64_MAX;
        int64 greatest = PG_INT64_MIN;
        for (size_t index = 0; index < count; ++index) {
            least = std::min<int64>(least, member(index));
            greatest = std::max<int64>(greatest, member(index));
        }
        const uint64 span = static_cast<uint64>(greatest) - static_cast<uint64>(least);
        if (count == 0 || span >= std::min(bits_for_few, bits_for_one * count) + word_bits * count)
            return std::nullopt;
        DenseSet set(least, span + 1);
        for (size_t index = 0; index < count; ++index) {
            const uint64 place = set.place_of(member(index));
            set.words_[place / word_bits] |= uint64{1} << place % word_bits;
        }
        for (uint64 word = 0; word < set.end_ / word_bits; ++word)
            set.before_[word + 1] = set.before_[word] + std::popcount(set.words_[word]);
        return set;
    }

    [[gnu::always_inline]] bool contains(int64 value) const {
        const uint64 place = place_of(value);
        return (words_[place / word_bits] >> place % word_bits & 1) != 0;
    }

    // How many members are no greater.
    [[gnu::always_inline]] uint32 rank(int64 value) const {
        const uint64 place = place_of(value);
        const uint32 found =
            before_[place / word_bits] +
            std::popcount(words_[place / word_bits] << (word_bits - 1 - place % word_bits));
        return value < least_ ? 0 : found;
    }

    // All values outside the members' range share the place after it.
    uint64 place_of(int64 value) const {
        return std::min(static_cast<uint64>(value) - static_cast<uint64>(least_), end_);
    }

    uint64 place_count() const { return end_ + 1; }

private:
    static constexpr uint64 word_bits = 64;

    // A bitmap may take a word for each member, and beyond that what stays in a core's own cache.
    static constexpr uint64 bits_for_few = uint64{1} << 21;
    static constexpr uint64 bits_for_one = uint64{1} << 16;

    DenseSet(int64 least, uint64 end)
        : least_(least), end_(end),
          words_(static_cast<uint64 *>(palloc0((end / word_bits + 1) * sizeof(uint64)))),
          before_(static_cast<uint32 *>(palloc0((end / word_bits + 1) * sizeof(uint32)))) {}

    int64 least_;
    uint64 end_;
    uint64 *words_;
    uint32 *before_; // for each word, the members in earlier ones
};

} // namespace partials::fused
