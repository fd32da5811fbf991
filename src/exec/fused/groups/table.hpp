// A hash table from keys of a few 64-bit words to records, searched a batch at a time.
#pragma once

#include "exec/fused/source/batch.hpp"

namespace partials::fused {

// One word of each row's key.
using KeyWords = PerRow<uint64>;

// A record is its key followed by a payload, which starts as zeros. Records never move.
class RecordTable {
public:
    // All memory comes from `memory`, whose owner keeps it under `limit`.
    RecordTable(MemoryContext memory, size_t limit, int key_words, size_t payload_size);

    // Finds or adds the record of each of `rows`.
    void find(const KeyWords *keys, const Rows &rows, PerRow<char *> &records);

    // Spares the table its growth up to so many records.
    void reserve(size_t records);

    // The most memory that finding so many rows can take.
    size_t growth(int rows) const;

    size_t size() const { return size_; }
    size_t record_size() const { return record_size_; }

    // In order of arrival.
    char *record(size_t index) const {
        return nth<char>(chunks_, static_cast<int>(index >> chunk_bits_)) +
               (index & (chunk_records() - 1)) * record_size_;
    }

    // To be called when the memory context has been reset.
    void forget();

private:
    struct Hash {
        int shift;
        bool scrambles;

        template <typename Word>
        size_t slot(int words, Word word) const;
    };

    template <int Words>
    void probe(const KeyWords *keys, const Rows &rows, PerRow<char *> &records);

    char *add(const KeyWords *keys, int row);
    size_t buckets_for(size_t records) const;
    void rebuild(size_t buckets);
    size_t chunk_records() const { return size_t{1} << chunk_bits_; }

    MemoryContext memory_;
    int key_words_;
    size_t record_size_;
    int chunk_bits_;
    size_t sparse_buckets_; // up to this many, the table is kept mostly empty

    List *chunks_ = NIL;
    size_t size_ = 0;
    char **buckets_ = nullptr;
    size_t bucket_count_ = 0;
    Hash hash_;

    PerRow<size_t> slots_{};
    Rows unmatched_;
};

} // namespace partials::fused
