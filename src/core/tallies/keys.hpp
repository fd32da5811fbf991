// The values that tallies count.
//
// A key is one *spelling* of a value: 1.0 and 1.00 are two keys that compare equal. Tallies count
// spellings apart, so that subtracting undoes merging byte for byte, and join them only to answer.
// Keys are small and trivially copyable; a long value borrows its bytes, which we call its tail.
#pragma once

#include "core/formats/bytes.hpp"
#include "core/formats/interval.hpp"
#include "core/numbers/exact.hpp"
#include "core/numbers/float_order.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <compare>
#include <concepts>
#include <cstdint>
#include <string_view>

namespace partials {

template <typename Key>
concept TallyKey = requires(const Key key, ByteReader &in, ByteWriter &out, const Key *previous) {
    { Key::kind } -> std::convertible_to<StateKind>;
    { key == *previous } -> std::same_as<bool>; // The same spelling.
    { key.hash() } -> std::same_as<uint64_t>;
    { key.compare_value(key) } -> std::same_as<std::strong_ordering>;
    key.write(out, previous);
    { Key::read(in, previous) } -> std::same_as<Key>;
};

template <typename Key>
concept HasTail = requires(Key key) {
    key.move_tail(key.tail().data());
};

// Tells apart the spellings of one value. The greatest one stands for them all.
template <TallyKey Key>
int64_t spelling_of(const Key &key) {
    if constexpr (requires { key.spelling(); })
        return key.spelling();
    return 0;
}

template <TallyKey Key>
std::string_view tail_of(const Key &key) {
    if constexpr (HasTail<Key>)
        return key.tail();
    return {};
}

// A copy that does not depend on borrowed bytes, until free_tail().
template <TallyKey Key>
Key with_own_tail(Key key, std::pmr::memory_resource &memory) {
    if constexpr (HasTail<Key>) {
        if (const std::string_view tail = key.tail(); !tail.empty()) {
            auto *copy = static_cast<char *>(memory.allocate(tail.size(), 1));
            tail.copy(copy, tail.size());
            key.move_tail(copy);
        }
    }
    return key;
}

template <TallyKey Key>
void free_tail(const Key &key, std::pmr::memory_resource &memory) {
    if (const std::string_view tail = tail_of(key); !tail.empty())
        memory.deallocate(const_cast<char *>(tail.data()), tail.size(), 1);
}

// The order of stored entries: by value, then by spelling.
template <TallyKey Key>
bool precedes(const Key &left, const Key &right) {
    const std::strong_ordering order = left.compare_value(right);
    return std::is_neq(order) ? std::is_lt(order) : spelling_of(left) < spelling_of(right);
}

template <TallyKey Key>
struct TallyEntry {
    Key key;
    int64_t count;
};

// Lets a loop over entries be cancelled, at the cost of an increment for most of them.
class InterruptPoll {
public:
    explicit InterruptPoll(Workspace &workspace) : workspace_(&workspace) {}

    void operator()() {
        if (++steps_ % 1024 == 0) [[unlikely]]
            workspace_->check_interrupts();
    }

private:
    Workspace *workspace_;
    uint32_t steps_ = 0;
};

// Tables use the high bits of a hash.
inline uint64_t hash_words(uint64_t first, uint64_t second = 0) {
    constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const uint64_t mixed = (first + second * golden_ratio) * golden_ratio;
    return (mixed ^ (mixed >> 32)) * golden_ratio;
}

class FloatKey {
public:
    static constexpr StateKind kind = StateKind::float_tally;

    FloatKey() = default;
    explicit FloatKey(double value)
        : bits_(std::isnan(value) ? nan_bits : std::bit_cast<uint64_t>(value)) {}

    double value() const { return std::bit_cast<double>(bits_); }

    bool operator==(const FloatKey &) const = default;
    uint64_t hash() const { return hash_words(bits_); }
    std::strong_ordering compare_value(const FloatKey &other) const {
        return float_rank(value()) <=> float_rank(other.value());
    }
    int64_t spelling() const { return bits_ == sign_bit ? -1 : 0; }
    void write(ByteWriter &out, const FloatKey *previous) const;
    static FloatKey read(ByteReader &in, const FloatKey *previous);

private:
    static constexpr uint64_t sign_bit = uint64_t{1} << 63;
    static constexpr uint64_t nan_bits = 0x7ff8000000000000;

    uint64_t bits_ = 0;
};

struct DateKey {
    static constexpr StateKind kind = StateKind::date_tally;

    // Since 2000-01-01. The ends of the range stand for -infinity and infinity.
    int32_t days = 0;

    bool operator==(const DateKey &) const = default;
    uint64_t hash() const { return hash_words(static_cast<uint32_t>(days)); }
    std::strong_ordering compare_value(const DateKey &other) const { return days <=> other.days; }
    void write(ByteWriter &out, const DateKey *previous) const;
    static DateKey read(ByteReader &in, const DateKey *previous);
};

struct UuidKey {
    static constexpr StateKind kind = StateKind::uuid_tally;

    uint64_t high = 0;
    uint64_t low = 0;

    static UuidKey from_bytes(std::span<const uint8_t, 16> bytes);
    std::array<uint8_t, 16> bytes() const;

    bool operator==(const UuidKey &) const = default;
    uint64_t hash() const { return hash_words(low, hash_words(high)); }
    std::strong_ordering compare_value(const UuidKey &other) const {
        return high != other.high ? high <=> other.high : low <=> other.low;
    }
    void write(ByteWriter &out, const UuidKey *previous) const;
    static UuidKey read(ByteReader &in, const UuidKey *previous);
};

// The least and the greatest interval stand for the infinities, as on servers that have them.
struct IntervalKey : IntervalValue {
    static constexpr StateKind kind = StateKind::interval_tally;

    static IntervalKey from(const Extended<IntervalValue> &value);
    Category category() const;

    uint64_t hash() const { return hash_words(microseconds, spelling()); }
    std::strong_ordering compare_value(const IntervalKey &other) const {
        return span_of(*this) <=> span_of(other);
    }
    // By months, then by days.
    int64_t spelling() const { return months * (int64_t{1} << 32) + (int64_t{days} - INT32_MIN); }
    void write(ByteWriter &out, const IntervalKey * /*previous*/) const {
        write_interval(out, *this);
    }
    static IntervalKey read(ByteReader &in, const IntervalKey * /*previous*/) {
        return {read_interval(in)};
    }
};

// UTF-8, whatever the database's encoding.
class TextKey {
public:
    static constexpr StateKind kind = StateKind::text_tally;

    TextKey() = default;
    explicit TextKey(std::string_view text)
        : bytes_(text.data()), length_(static_cast<uint32_t>(text.size())),
          hash_(static_cast<uint32_t>(std::hash<std::string_view>{}(text))) {}

    std::string_view tail() const { return {bytes_, length_}; }
    void move_tail(const char *bytes) { bytes_ = bytes; }

    bool operator==(const TextKey &other) const {
        return hash_ == other.hash_ && tail() == other.tail();
    }
    uint64_t hash() const { return uint64_t{hash_} << 32; }
    std::strong_ordering compare_value(const TextKey &other) const {
        return tail() <=> other.tail();
    }
    void write(ByteWriter &out, const TextKey *previous) const;
    static TextKey read(ByteReader &in, const TextKey *previous);

private:
    const char *bytes_ = nullptr;
    uint32_t length_ = 0;
    // Kept so that probing and growing a table rarely touch the bytes.
    uint32_t hash_ = 0;
};

} // namespace partials
