// Growing storage for a mirror that is being built. It lives in the memory context that was current
// when it was made.
#pragma once

#include <span>
#include <string_view>
#include <utility>

#include "plan/mirror_shape.hpp"

namespace partials::mirrors {

template <typename T>
class Growing {
public:
    size_t size() const { return size_; }
    T *data() const { return items_; }
    std::span<T> items() const { return {items_, size_}; }
    T &operator[](size_t index) const { return items_[index]; }

    // The new items are not initialized.
    T *extend(size_t count) {
        if (size_ + count > capacity_) {
            capacity_ = static_cast<size_t>(static_cast<double>(size_ + count) * buffer_growth);
            items_ = static_cast<T *>(repalloc(items_, capacity_ * sizeof(T)));
        }
        return items_ + std::exchange(size_, size_ + count);
    }

    void add(const T &item) { *extend(1) = item; }

private:
    size_t size_ = 0;
    size_t capacity_ = 64;
    T *items_ = static_cast<T *>(palloc(capacity_ * sizeof(T)));
};

// Byte strings at aligned offsets, of which none is 0.
class Arena {
public:
    Arena();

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
