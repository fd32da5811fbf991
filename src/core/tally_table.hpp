// Counts by key in no order: an open-addressing hash table with linear probing.
//
// A count of zero marks a free slot, and a key whose count returns to zero leaves at once, so there
// are no tombstones. Counts may be negative. The first key lives in the object itself, because most
// groups of a large GROUP BY are tiny.
#pragma once

#include "core/tally_keys.hpp"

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
    ~TallyTable() { clear(); }

    Workspace &home() const { return *home_; }
    size_t entries() const { return used_; }

    // Adds `change`, which is not zero, to the key's count. Calls `on_new_key()` before it makes
    // room for a key that it does not have.
    template <typename OnNewKey>
    void add(const Key &key, int64_t change, OnNewKey on_new_key) {
        Entry *slot = find(key);
        if (slot->count == 0) [[unlikely]] {
            on_new_key();
            insert(slot, key, change);
        } else if ((slot->count += change) == 0) [[unlikely]] {
            erase(slot);
        }
    }

    // Visits the entries in a scattered order: copied in slot order, they would pile up at one end
    // of the receiving table and make its probes quadratic.
    template <typename Visit>
    void for_each(Visit visit) const {
        const size_t stride = (mask() * 0x9e3779b9 >> 32) | 1;
        InterruptPoll poll(*home_);
        for (size_t step = 0; step <= mask(); ++step) {
            const Entry &slot = slots_[step * stride & mask()];
            if (slot.count != 0)
                visit(slot);
            poll();
        }
    }

    void clear() {
        if constexpr (HasTail<Key>) {
            for (const Entry &slot : slots())
                if (slot.count != 0)
                    free_tail(slot.key, *home_);
        }
        release(slots());
        first_slots_ = {};
        slots_ = first_slots_.data();
        shift_ = first_shift;
        used_ = 0;
    }

private:
    static constexpr uint8_t first_shift = 63;

    size_t mask() const { return ~uint64_t{0} >> shift_; }
    size_t first_choice(const Key &key) const { return key.hash() >> shift_; }
    std::span<Entry> slots() const { return {slots_, mask() + 1}; }

    // The key's slot, or the free one where it belongs.
    Entry *find(const Key &key) const {
        size_t index = first_choice(key);
        while (slots_[index].count != 0 && !(slots_[index].key == key))
            index = (index + 1) & mask();
        return &slots_[index];
    }

    [[gnu::noinline]] void insert(Entry *slot, const Key &key, int64_t count) {
        if (used_ >= (mask() + 1) * 3 / 4) {
            grow();
            slot = find(key);
        }
        *slot = {with_own_tail(key, *home_), count};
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

    void grow() {
        const std::span<Entry> old = slots();
        Entry *larger = std::pmr::polymorphic_allocator<Entry>(home_).allocate(2 * old.size());
        std::uninitialized_value_construct_n(larger, 2 * old.size());
        slots_ = larger;
        --shift_;
        for (const Entry &slot : old)
            if (slot.count != 0)
                *find(slot.key) = slot;
        release(old);
    }

    void release(std::span<Entry> slots) {
        if (slots.data() != first_slots_.data())
            std::pmr::polymorphic_allocator<Entry>(home_).deallocate(slots.data(), slots.size());
    }

    std::array<Entry, 2> first_slots_{};
    Entry *slots_ = first_slots_.data();
    Workspace *home_;
    uint32_t used_ = 0;
    uint8_t shift_ = first_shift;
};

} // namespace partials
