#include <functional>
#include <utility>

#include "exec/mirrors/arena.hpp"

extern "C" {
#include "utils/memutils.h"
}

namespace partials::mirrors {

std::span<uint32> first_slots() {
    constexpr size_t count = 64;
    return {static_cast<uint32 *>(palloc0(count * sizeof(uint32))), count};
}

std::span<uint32> doubled(std::span<uint32> old) {
    return {static_cast<uint32 *>(
                MemoryContextAllocZero(GetMemoryChunkContext(old.data()), 2 * old.size_bytes())),
            2 * old.size()};
}

Arena::Arena() : slots_(first_slots()) {
    memset(bytes_.extend(MAXIMUM_ALIGNOF), 0, MAXIMUM_ALIGNOF);
}

uint32 Arena::add(std::string_view bytes) {
    const auto offset = static_cast<uint32>(size());
    char *place = bytes_.extend(MAXALIGN(bytes.size()));
    bytes.copy(place, bytes.size());
    memset(place + bytes.size(), 0, MAXALIGN(bytes.size()) - bytes.size());
    return offset;
}

uint32 &Arena::slot_for(std::string_view bytes) const {
    const size_t mask = slots_.size() - 1;
    size_t slot = std::hash<std::string_view>{}(bytes)&mask;
    while (slots_[slot] != 0 && interned(slots_[slot]) != bytes)
        slot = (slot + 1) & mask;
    return slots_[slot];
}

uint32 Arena::intern(std::string_view bytes) {
    if (2 * interned_count_ >= slots_.size())
        grow();
    uint32 &offset = slot_for(bytes);
    if (offset == 0) {
        add(bytes_of(Header{static_cast<uint32>(bytes.size()), 0}));
        offset = add(bytes);
        ++interned_count_;
    }
    return offset;
}

void Arena::grow() {
    const std::span<uint32> old = std::exchange(slots_, doubled(slots_));
    for (const uint32 offset : old)
        if (offset != 0)
            slot_for(interned(offset)) = offset;
    pfree(old.data());
}

} // namespace partials::mirrors
