// A small hash table from values, compared by their bytes, to datums.
#pragma once

#include <functional>
#include <string_view>

#include "exec/fused/source/packed.hpp"

namespace partials::fused {

struct ValueKey {
    static ValueKey null() { return {mark(Packed::null)}; }
    static ValueKey of_word(uint64 word) { return {{word, 0}}; }

    [[gnu::always_inline]] static ValueKey of_bytes(std::string_view bytes, Margin margin) {
        if (likely(bytes.size() < sizeof(Packed)))
            return {pack(bytes, margin)};
        return {{std::hash<std::string_view>{}(bytes), bytes.size() ^ mark(Packed::long_value)[1]},
                bytes.data()};
    }

    size_t long_size() const { return words[1] ^ mark(Packed::long_value)[1]; }

    bool has_words_of(const ValueKey &other) const {
        return ((words[0] ^ other.words[0]) | (words[1] ^ other.words[1])) == 0;
    }

    WordPair words;                   // the value, or a long one's hash and size
    const char *long_bytes = nullptr; // of a long one
};

class ValueTable {
public:
    explicit ValueTable(MemoryContext memory) : memory_(memory) { grow(); }

    [[gnu::always_inline]] const NullableDatum *find(const ValueKey &key) const {
        for (size_t slot = slot_of(key);; slot = (slot + 1) & mask_) {
            const Entry *entry = slots_[slot];
            if (entry == nullptr)
                return nullptr;
            if (likely(entry->key.has_words_of(key)) &&
                (key.long_bytes == nullptr ||
                 memcmp(key.long_bytes, entry->key.long_bytes, key.long_size()) == 0))
                return &entry->value;
        }
    }

    // For a key that is not there yet. Its bytes are copied.
    void add(const ValueKey &key, NullableDatum value);

private:
    struct Entry {
        ValueKey key;
        NullableDatum value;
    };

    size_t slot_of(const ValueKey &key) const {
        constexpr uint64 odd = 0x9E3779B97F4A7C15;
        const uint64 hash = (key.words[0] ^ key.words[1] * odd) * odd;
        return (hash ^ hash >> 32) * odd >> 32 & mask_;
    }

    void place(const Entry *entry);
    void grow();

    MemoryContext memory_;
    const Entry **slots_ = nullptr;
    size_t mask_ = 0;
    size_t size_ = 0;
};

} // namespace partials::fused
