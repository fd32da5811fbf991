#include "core/tallies/numeric_key.hpp"

#include <charconv>

namespace partials {
namespace {

// The coefficient, if it fits. `digits` has no leading zero.
std::optional<int64_t> narrow_coefficient(bool negative, std::string_view digits, int64_t zeros) {
    if (std::ssize(digits) + zeros > 19)
        return std::nullopt;
    Int128 value = 0;
    for (const char digit : digits)
        value = value * 10 + (digit - '0');
    value *= negative ? -powers_of_ten[zeros] : powers_of_ten[zeros];
    if (value != static_cast<int64_t>(value))
        return std::nullopt;
    return static_cast<int64_t>(value);
}

// Returns how many there were.
int64_t strip_trailing_zeros(std::string_view &digits) {
    const size_t zeros = digits.size() - (digits.find_last_not_of('0') + 1);
    digits.remove_suffix(zeros);
    return static_cast<int64_t>(zeros);
}

int read_bounded(ByteReader &in, uint64_t limit) {
    const uint64_t value = in.varint();
    if (value > limit)
        in.refuse("A value has more digits than numeric allows.");
    return static_cast<int>(value);
}

} // namespace

NumericKey::NumericKey(Category special)
    : shape_(pack(special == Category::nan                 ? Form::nan
                  : special == Category::positive_infinity ? Form::positive_infinity
                                                           : Form::negative_infinity,
                  0)) {}

Category NumericKey::category() const {
    switch (form()) {
    case Form::negative_infinity:
        return Category::negative_infinity;
    case Form::positive_infinity:
        return Category::positive_infinity;
    case Form::nan:
        return Category::nan;
    default:
        return Category::finite;
    }
}

// The coefficient is `digits` * 10^zeros. Negative `zeros` cancel zeros that end `digits`.
std::optional<NumericKey> NumericKey::from_digits(bool negative, std::string_view digits,
                                                  int64_t zeros, int64_t scale) {
    if (scale > numeric_max_scale)
        return std::nullopt;
    zeros += strip_trailing_zeros(digits);
    if (digits.empty())
        return NumericKey(0, static_cast<int>(scale));
    digits.remove_prefix(digits.find_first_not_of('0'));
    if (zeros < 0 || std::ssize(digits) + zeros - scale > numeric_max_whole_digits)
        return std::nullopt;
    if (const auto coefficient = narrow_coefficient(negative, digits, zeros))
        return NumericKey(*coefficient, static_cast<int>(scale));

    NumericKey key;
    key.move_tail(digits.data());
    key.shape_ =
        pack(negative ? Form::wide_negative : Form::wide_positive, scale, digits.size(), zeros);
    return key;
}

NumericKey NumericKey::from_view(const NumericView &value, Workspace &scratch) {
    if (value.category != Category::finite)
        return NumericKey(value.category);
    const size_t length = 4 * static_cast<size_t>(value.length);
    auto *digits = static_cast<char *>(scratch.allocate(length, 1));
    for (int index = 0; index < value.length; ++index)
        for (int place = 3, group = value.group(index); place >= 0; --place, group /= 10)
            digits[4 * index + place] = static_cast<char>('0' + group % 10);
    const int zeros = 4 * (value.weight + 1 - value.length) + value.scale;
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the value is a numeric already
    return from_digits(value.negative, {digits, length}, zeros, value.scale).value();
}

std::optional<NumericKey> NumericKey::from_decimal(const Decimal &value, Workspace &scratch) {
    const std::string digits = value.units.digits();
    const auto key = from_digits(value.sign() < 0, digits, 0, value.scale);
    return key ? std::optional(with_own_tail(*key, scratch)) : std::nullopt;
}

Extended<Decimal> NumericKey::value() const {
    const int places = static_cast<int>(scale());
    if (length() == 0)
        return {category(), {word_, places}};
    const Integer magnitude =
        Integer::from_digits(tail()) * Integer::power_of_ten(static_cast<int>(zeros()));
    return {Category::finite, {form() == Form::wide_negative ? -magnitude : magnitude, places}};
}

NumericKey::Digits NumericKey::significant_digits(DigitBuffer &buffer) const {
    if (length() != 0)
        return {form() == Form::wide_negative ? -1 : 1, tail(), int64_t{zeros()} - scale()};
    const auto magnitude = static_cast<uint64_t>(magnitude_of(word_));
    std::string_view digits(buffer.data(),
                            std::to_chars(buffer.begin(), buffer.end(), magnitude).ptr);
    const int64_t zeros = strip_trailing_zeros(digits);
    return {word_ < 0 ? -1 : word_ > 0 ? 1 : 0, digits, zeros - scale()};
}

std::strong_ordering NumericKey::compare_unlike(const NumericKey &other) const {
    if (category() != Category::finite || other.category() != Category::finite)
        return category() <=> other.category();

    const int64_t shift = int64_t{other.scale()} - scale();
    if (length() == 0 && other.length() == 0 && std::abs(shift) < std::ssize(powers_of_ten))
        return Int128{word_} * powers_of_ten[std::max<int64_t>(shift, 0)] <=>
               Int128{other.word_} * powers_of_ten[std::max<int64_t>(-shift, 0)];

    DigitBuffer left_buffer;
    DigitBuffer right_buffer;
    const Digits left = significant_digits(left_buffer);
    const Digits right = other.significant_digits(right_buffer);
    if (left.sign != right.sign || left.sign == 0)
        return left.sign <=> right.sign;
    const auto magnitude = [](const Digits &number) {
        return std::pair(std::ssize(number.digits) + number.exponent, number.digits);
    };
    return left.sign > 0 ? magnitude(left) <=> magnitude(right)
                         : magnitude(right) <=> magnitude(left);
}

// Neighbours of one scale are stored as their difference, which makes dense ids a byte each.
bool NumericKey::is_step_from(const NumericKey *previous) const {
    return previous != nullptr && form() == Form::narrow && shape_ == previous->shape_;
}

void NumericKey::write(ByteWriter &out, const NumericKey *previous) const {
    if (is_step_from(previous)) {
        out.varint(static_cast<uint64_t>(word_) - static_cast<uint64_t>(previous->word_));
        return;
    }
    out.varint(0);
    out.byte(static_cast<uint8_t>(form()));
    if (category() != Category::finite)
        return;
    out.varint(scale());
    if (form() == Form::narrow) {
        out.signed_varint(word_);
        return;
    }
    out.varint(zeros());
    out.varint(length());
    out.bytes(as_bytes(tail()));
}

NumericKey NumericKey::read(ByteReader &in, const NumericKey *previous) {
    const uint64_t step = in.varint();
    if (step == 0) {
        const NumericKey key = read_in_full(in);
        if (key.is_step_from(previous))
            in.refuse("A value that could be a step from the one before is written in full.");
        return key;
    }
    if (previous == nullptr || previous->form() != Form::narrow)
        in.refuse("A step has no 64-bit value to start from.");
    NumericKey key = *previous;
    if (__builtin_add_overflow(previous->word_, step, &key.word_))
        in.refuse("A step leads beyond 64 bits.");
    return key;
}

NumericKey NumericKey::read_in_full(ByteReader &in) {
    const Form form{in.byte()};
    if (form > Form::nan)
        in.refuse("A value has an unknown form.");
    if (form > Form::wide_negative) {
        NumericKey special;
        special.shape_ = pack(form, 0);
        return special;
    }
    const int scale = read_bounded(in, numeric_max_scale);
    if (form == Form::narrow)
        return NumericKey(in.signed_varint(), scale);

    const int zeros = read_bounded(in, numeric_max_whole_digits + numeric_max_scale);
    const std::string_view digits = as_text(in.bytes(in.varint()));
    if (!std::ranges::all_of(digits, [](char digit) { return digit >= '0' && digit <= '9'; }))
        in.refuse("A value holds a byte that is not a digit.");
    const auto key = from_digits(form == Form::wide_negative, digits, zeros, scale);
    if (!key)
        in.refuse("A value has more digits than numeric allows.");
    if (key->form() != form || key->length() != digits.size())
        in.refuse("A number is not in its shortest form.");
    return *key;
}

} // namespace partials
