#include "core/numbers/integer.hpp"

#include <boost/multiprecision/cpp_int.hpp>

#include <algorithm>
#include <cmath>

namespace partials {
namespace {

namespace mp = boost::multiprecision;

// The sums of squares of ordinary floats, and their products, fit the 512 bits held in place.
using Backend =
    mp::cpp_int_backend<512, 0, mp::signed_magnitude, mp::unchecked, std::allocator<mp::limb_type>>;
using Number = mp::number<Backend, mp::et_off>;
static_assert(sizeof(mp::limb_type) == sizeof(uint64_t));

Int128 with_sign(bool negative, UInt128 magnitude) {
    return static_cast<Int128>(negative ? -magnitude : magnitude);
}

} // namespace

struct Integer::Big {
    Number value;

    static Number of(const Integer &integer) {
        return integer.is_small() ? Number(integer.small_) : integer.big_->value;
    }

    static Integer wrap(Number &&value) {
        const Backend &backend = value.backend();
        const uint64_t high = backend.size() > 1 ? backend.limbs()[1] : 0;
        if (backend.size() <= 2 && high >> 63 == 0)
            return with_sign(backend.sign(), UInt128{high} << 64 | backend.limbs()[0]);
        Integer integer(value.sign());
        integer.big_ = std::make_shared<const Big>(Big{std::move(value)});
        return integer;
    }

    // `limb(i)` gives the magnitude's limbs.
    template <typename Limb>
    static Integer assemble(bool negative, unsigned size, Limb limb) {
        Number value;
        Backend &backend = value.backend();
        backend.resize(size, size);
        for (unsigned i = 0; i < size; ++i)
            backend.limbs()[i] = limb(i);
        backend.normalize();
        backend.sign(negative);
        return wrap(std::move(value));
    }
};

Integer Integer::from_long_bytes(bool negative, Bytes magnitude) {
    return Big::assemble(negative, (magnitude.size() + 7) / 8,
                         [&](size_t index) { return limb_at(magnitude, index); });
}

Integer Integer::from_limbs(bool negative, std::span<const uint64_t> magnitude) {
    while (magnitude.size() > 2 && magnitude.back() == 0)
        magnitude = magnitude.first(magnitude.size() - 1);
    if (magnitude.size() == 2 && magnitude[1] >> 63 == 0)
        return with_sign(negative, UInt128{magnitude[1]} << 64 | magnitude[0]);
    return Big::assemble(negative, magnitude.size(), [&](size_t i) { return magnitude[i]; });
}

Integer Integer::from_digits(std::string_view digits) {
    if (digits.size() > small_digits) {
        const size_t low = digits.size() / 2;
        return from_digits(digits.substr(0, digits.size() - low)) *
                   power_of_ten(static_cast<int>(low)) +
               from_digits(digits.substr(digits.size() - low));
    }
    Int128 value = 0;
    for (const char digit : digits)
        value = value * 10 + (digit - '0');
    return value;
}

Integer Integer::big_power_of_ten(int exponent) {
    return Big::wrap(mp::pow(Number(5), exponent) << exponent);
}

int Integer::big_bits() const {
    const Backend &backend = big_->value.backend();
    return static_cast<int>(backend.size() - 1) * 64 +
           bit_length(backend.limbs()[backend.size() - 1]);
}

uint64_t Integer::limb(size_t index) const {
    return is_small() ? static_cast<uint64_t>(magnitude_of(small_) >> (64 * index))
                      : big_->value.backend().limbs()[index];
}

int Integer::trailing_zero_bits() const {
    int index = 0;
    while (limb(index) == 0)
        ++index;
    return index * 64 + std::countr_zero(limb(index));
}

void Integer::copy_bytes(uint8_t *into) const {
    const size_t size = (bits() + 7) / 8;
    for (size_t start = 0; start < size; start += 8) {
        uint64_t word = limb(start / 8);
        for (size_t i = start; i < std::min(size, start + 8); ++i, word >>= 8)
            into[i] = static_cast<uint8_t>(word);
    }
}

std::string Integer::digits() const {
    if (bits() <= 64)
        return std::to_string(limb(0));
    const int low = bits() * 3 / 20; // a little under half of the digits
    const auto [upper, lower] = abs().divide(power_of_ten(low));
    const std::string tail = lower.digits();
    return upper.digits() + std::string(low - tail.size(), '0') + tail;
}

Integer Integer::operator<<(int shift) const {
    if (sign() == 0)
        return 0;
    if (bits() + shift <= 127)
        return with_sign(sign() < 0, magnitude_of(small_) << shift);
    return Big::wrap(Big::of(*this) << shift);
}

Integer Integer::operator>>(int shift) const {
    if (is_small())
        return shift > 127 ? 0 : with_sign(sign() < 0, magnitude_of(small_) >> shift);
    const Integer magnitude = Big::wrap(mp::abs(big_->value) >> shift);
    return sign() < 0 ? -magnitude : magnitude;
}

// Newton's method from above, starting from the root of the upper half of the bits. Boost's own
// root finds one bit at a time.
Integer Integer::square_root() const {
    Integer root;
    if (bits() <= 100) {
        root = static_cast<int64_t>(std::sqrt(static_cast<double>(small_))) + 1;
    } else {
        const int quarter = bits() / 4;
        root = ((*this >> (2 * quarter)).square_root() + 1) << quarter;
        root = (root + divide(root).quotient) >> 1;
    }
    while (root * root > *this)
        root = root - 1;
    return root;
}

Integer::Division Integer::divide(const Integer &divisor) const {
    if (both_small(*this, divisor)) {
        const Int128 quotient = small_ / divisor.small_;
        return {quotient, small_ - quotient * divisor.small_};
    }
    Number quotient;
    Number remainder;
    mp::divide_qr(Big::of(*this), Big::of(divisor), quotient, remainder);
    return {Big::wrap(std::move(quotient)), Big::wrap(std::move(remainder))};
}

Integer Integer::big_sum(const Integer &a, const Integer &b) {
    return Big::wrap(Big::of(a) + Big::of(b));
}

Integer Integer::big_difference(const Integer &a, const Integer &b) {
    return Big::wrap(Big::of(a) - Big::of(b));
}

Integer Integer::big_product(const Integer &a, const Integer &b) {
    return Big::wrap(Big::of(a) * Big::of(b));
}

int Integer::big_compare(const Integer &a, const Integer &b) {
    return Big::of(a).compare(Big::of(b));
}

} // namespace partials
