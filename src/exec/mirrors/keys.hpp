// Hashes and compares the keys of a mirror as the join's own operators do.
#pragma once

#include <functional>
#include <string_view>

#include "pg/varlena.hpp"
#include "plan/mirror_shape.hpp"

namespace partials::mirrors {

// The bits above a narrow value are unspecified.
inline int64 word_of(Datum value, int length) {
    const int spare = 8 * (static_cast<int>(sizeof(Datum)) - length);
    return static_cast<int64>(value << spare) >> spare;
}

inline uint32 hash_of_word(uint64 word) {
    constexpr uint64 odd = 0x9E3779B97F4A7C15;
    word *= odd;
    return static_cast<uint32>((word ^ word >> 32) * odd >> 32);
}

// The bytes that decide the equality of a value that is not toasted.
inline std::string_view significant_bytes(const KeyColumn &column, Datum value) {
    const char *start = DatumGetPointer(value);
    if (const int length = column.dimension.storage.length; length > 0)
        return {start, static_cast<size_t>(length)};
    const std::string_view bytes(VARDATA_ANY(start), VARSIZE_ANY_EXHDR(start));
    return column.equality == KeyColumn::Equality::padded
               ? bytes.substr(0, bytes.find_last_not_of(' ') + 1)
               : bytes;
}

inline uint64 word_of_bytes(std::string_view bytes) {
    return std::hash<std::string_view>{}(bytes);
}

// A mirror's keys, in an open hash table. An entry has a field for each column of its key, and then
// for each carried value. A field holds a key that is passed by value, or else an offset in the
// arena.
struct Entries {
    static constexpr int32 none = -1;

    const KeyColumn *columns;
    int column_count;
    int width;           // fields for each entry
    const uint32 *slots; // an entry's number plus one, or 0
    uint32 mask;
    const uint64 *fields;
    const char *arena;

    uint64 field(int32 entry, int column) const {
        return fields[static_cast<size_t>(entry) * width + column];
    }

    Datum key(int32 entry, int column) const {
        const uint64 held = field(entry, column);
        return columns[column].dimension.storage.by_value ? held : PointerGetDatum(arena + held);
    }

    // For a key that is one word.
    int32 find_word(int64 word) const {
        for (uint32 slot = hash_of_word(word) & mask;; slot = (slot + 1) & mask) {
            const auto entry = static_cast<int32>(slots[slot] - 1);
            if (entry == none || field(entry, 0) == static_cast<uint64>(word))
                return entry;
        }
    }

    // For a key that is one string, from the slot where its search begins.
    uint32 first_slot(std::string_view bytes) const {
        return hash_of_word(word_of_bytes(bytes)) & mask;
    }

    int32 find_bytes(std::string_view bytes, uint32 slot) const {
        for (;; slot = (slot + 1) & mask) {
            const auto entry = static_cast<int32>(slots[slot] - 1);
            if (entry == none ||
                significant_bytes(columns[0], PointerGetDatum(arena + field(entry, 0))) == bytes)
                return entry;
        }
    }
};

// Finds the keys of one side of the join. It allocates in the current memory context.
class Finder {
public:
    Finder(std::span<const KeyColumn> columns, KeyColumn::Side KeyColumn::*side);

    // Fill this with a key that has no null. The calls below may change its form.
    Datum *key() const { return key_; }

    uint32 hash() const;

    // The slot that has the key, or else the empty one where it belongs.
    uint32 slot_in(const Entries &entries) const;

    int32 entry_in(const Entries &entries) const {
        return static_cast<int32>(entries.slots[slot_in(entries)] - 1);
    }

private:
    struct Functions {
        FmgrInfo hash;
        FmgrInfo equality;
    };

    uint64 hash_column(size_t index) const;
    bool has_key_of(const Entries &entries, int32 entry) const;

    std::span<const KeyColumn> columns_;
    KeyColumn::Side KeyColumn::*side_;
    Functions *functions_;
    Datum *key_;
};

} // namespace partials::mirrors
