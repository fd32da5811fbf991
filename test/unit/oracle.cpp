#include "oracle.hpp"

#include <mpfr.h>

#include <cmath>
#include <cstdlib>
#include <limits>
#include <vector>

namespace partials::oracle {
namespace {

mpq_class scaled(const mpz_class &units, unsigned radix, int scale) {
    mpz_class power;
    mpz_ui_pow_ui(power.get_mpz_t(), radix, std::abs(scale));
    mpq_class value = scale >= 0 ? mpq_class(units, power) : mpq_class(units * power);
    value.canonicalize();
    return value;
}

// Far more bits than any test's sums have, so that this first rounding decides no tie.
constexpr mpfr_prec_t precision = 20000;

template <typename Round>
auto rounded(const mpq_class &value, bool root, Round round) {
    mpfr_t close;
    mpfr_init2(close, precision);
    mpfr_set_q(close, value.get_mpq_t(), MPFR_RNDN);
    if (root)
        mpfr_sqrt(close, close, MPFR_RNDN);
    const auto result = round(close, MPFR_RNDN);
    mpfr_clear(close);
    return result;
}

} // namespace

mpz_class exact(const Integer &value) {
    std::vector<uint8_t> bytes((value.bits() + 7) / 8);
    value.copy_bytes(bytes.data());
    mpz_class result;
    mpz_import(result.get_mpz_t(), bytes.size(), -1, 1, 0, 0, bytes.data());
    return result * value.sign();
}

mpq_class exact(const Decimal &value) {
    return scaled(exact(value.units), 10, value.scale);
}
mpq_class exact(const Dyadic &value) {
    return scaled(exact(value.units), 2, value.scale);
}

Integer to_integer(const mpz_class &value) {
    std::vector<uint8_t> bytes(mpz_sizeinbase(value.get_mpz_t(), 256));
    size_t size = 0;
    mpz_export(bytes.data(), &size, -1, 1, 0, 0, value.get_mpz_t());
    return Integer::from_bytes(value < 0, {bytes.data(), size});
}

double nearest_double(const mpq_class &value) {
    return rounded(value, false, mpfr_get_d);
}
float nearest_float(const mpq_class &value) {
    return rounded(value, false, mpfr_get_flt);
}
double nearest_root(const mpq_class &value) {
    return rounded(value, true, mpfr_get_d);
}

unsigned rounds(unsigned usual) {
    const char *factor = std::getenv("PARTIALS_ROUNDS");
    return factor != nullptr ? usual * std::stoul(factor) : usual;
}

int Random::between(int low, int high) {
    return low + static_cast<int>((*this)() % (high - low + 1));
}

mpz_class Random::integer(int max_bits) {
    const int longest_run = one_in(2) ? 1 : 80;
    mpz_class value;
    for (int left = between(0, max_bits); left > 0;) {
        const int run = std::min(left, between(1, longest_run));
        value = one_in(2) ? mpz_class(value << run) : mpz_class(((value + 1) << run) - 1);
        left -= run;
    }
    return one_in(2) ? value : -value;
}

double Random::finite_double(int center, int spread) {
    const double sign = one_in(3) ? -1 : 1;
    if (one_in(20))
        return sign * 0.0;
    const int exponent = std::clamp(between(center - spread, center + spread), -1074, 1023);
    const double fraction = std::ldexp(mpz_class(abs(integer(52))).get_d(), -52);
    return sign * std::ldexp(one_in(2) ? 1 + fraction : 2 - std::max(fraction, 0x1p-52), exponent);
}

} // namespace partials::oracle
