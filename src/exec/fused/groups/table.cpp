// Open addressing with linear probing. A batch is searched in rounds: each round looks at one
// bucket for every row that is still unmatched, so cache misses overlap and a collision costs no
// mispredicted branch.
#include <algorithm>
#include <bit>

#include "exec/fused/groups/table.hpp"

extern "C" {
#include "miscadmin.h"
#include "utils/memutils.h"
}

namespace partials::fused {

namespace {

constexpr uint64 golden_ratio = 0x9E3779B97F4A7C15;
constexpr size_t largest_chunk = 32768;
constexpr size_t cached_size = 262144; // records beyond this are worth prefetching
constexpr size_t allocation_overhead = 128;

} // namespace

RecordTable::RecordTable(MemoryContext memory, size_t limit, int key_words, size_t payload_size)
    : memory_(memory), key_words_(key_words),
      record_size_(std::max(key_words * sizeof(uint64) + payload_size, sizeof(uint64))),
      chunk_bits_(static_cast<int>(
          std::bit_width(std::min(largest_chunk, limit / 32) / record_size_ | 1) - 1)),
      sparse_buckets_(std::bit_floor(std::min<size_t>(32768, limit / 16 / sizeof(char *)))),
      hash_{0, key_words > 1} {}

void RecordTable::forget() {
    chunks_ = NIL;
    size_ = 0;
    buckets_ = nullptr;
    bucket_count_ = 0;
}

// One multiplication spreads consecutive integers with no collision at all. It piles up keys that
// are certain distances apart, so those, once seen, and all longer keys are scrambled further.
template <typename Word>
size_t RecordTable::Hash::slot(int words, Word word) const {
    uint64 hash = word(0) * golden_ratio;
    for (int i = 1; i < words; ++i)
        hash = (std::rotl(hash, 32) ^ word(i)) * golden_ratio;
    if (scrambles)
        hash = (hash ^ hash >> 32) * golden_ratio;
    return hash >> shift;
}

size_t RecordTable::buckets_for(size_t records) const {
    const size_t sparse = std::min(std::bit_ceil(records * 8), sparse_buckets_);
    return std::max({bucket_count_, sparse, std::bit_ceil(records * 8 / 5 + 1)});
}

size_t RecordTable::growth(int rows) const {
    const size_t chunks = (rows >> chunk_bits_) + 1;
    const size_t longer_list = 2 * sizeof(ListCell) * (list_length(chunks_) + chunks);
    return (buckets_for(size_ + rows) - bucket_count_) * sizeof(char *) + longer_list +
           chunks * (chunk_records() * record_size_ + allocation_overhead);
}

void RecordTable::rebuild(size_t buckets) {
    if (buckets_ != nullptr)
        pfree(static_cast<void *>(buckets_));
    buckets_ = static_cast<char **>(MemoryContextAllocExtended(memory_, buckets * sizeof(char *),
                                                               MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO));
    bucket_count_ = buckets;
    hash_.shift = std::countl_zero(uint64{buckets}) + 1;
    // A few at a time, so that their cache misses overlap.
    std::array<size_t, 64> slots;
    for (size_t first = 0; first < size_; first += slots.size()) {
        CHECK_FOR_INTERRUPTS();
        const size_t count = std::min(slots.size(), size_ - first);
        for (size_t index = 0; index < count; ++index) {
            const char *moved = record(first + index);
            slots[index] = hash_.slot(
                key_words_, [&](int i) { return load<uint64>(moved + i * sizeof(uint64)); });
            __builtin_prefetch(buckets_ + slots[index], 1);
        }
        for (size_t index = 0; index < count; ++index) {
            size_t slot = slots[index];
            while (buckets_[slot] != nullptr)
                slot = (slot + 1) & (buckets - 1);
            buckets_[slot] = record(first + index);
        }
    }
}

void RecordTable::reserve(size_t records) {
    if (const size_t buckets = buckets_for(records); buckets > bucket_count_)
        rebuild(buckets);
}

char *RecordTable::add(const KeyWords *keys, int row) {
    if ((size_ & (chunk_records() - 1)) == 0) {
        MemoryContext caller = MemoryContextSwitchTo(memory_);
        chunks_ = lappend(chunks_, palloc0(chunk_records() * record_size_));
        MemoryContextSwitchTo(caller);
    }
    char *added = record(size_++);
    for (int i = 0; i < key_words_; ++i)
        memcpy(added + i * sizeof(uint64), &keys[i][row], sizeof(uint64));
    return added;
}

// `Words` is the length of the key, or 0 if that is known only at run time.
template <int Words>
void RecordTable::probe(const KeyWords *keys, const Rows &rows, PerRow<char *> &records) {
    const int words = Words != 0 ? Words : key_words_;
    char **const buckets = buckets_;
    const size_t mask = bucket_count_ - 1;
    const auto differs = [&](int row) {
        char *&bucket = buckets[slots_[row]];
        char *found = bucket;
        if (unlikely(found == nullptr))
            found = bucket = add(keys, row);
        records[row] = found;
        uint64 difference = 0;
        for (int i = 0; i < words; ++i)
            difference |= keys[i][row] ^ load<uint64>(found + i * sizeof(uint64));
        return difference != 0;
    };
    const bool is_large = size_ * record_size_ > cached_size;
    const auto try_slots = [&](const Rows &pending) {
        if (is_large) {
            for (const int row : pending) {
                const char *found = buckets[slots_[row]];
                __builtin_prefetch(found);
                __builtin_prefetch(found + record_size_ - 1);
            }
        }
        unmatched_.select(pending, differs);
    };

    const Hash hash = hash_;
    rows.each([&](int row) {
        const size_t slot = hash.slot(words, [&](int i) { return keys[i][row]; });
        slots_[row] = slot;
        if (is_large)
            __builtin_prefetch(buckets + slot);
    });
    try_slots(rows);
    int collisions = 0;
    while (!unmatched_.empty()) {
        collisions += unmatched_.count;
        for (const int row : unmatched_)
            slots_[row] = (slots_[row] + 1) & mask;
        try_slots(unmatched_);
    }
    if (!hash_.scrambles && collisions > 2 * rows.count) {
        hash_.scrambles = true;
        rebuild(bucket_count_);
    }
}

void RecordTable::find(const KeyWords *keys, const Rows &rows, PerRow<char *> &records) {
    if (key_words_ == 0) {
        if (size_ == 0)
            records.fill(add(keys, 0));
        return;
    }
    reserve(size_ + rows.count);
    switch (key_words_) {
    case 1:
        return probe<1>(keys, rows, records);
    case 2:
        return probe<2>(keys, rows, records);
    case 3:
        return probe<3>(keys, rows, records);
    case 4:
        return probe<4>(keys, rows, records);
    default:
        return probe<0>(keys, rows, records);
    }
}

} // namespace partials::fused
