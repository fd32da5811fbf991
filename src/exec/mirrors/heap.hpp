// Growing storage for a mirror that is being built. It lives in the memory context that was current
// when it was made.
#pragma once

#include <span>
#include <string_view>

#include "pg/server.hpp"

extern "C" {
#include "lib/stringinfo.h"
}

namespace partials::mirrors {

template <typename T>
class Growing {
public:
    Growing() { initStringInfo(&bytes_); }

    size_t size() const { return bytes_.len / sizeof(T); }
    T *data() const { return reinterpret_cast<T *>(bytes_.data); }
    std::span<T> items() const { return {data(), size()}; }
    T &operator[](size_t index) const { return data()[index]; }

    // The new items are not initialized.
    T *extend(size_t count) {
        const auto more = static_cast<int>(count * sizeof(T));
        if (more >= bytes_.maxlen - bytes_.len)
            enlargeStringInfo(&bytes_, more);
        bytes_.len += more;
        return data() + size() - count;
    }

    void add(const T &item) { *extend(1) = item; }

private:
    StringInfoData bytes_;
};

// Byte strings at aligned offsets, of which none is 0.
class Heap {
public:
    Heap();

    uint32 add(std::string_view bytes);

    // As `add`, but equal strings share an offset.
    uint32 intern(std::string_view bytes);

    // An interned string has a number for its user's own purposes, which is 0 at first.
    uint32 &mark(uint32 offset) const { return header(offset).mark; }

    const char *data() const { return bytes_.data(); }
    size_t size() const { return bytes_.size(); }

private:
    struct Header {
        uint32 size;
        uint32 mark;
    };

    Header &header(uint32 offset) const { return reinterpret_cast<Header *>(&bytes_[offset])[-1]; }
    std::string_view interned(uint32 offset) const {
        return {&bytes_[offset], header(offset).size};
    }
    uint32 &slot_for(std::string_view bytes) const;
    void grow();

    Growing<char> bytes_;
    std::span<uint32> slots_;
    size_t interned_count_ = 0;
};

template <typename T>
std::string_view bytes_of(const T &value) {
    return {reinterpret_cast<const char *>(&value), sizeof value};
}

// An empty hash table with twice the slots of `old`, beside which it is allocated.
std::span<uint32> doubled(std::span<uint32> old);
std::span<uint32> first_slots();

} // namespace partials::mirrors
