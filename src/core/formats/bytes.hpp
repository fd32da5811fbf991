// The pieces of the binary format (docs/formats.md). Each value has one encoding, and the reader
// refuses any other, so that equal states are equal bytes.
#pragma once

#include "core/numbers/integer.hpp"
#include "core/workspace.hpp"

#include <cstring>

namespace partials {

inline constexpr uint8_t format_version = 1;

// The second byte of every state. These numbers are stored.
enum class StateKind : uint8_t {
    numeric_summary = 1,
    float_summary = 2,
    interval_summary = 3,
    pair_summary = 4,
    numeric_tally = 16,
    float_tally = 17,
    interval_tally = 18,
    text_tally = 19,
    uuid_tally = 20,
    date_tally = 21,
};

// The SQL type's name, or null for a number that is no kind.
const char *name_of(StateKind kind);

// Bytes that can be read but describe no set of values.
[[noreturn]] void refuse_inconsistent(StateKind kind, const std::string &detail);

// A big integer that still lies in the input.
struct RawInteger {
    bool negative = false;
    Bytes magnitude; // least significant first; the last byte is not zero

    Integer value() const { return Integer::from_bytes(negative, magnitude); }
};

class ByteReader {
public:
    // Checks and skips the version and the kind.
    ByteReader(Bytes state, StateKind kind) : rest_(state), kind_(kind) {
        if (state.size() < 2 || state[0] != format_version || StateKind{state[1]} != kind)
            refuse_header();
        rest_ = rest_.subspan(2);
    }

    size_t remaining() const { return rest_.size(); }

    Bytes bytes(uint64_t size) {
        if (size > rest_.size())
            refuse("The state ends too early.");
        const Bytes taken = rest_.first(size);
        rest_ = rest_.subspan(size);
        return taken;
    }

    uint8_t byte() { return bytes(1)[0]; }

    uint64_t varint() {
        const uint8_t first = byte();
        return first < 0x80 ? first : long_varint(first);
    }

    int64_t signed_varint() {
        const uint64_t folded = varint();
        return static_cast<int64_t>((folded >> 1) ^ -(folded & 1));
    }

    // A varint that fits bigint.
    int64_t count() {
        const auto value = static_cast<int64_t>(varint());
        if (value < 0)
            refuse("A count is too large for bigint.");
        return value;
    }

    uint64_t fixed64() { return limb_at(bytes(sizeof(uint64_t)), 0); }

    RawInteger raw_integer(size_t max_bytes) {
        const uint64_t head = varint();
        if (head / 2 > max_bytes)
            refuse("A number is longer than any that this state can hold.");
        const RawInteger number{head % 2 != 0, bytes(head / 2)};
        if (number.magnitude.empty() ? number.negative : number.magnitude.back() == 0)
            refuse("A number is not in its shortest form.");
        return number;
    }

    void expect_end() const {
        if (!rest_.empty())
            refuse("Bytes follow the end of the state.");
    }

    [[noreturn]] void refuse(const char *detail) const;

private:
    [[noreturn]] void refuse_header() const;
    uint64_t long_varint(uint8_t first);

    Bytes rest_;
    StateKind kind_;
};

// Its buffer belongs to the workspace and outlives it.
class ByteWriter {
public:
    // Writes the version and the kind, after `margin` bytes that are left for the host's header.
    ByteWriter(StateKind kind, Workspace &workspace, size_t margin = 0)
        : workspace_(&workspace), margin_(margin), size_(margin) {
        grow(margin);
        byte(format_version);
        byte(static_cast<uint8_t>(kind));
    }

    // Room for `size` more bytes, which the caller fills.
    uint8_t *extend(size_t size) {
        if (size_ + size > capacity_)
            grow(size_ + size);
        size_ += size;
        return buffer_ + size_ - size;
    }

    void byte(uint8_t value) { *extend(1) = value; }

    void bytes(Bytes values) {
        if (!values.empty())
            std::memcpy(extend(values.size()), values.data(), values.size());
    }

    void varint(uint64_t value) {
        for (; value >= 0x80; value >>= 7)
            byte(static_cast<uint8_t>(value | 0x80));
        byte(static_cast<uint8_t>(value));
    }

    void signed_varint(int64_t value) {
        varint(static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63));
    }

    void fixed64(uint64_t word) {
        word = std::endian::native == std::endian::little ? word : __builtin_bswap64(word);
        std::memcpy(extend(sizeof word), &word, sizeof word);
    }

    void integer(const Integer &value) {
        const size_t size = (value.bits() + 7) / 8;
        varint(size * 2 + (value.sign() < 0 ? 1 : 0));
        value.copy_bytes(extend(size));
    }

    Bytes written() const { return {buffer_ + margin_, size_ - margin_}; }
    std::span<uint8_t> with_margin() const { return {buffer_, size_}; }

private:
    void grow(size_t needed);

    Workspace *workspace_;
    uint8_t *buffer_ = nullptr;
    size_t margin_;
    size_t size_;
    size_t capacity_ = 0;
};

inline std::string_view as_text(Bytes bytes) {
    return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

inline Bytes as_bytes(std::string_view text) {
    return {reinterpret_cast<const uint8_t *>(text.data()), text.size()};
}

} // namespace partials
