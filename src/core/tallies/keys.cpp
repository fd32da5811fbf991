#include "core/tallies/keys.hpp"

#include "core/error.hpp"

namespace partials {
namespace {

constexpr IntervalValue least_interval{INT32_MIN, INT32_MIN, INT64_MIN};
constexpr IntervalValue greatest_interval{INT32_MAX, INT32_MAX, INT64_MAX};

// From 4714-11-24 BC to 5874897-12-31, or infinite.
bool is_date(Int128 days) {
    return (days >= -2'451'545 && days < 2'145'031'949) || days == INT32_MIN || days == INT32_MAX;
}

} // namespace

void FloatKey::write(ByteWriter &out, const FloatKey * /*previous*/) const {
    out.fixed64(bits_);
}

FloatKey FloatKey::read(ByteReader &in, const FloatKey * /*previous*/) {
    const uint64_t bits = in.fixed64();
    const FloatKey key(std::bit_cast<double>(bits));
    if (key.bits_ != bits)
        in.refuse("NaN is not written as 0x7FF8000000000000.");
    return key;
}

void DateKey::write(ByteWriter &out, const DateKey *previous) const {
    out.signed_varint(int64_t{days} - (previous != nullptr ? previous->days : 0));
}

DateKey DateKey::read(ByteReader &in, const DateKey *previous) {
    const Int128 days = Int128{in.signed_varint()} + (previous != nullptr ? previous->days : 0);
    if (!is_date(days))
        in.refuse("A date is out of range.");
    return {static_cast<int32_t>(days)};
}

UuidKey UuidKey::from_bytes(std::span<const uint8_t, 16> bytes) {
    UuidKey key;
    for (size_t index = 0; index < 8; ++index) {
        key.high = key.high << 8 | bytes[index];
        key.low = key.low << 8 | bytes[index + 8];
    }
    return key;
}

std::array<uint8_t, 16> UuidKey::bytes() const {
    std::array<uint8_t, 16> bytes{};
    for (size_t index = 0; index < 8; ++index) {
        bytes[index] = static_cast<uint8_t>(high >> (56 - 8 * index));
        bytes[index + 8] = static_cast<uint8_t>(low >> (56 - 8 * index));
    }
    return bytes;
}

void UuidKey::write(ByteWriter &out, const UuidKey * /*previous*/) const {
    out.bytes(bytes());
}

UuidKey UuidKey::read(ByteReader &in, const UuidKey * /*previous*/) {
    return from_bytes(in.bytes(16).first<16>());
}

IntervalKey IntervalKey::from(const Extended<IntervalValue> &value) {
    if (!value.is_finite())
        return {value.category == Category::positive_infinity ? greatest_interval : least_interval};
    const IntervalKey key{value.value};
    if (key.category() != Category::finite)
        throw Error(sqlstate::datetime_overflow, "interval out of range",
                    "A tally keeps the least and the greatest interval for the infinities.",
                    "Leave out intervals whose three fields are all at their limits.");
    return key;
}

Category IntervalKey::category() const {
    return *this == greatest_interval ? Category::positive_infinity
           : *this == least_interval  ? Category::negative_infinity
                                      : Category::finite;
}

void TextKey::write(ByteWriter &out, const TextKey * /*previous*/) const {
    out.varint(length_);
    out.bytes(as_bytes(tail()));
}

TextKey TextKey::read(ByteReader &in, const TextKey * /*previous*/) {
    return TextKey(as_text(in.bytes(in.varint())));
}

} // namespace partials
