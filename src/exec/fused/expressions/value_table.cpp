#include <span>

#include "exec/fused/expressions/value_table.hpp"

namespace partials::fused {

namespace {

// A collision costs a mispredicted branch, so most slots stay empty.
constexpr size_t first_slots = 256;
constexpr size_t slots_per_entry = 4;

} // namespace

void ValueTable::add(const ValueKey &key, NullableDatum value) {
    if (++size_ * slots_per_entry > mask_)
        grow();
    const size_t extra = key.long_bytes != nullptr ? key.long_size() : 0;
    auto *entry = new (MemoryContextAlloc(memory_, sizeof(Entry) + extra)) Entry{key, value};
    if (key.long_bytes != nullptr)
        entry->key.long_bytes = static_cast<char *>(memcpy(entry + 1, key.long_bytes, extra));
    place(entry);
}

void ValueTable::place(const Entry *entry) {
    size_t slot = slot_of(entry->key);
    while (slots_[slot] != nullptr)
        slot = (slot + 1) & mask_;
    slots_[slot] = entry;
}

void ValueTable::grow() {
    const std::span old(slots_, slots_ != nullptr ? mask_ + 1 : 0);
    mask_ = std::max(2 * old.size(), first_slots) - 1;
    slots_ = static_cast<const Entry **>(MemoryContextAllocExtended(
        memory_, (mask_ + 1) * sizeof(void *), MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO));
    for (const Entry *entry : old)
        if (entry != nullptr)
            place(entry);
    if (!old.empty())
        pfree(static_cast<void *>(old.data()));
}

} // namespace partials::fused
