// Integers, rounding and number text, against GMP and MPFR.
#include "core/error.hpp"
#include "core/numbers/decimal.hpp"
#include "core/numbers/dyadic.hpp"
#include "core/numbers/fixed_integer.hpp"
#include "oracle.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace partials {
namespace {

using namespace oracle;

// Most are near the 127 bits at which an Integer changes form.
mpz_class operand(Random &random) {
    return random.integer(random.one_in(8) ? 3000 : 140);
}

TEST(Integer, AgreesWithGmp) {
    for (unsigned seed = 0; seed < rounds(20000); ++seed) {
        Random random(seed);
        const mpz_class x = operand(random);
        const mpz_class y = operand(random);
        const Integer a = to_integer(x);
        const Integer b = to_integer(y);
        const int shift = random.between(0, 200);
        SCOPED_TRACE(seed);

        ASSERT_EQ(exact(a + b), x + y);
        ASSERT_EQ(exact(a - b), x - y);
        ASSERT_EQ(exact(a * b), x * y);
        ASSERT_EQ(exact(-a), -x);
        ASSERT_EQ(a < b, x < y);
        ASSERT_EQ(exact(a << shift), x << shift);
        ASSERT_EQ(exact(a >> shift), (abs(x) >> shift) * sgn(x));
        ASSERT_EQ(exact(a.abs().square_root()), sqrt(abs(x)));
        ASSERT_EQ(exact((a * a).square_root()), abs(x));
        ASSERT_EQ(a.digits(), mpz_class(abs(x)).get_str());
        ASSERT_EQ(exact(Integer::from_digits(a.digits())), abs(x));
        if (y != 0) {
            ASSERT_EQ(exact(a.divide(b).quotient), x / y);
            ASSERT_EQ(exact(a.divide(b).remainder), x % y);
            ASSERT_EQ(b.trailing_zero_bits(), mpz_scan1(y.get_mpz_t(), 0));
        }
    }
}

TEST(FixedInteger, CarriesAndBorrowsThroughEveryLimb) {
    Random random(1);
    FixedInteger<6> total;
    mpz_class expected;
    for (unsigned i = 0; i < rounds(20000); ++i) {
        const mpz_class term = random.integer(126);
        const unsigned shift = random.between(0, 230);
        total.add_shifted(term < 0, limbs_of(magnitude_of(to_integer(term).small())), shift);
        expected += term << shift;
        ASSERT_EQ(exact(total.value()), expected) << i;
    }
}

template <typename Float, typename Compute>
void expect_rounds_to(Float expected, Compute compute) {
    if (std::isinf(expected))
        EXPECT_THROW(compute(), Error);
    else
        EXPECT_EQ(compute(), expected);
}

TEST(Dyadic, RoundsOnceAsMpfrDoes) {
    for (unsigned seed = 0; seed < rounds(5000) && !HasFailure(); ++seed) {
        Random random(seed);
        const int scales[] = {0, 150, 1100, -950, 2200, -2000};
        const Dyadic a{to_integer(random.integer(200)),
                       scales[seed % 6] + random.between(-60, 100)};
        const Dyadic b{to_integer(random.integer(random.one_in(2) ? 3 : 150)),
                       random.between(-9, 9)};
        SCOPED_TRACE(seed);

        expect_rounds_to(nearest_float(exact(a)), [&] { return round_to_float(a); });
        if (b.sign() == 0)
            continue;
        const mpq_class quotient = exact(a) / exact(b);
        expect_rounds_to(nearest_double(quotient), [&] { return round_quotient(a, b); });
        expect_rounds_to(nearest_root(abs(quotient)),
                         [&] { return round_root_of_quotient(a.abs(), b.abs()); });
    }
}

TEST(Dyadic, TiesGoToEvenUnlessAnyLowerBitIsSet) {
    const Integer two_53 = Integer(1) << 53;
    EXPECT_EQ(round_quotient({two_53 + 1}), 0x1p53);
    EXPECT_EQ(round_quotient({two_53 + 3}), 0x1p53 + 4);
    EXPECT_EQ(round_quotient({((two_53 + 1) << 500) + 1, 500}), 0x1p53 + 2);
    EXPECT_EQ(round_quotient({1, 1075}), 0);
    EXPECT_EQ(round_quotient({3, 1075}), 0x1p-1073);
    EXPECT_EQ(round_root_of_quotient({(two_53 + 1) * (two_53 + 1)}, {1}), 0x1p53);
    EXPECT_EQ(round_root_of_quotient({(two_53 + 1) * (two_53 + 1) + 1}, {1}), 0x1p53 + 2);
}

TEST(Dyadic, TextIsLossless) {
    for (unsigned seed = 0; seed < rounds(3000); ++seed) {
        Random random(seed);
        const double x = random.finite_double(0, seed % 2 == 0 ? 80 : 1100);
        const Dyadic sum = to_dyadic(x) + to_dyadic(random.finite_double(0, 100));
        ASSERT_EQ(parse_double(double_text(x)), x);
        ASSERT_EQ(parse_dyadic(dyadic_text(to_dyadic(x))), to_dyadic(x));
        ASSERT_EQ(parse_dyadic(dyadic_text(sum * sum)), sum * sum);
    }
    EXPECT_EQ(dyadic_text(to_dyadic(0.1)), "0.1");
    EXPECT_EQ(dyadic_text(to_dyadic(1e23)), "99999999999999991611392");
}

TEST(Decimal, GroupsAndTextAreLossless) {
    for (unsigned seed = 0; seed < rounds(10000); ++seed) {
        Random random(seed);
        const auto make = [&] {
            return Decimal{to_integer(random.integer(random.one_in(3) ? 300 : 66)) *
                               Integer::power_of_ten(random.between(0, 9)),
                           random.between(0, 25)};
        };
        const Decimal a = make();
        const Decimal b = make();
        const Decimal back = to_decimal(DigitGroups(a).view());
        ASSERT_EQ(exact(back), exact(a)) << seed;
        ASSERT_EQ(back.scale, a.scale);
        ASSERT_EQ(decimal_text(parse_decimal(decimal_text(a)).value()), decimal_text(a));
        ASSERT_EQ(std::is_lt(compare(DigitGroups(a).view(), DigitGroups(b).view())),
                  exact(a) < exact(b));
    }
}

TEST(Decimal, ReadsExponentsAsNumericDoes) {
    for (const auto &[text, plain] : {std::pair{"4e1", "40"},
                                      {"1.50E+1", "15.0"},
                                      {"-25e-3", "-0.025"},
                                      {"1.0e3", "1000"},
                                      {"-0.00", "0.00"}})
        EXPECT_EQ(decimal_text(parse_decimal(text).value()), plain);
    for (const char *text :
         {"", ".", "1e", "1x", "--1", "NaN", "1e999999", "1e-99999", "1e9999999999"})
        EXPECT_FALSE(parse_decimal(text)) << text;
}

} // namespace
} // namespace partials
