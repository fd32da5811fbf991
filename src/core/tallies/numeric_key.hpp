// A `numeric` as a tally's key: coefficient / 10^scale.
//
// A coefficient that fits in 64 bits is held there (narrow). Any other is a tail of decimal digits
// and a number of zeros after them (wide). Each spelling has just one of these forms.
#pragma once

#include "core/numbers/numeric_view.hpp"
#include "core/tallies/keys.hpp"

#include <array>
#include <optional>

namespace partials {

class NumericKey {
public:
    static constexpr StateKind kind = StateKind::numeric_tally;

    NumericKey() = default;
    explicit NumericKey(int64_t coefficient, int scale = 0)
        : word_(coefficient), shape_(pack(Form::narrow, scale)) {}
    explicit NumericKey(Category special);

    // A wide key's digits are left in `scratch`.
    static NumericKey from_view(const NumericView &value, Workspace &scratch);
    // Empty if `numeric` cannot hold the value.
    static std::optional<NumericKey> from_decimal(const Decimal &value, Workspace &scratch);
    Extended<Decimal> value() const;

    std::string_view tail() const {
        return length() == 0 ? std::string_view()
                             : std::string_view(std::bit_cast<const char *>(word_), length());
    }
    void move_tail(const char *digits) { word_ = std::bit_cast<int64_t>(digits); }

    bool operator==(const NumericKey &other) const {
        return shape_ == other.shape_ &&
               (word_ == other.word_ || (length() != 0 && tail() == other.tail()));
    }
    uint64_t hash() const {
        return hash_words(length() == 0 ? word_ : std::hash<std::string_view>{}(tail()), shape_);
    }
    std::strong_ordering compare_value(const NumericKey &other) const {
        if (shape_ == other.shape_ && length() == 0) [[likely]]
            return word_ <=> other.word_;
        return compare_unlike(other);
    }
    int64_t spelling() const { return scale(); }
    void write(ByteWriter &out, const NumericKey *previous) const;
    static NumericKey read(ByteReader &in, const NumericKey *previous);

private:
    // The numbers are stored.
    enum class Form : uint8_t {
        narrow = 0,
        wide_positive = 1,
        wide_negative = 2,
        negative_infinity = 3,
        positive_infinity = 4,
        nan = 5,
    };

    // The magnitude is `digits` * 10^exponent. There are no zeros at either end; zero has no
    // digits.
    struct Digits {
        int sign;
        std::string_view digits;
        int64_t exponent;
    };
    using DigitBuffer = std::array<char, 20>;

    // One word holds the form, scale, length and zeros, so that one comparison covers them all.
    static constexpr int field_bits = 18;
    static uint64_t pack(Form form, uint64_t scale, uint64_t length = 0, uint64_t zeros = 0) {
        return length | scale << field_bits | zeros << 2 * field_bits |
               static_cast<uint64_t>(form) << 3 * field_bits;
    }
    uint32_t field(int index) const {
        return (shape_ >> index * field_bits) & ((1U << field_bits) - 1);
    }
    uint32_t length() const { return field(0); }
    uint32_t scale() const { return field(1); }
    uint32_t zeros() const { return field(2); }
    Form form() const { return static_cast<Form>(field(3)); }

    static std::optional<NumericKey> from_digits(bool negative, std::string_view digits,
                                                 int64_t zeros, int64_t scale);
    Category category() const;
    bool is_step_from(const NumericKey *previous) const;
    static NumericKey read_in_full(ByteReader &in);
    Digits significant_digits(DigitBuffer &buffer) const;
    std::strong_ordering compare_unlike(const NumericKey &other) const;

    // The coefficient, or the address of the tail.
    int64_t word_ = 0;
    uint64_t shape_ = 0;
};

} // namespace partials
