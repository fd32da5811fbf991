// GMP and MPFR as the independent judge of the core's arithmetic, and seeded values to judge.
#pragma once

#include "core/numbers/exact.hpp"

#include <gmpxx.h>

#include <random>

namespace partials::oracle {

mpz_class exact(const Integer &value);
mpq_class exact(const Decimal &value);
mpq_class exact(const Dyadic &value);
Integer to_integer(const mpz_class &value);

// Rounded once to nearest even, subnormals and overflow included.
double nearest_double(const mpq_class &value);
float nearest_float(const mpq_class &value);
double nearest_root(const mpq_class &value);

// How many seeds a property test tries: `usual`, times PARTIALS_ROUNDS if that is set.
unsigned rounds(unsigned usual);

class Random : public std::mt19937_64 {
public:
    using std::mt19937_64::mt19937_64;

    int between(int low, int high);
    bool one_in(int n) { return between(1, n) == 1; }

    // Of either sign, with long runs of ones and zeros as often as not.
    mpz_class integer(int max_bits);

    // A finite double with a binary exponent within `spread` of `center`, or now and then a zero.
    double finite_double(int center, int spread);
};

} // namespace partials::oracle
