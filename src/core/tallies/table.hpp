// Counts by key in no order: an open-addressing hash table with linear probing.
//
// A count of zero marks a free slot, and a key whose count returns to zero leaves at once, so there
// are no tombstones. Counts may be negative. The first key lives in the object itself, because most
// groups of a large GROUP BY are tiny.
//
// A table that has outgrown the cache would wait for memory at every row. So it queues changes
// behind its last slot and makes them a batch at a time, with all their slots fetched together.
//
// An interrupt or a lack of memory leaves the table whole: no earlier change is lost.
#pragma once

#include "core/tallies/keys.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <span>

namespace partials {

template <TallyKey Key>
class TallyTable {
public:
    using Entry = TallyEntry<Key>;

    explicit TallyTable(Workspace &home) : home_(&home) {}
    TallyTable(const TallyTable &) = delete;
    TallyTable &operator=(const TallyTable &) = delete;
    ~TallyTable() {
        for (const Entry &slot : slots())
            if (slot.count != 0)
                free_tail(slot.key, *home_);
        release(slots_, shift_);
    }

    // The most memory that a table takes on its way to so many entries, apart from their tails.
    static size_t peak_size(size_t entries) {
        const size_t slots = std::bit_ceil((entries * 4 + 2) / 3);
        return (slots + slots / 2 + size_t{2} * queue_length) * sizeof(Entry);
    }

    Workspace &home() const { return *home_; }

    size_t entries() {
        flush();
        return used_;
    }

    // True only if no two keys are the same value, as in a column of one scale.
    bool is_spelled_alike() {
        flush();
        return only_spelling_ != mixed_spellings;
    }

    // Adds `change`, which is not zero, to the key's count.
    [[gnu::always_inline]] void add(const Key &key, int64_t change) {
        if (!has_queue(shift_) || !tail_of(key).empty())
            return apply(key, change);
        if (queued_ == queue_length)
            flush();
        slots_[mask() + 1 + queued_++] = {key, change};
    }

    // Visits the entries in a scattered order: copied in slot order, they would pile up at one end
    // of the receiving table and make its probes quadratic.
    template <typename Visit>
    void for_each(Visit visit) {
        flush();
        const size_t stride = (mask() * 0x9e3779b9 >> 32) | 1;
        InterruptPoll poll(*home_);
        for (size_t step = 0; step <= mask(); ++step) {
            const Entry &slot = slots_[step * stride & mask()];
            if (slot.count != 0)
                visit(slot);
            poll();
        }
    }

    // Hands over the entries, each of which leaves the table as soon as it is taken.
    template <typename Take>
    void drain(Take take) {
        flush();
        // Going backward from a free slot removes the last of each run, so nothing has to move.
        const size_t free_slot = std::ranges::find(slots(), 0, &Entry::count) - slots().begin();
        InterruptPoll poll(*home_);
        for (size_t step = 1; used_ > 0; ++step) {
            Entry &slot = slots_[(free_slot - step) & mask()];
            if (slot.count != 0) {
                take(slot);
                erase(&slot);
            }
            poll();
        }
        release(std::exchange(slots_, first_slots_.data()), std::exchange(shift_, first_shift));
        first_slots_ = {};
    }

private:
    // A hash shifted right by `shift` is the index of a slot.
    static constexpr uint8_t first_shift = 63;
    static constexpr uint8_t queue_length = 64;
    static constexpr int64_t mixed_spellings = INT64_MIN;

    static bool has_queue(int shift) { return shift <= 64 - 11; }
    static size_t allocated_entries(int shift) {
        return (size_t{1} << (64 - shift)) + (has_queue(shift) ? queue_length : 0);
    }

    size_t mask() const { return ~uint64_t{0} >> shift_; }
    size_t first_choice(const Key &key) const { return key.hash() >> shift_; }
    std::span<Entry> slots() const { return {slots_, mask() + 1}; }

    // The key's slot, or the free one where it belongs.
    [[gnu::always_inline]] Entry *find(const Key &key) const {
        size_t index = first_choice(key);
        while (slots_[index].count != 0 && !(slots_[index].key == key))
            index = (index + 1) & mask();
        return &slots_[index];
    }

    [[gnu::always_inline]] void apply(const Key &key, int64_t change) {
        Entry *slot = find(key);
        if (slot->count == 0) [[unlikely]]
            insert(slot, key, change);
        else if ((slot->count += change) == 0) [[unlikely]]
            erase(slot);
    }

    [[gnu::noinline]] void flush() {
        if (queued_ == 0)
            return;
        // A copy, because the table may grow meanwhile.
        std::array<Entry, queue_length> batch;
        const size_t length = std::exchange(queued_, 0);
        for (size_t index = 0; index < length; ++index) {
            batch[index] = slots_[mask() + 1 + index];
            const Entry *slot = &slots_[first_choice(batch[index].key)];
            __builtin_prefetch(slot);
            __builtin_prefetch(&slot[1].count);
        }
        size_t done = 0;
        try {
            for (; done < length; ++done)
                apply(batch[done].key, batch[done].count);
        } catch (...) {
            queued_ = length - done;
            std::copy_n(&batch[done], queued_, slots_ + mask() + 1);
            throw;
        }
    }

    [[gnu::noinline]] void insert(Entry *slot, Key key, int64_t count) {
        if (used_ >= (mask() + 1) * 3 / 4) {
            grow();
            slot = find(key);
        }
        *slot = {with_own_tail(key, *home_), count};
        const int64_t spelling = spelling_of(key);
        only_spelling_ = used_ == 0 || spelling == only_spelling_ ? spelling : mixed_spellings;
        ++used_;
    }

    // Later entries of the same run move back into the gap, unless that is before their first
    // choice.
    [[gnu::noinline]] void erase(Entry *slot) {
        --used_;
        free_tail(slot->key, *home_);
        size_t gap = slot - slots_;
        for (size_t at = (gap + 1) & mask(); slots_[at].count != 0; at = (at + 1) & mask()) {
            if (((at - first_choice(slots_[at].key)) & mask()) >= ((at - gap) & mask())) {
                slots_[gap] = slots_[at];
                gap = at;
            }
        }
        slots_[gap].count = 0;
    }

    // The old slots stay in use until the new ones are complete.
    void grow() {
        const int shift = shift_ - 1;
        Entry *larger =
            std::pmr::polymorphic_allocator<Entry>(home_).allocate(allocated_entries(shift));
        try {
            copy_into(larger, shift);
        } catch (...) {
            release(larger, shift);
            throw;
        }
        release(std::exchange(slots_, larger), std::exchange(shift_, shift));
    }

    void copy_into(Entry *larger, int shift) const {
        InterruptPoll poll(*home_);
        for (Entry &slot : std::span(larger, allocated_entries(shift))) {
            std::construct_at(&slot);
            poll();
        }
        const size_t larger_mask = ~uint64_t{0} >> shift;
        for (const Entry &slot : slots()) {
            poll();
            if (slot.count == 0)
                continue;
            size_t index = slot.key.hash() >> shift;
            while (larger[index].count != 0)
                index = (index + 1) & larger_mask;
            larger[index] = slot;
        }
        std::copy_n(slots_ + mask() + 1, queued_, larger + larger_mask + 1);
    }

    void release(Entry *slots, int shift) {
        if (shift != first_shift)
            std::pmr::polymorphic_allocator<Entry>(home_).deallocate(slots,
                                                                     allocated_entries(shift));
    }

    std::array<Entry, 2> first_slots_{};
    Entry *slots_ = first_slots_.data();
    Workspace *home_;
    int64_t only_spelling_ = 0;
    uint32_t used_ = 0;
    uint8_t shift_ = first_shift;
    uint8_t queued_ = 0;
};

} // namespace partials
