// The merge laws, the results and the decoders of every summary, on seeded values.
#include "core/error.hpp"
#include "core/summaries/interval_summary.hpp"
#include "core/summaries/numeric_accumulator.hpp"
#include "core/summaries/pair_summary.hpp"
#include "core/summaries/sliding_frame.hpp"
#include "oracle.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace partials {
namespace {

using namespace oracle;

// Each case draws values of one style: within the fast form, at its edge, or far beyond it.
Category category(Random &random, unsigned style) {
    return style % 7 == 6 && random.one_in(4) ? static_cast<Category>(random.between(0, 3))
                                              : Category::finite;
}

struct Numerics {
    using State = NumericAccumulator;
    using Value = Extended<Decimal>;
    static constexpr StateKind kind = StateKind::numeric_summary;

    static Value draw(Random &random, unsigned style) {
        const int bits[] = {3, 30, 63, 70, 400};
        const int scale = style % 3 == 0 ? 2 : random.between(0, style % 3 == 1 ? 4 : 40);
        const Integer zeros = Integer::power_of_ten(random.one_in(3) ? scale : 0);
        return {category(random, style),
                {to_integer(random.integer(bits[style % 5])) * zeros, scale}};
    }

    static void add(State &state, const Value &value, Workspace &workspace) {
        if (!value.is_finite())
            state.add(NumericView{.category = value.category}, workspace);
        else if (value.value.units.bits() < 64 && value.value.scale % 2 == 0)
            state.add(static_cast<int64_t>(value.value.units.small()), value.value.scale,
                      workspace);
        else
            state.add(DigitGroups(value.value).view(), workspace);
    }
};

struct Floats {
    using State = FloatAccumulator;
    using Value = double;
    static constexpr StateKind kind = StateKind::float_summary;

    static Value draw(Random &random, unsigned style) {
        const int centers[] = {0, -1060, 1010, 40};
        const int spreads[] = {0, 8, 33, 70, 2100};
        return to_double({category(random, style),
                          random.finite_double(centers[style % 4], spreads[style % 5])});
    }

    static void add(State &state, Value value, Workspace &workspace) {
        state.add(value, workspace);
    }
};

struct Pairs {
    using State = PairAccumulator;
    using Value = FloatPair;
    static constexpr StateKind kind = StateKind::pair_summary;

    static Value draw(Random &random, unsigned style) {
        return {Floats::draw(random, style), Floats::draw(random, style / 3)};
    }

    static void add(State &state, Value value, Workspace &workspace) {
        state.add(value, workspace);
    }
};

struct Intervals {
    using State = IntervalAccumulator;
    using Value = Extended<IntervalValue>;
    static constexpr StateKind kind = StateKind::interval_summary;

    static Value draw(Random &random, unsigned style) {
        if (const Category drawn = category(random, style);
            drawn != Category::finite && drawn != Category::nan)
            return {drawn};
        if (style % 2 == 0)
            return {.value = {random.between(-1, 1), 30 * random.between(-1, 1), 0}};
        return {.value = {static_cast<int32_t>(random()), static_cast<int32_t>(random()),
                          static_cast<int64_t>(random())}};
    }

    static void add(State &state, const Value &value, Workspace &workspace) {
        state.add(value, workspace);
    }
};

template <typename Case>
struct Bench : Case {
    using typename Case::State;
    using Values = std::vector<typename Case::Value>;
    using AnySummary = std::remove_cvref_t<decltype(State().summary())>;

    explicit Bench(unsigned seed) : random(seed), values(random.between(0, 30)) {
        for (auto &value : values)
            value = Case::draw(random, seed);
    }

    static void write(State &state, ByteWriter &out, Workspace & /*workspace*/) {
        state.summary().write(out);
    }

    std::string bytes(const AnySummary &summary) {
        ByteWriter out(Case::kind, workspace);
        summary.write(out);
        return std::string(as_text(out.written()));
    }

    static AnySummary decode(std::string_view stored) {
        ByteReader in(as_bytes(stored), Case::kind);
        AnySummary summary = AnySummary::read(in);
        in.expect_end();
        summary.validate();
        return summary;
    }

    State of(size_t from, size_t to) {
        State state;
        for (size_t i = from; i < to; ++i)
            Case::add(state, values[i], workspace);
        return state;
    }

    AnySummary whole() { return of(0, values.size()).summary(); }

    void merge_stored(State &state, std::string_view stored) {
        ByteReader in(as_bytes(stored), Case::kind);
        state.merge_stored(in, workspace);
    }

    // Cuts the range at random, and joins the halves in memory or through their bytes.
    State tree(size_t from, size_t to) {
        if (random.one_in(3) || from == to)
            return of(from, to);
        const size_t middle = random.between(from, to);
        State state = tree(middle, to);
        if (random.one_in(2))
            state.merge(tree(from, middle), workspace);
        else
            merge_stored(state, bytes(decode(bytes(tree(from, middle).summary()))));
        return state;
    }

    HeapWorkspace workspace;
    Random random;
    Values values;
};

template <typename Case>
class Laws : public testing::Test {};
using Cases = testing::Types<Numerics, Floats, Pairs, Intervals>;
TYPED_TEST_SUITE(Laws, Cases);

TYPED_TEST(Laws, AnyOrderAndAnyCutsGiveTheSameBytes) {
    for (unsigned seed = 0; seed < rounds(1500); ++seed) {
        Bench<TypeParam> bench(seed);
        const std::string expected = bench.bytes(bench.whole());
        std::ranges::shuffle(bench.values, bench.random);
        ASSERT_EQ(bench.bytes(bench.tree(0, bench.values.size()).summary()), expected) << seed;
    }
}

TYPED_TEST(Laws, SubtractionLeavesTheCountAndSumsOfTheRest) {
    for (unsigned seed = 0; seed < rounds(1500); ++seed) {
        Bench<TypeParam> bench(seed);
        const size_t cut = bench.random.between(0, bench.values.size());
        const auto kept = bench.of(0, cut).summary();
        const auto taken = bench.of(cut, bench.values.size()).summary();
        const auto rest = bench.decode(bench.bytes(bench.whole().minus(taken)));
        // Taking those too is refused unless the counts, sums and surviving extremes are theirs.
        ASSERT_EQ(bench.bytes(rest.minus(kept)), bench.bytes({})) << seed;
        if constexpr (std::is_same_v<TypeParam, Floats>) {
            ASSERT_TRUE(rest.sum == kept.sum && rest.squares == kept.squares) << seed;
        }
        if (cut > 0) {
            ASSERT_THROW(taken.minus(bench.whole()), Error) << seed;
        }
    }
}

TYPED_TEST(Laws, ASlidingFrameHasTheBytesOfItsRows) {
    for (unsigned seed = 0; seed < rounds(200); ++seed) {
        Bench<TypeParam> bench(seed);
        SlidingFrame<Bench<TypeParam>> frame(bench.workspace);
        for (size_t first = 0, end = 0; first < bench.values.size();) {
            if (end < bench.values.size() && (first == end || !bench.random.one_in(3))) {
                auto row = bench.of(end, end + 1);
                frame.push(row, bench.workspace);
                ++end;
            } else {
                frame.pop();
                ++first;
            }
            typename TypeParam::State total;
            frame.merge_into(total, bench.workspace);
            ASSERT_EQ(bench.bytes(total.summary()), bench.bytes(bench.of(first, end).summary()))
                << seed;
        }
    }
}

TYPED_TEST(Laws, EveryTruncationIsRefused) {
    for (unsigned seed = 0; seed < rounds(20); ++seed) {
        Bench<TypeParam> bench(seed);
        const std::string stored = bench.bytes(bench.whole());
        for (size_t size = 0; size < stored.size(); ++size)
            ASSERT_THROW(bench.decode(stored.substr(0, size)), Error) << seed;
        ASSERT_THROW(bench.decode(stored + '\0'), Error);
    }
}

// Were it otherwise, a state could be stored and then fail to restore.
TYPED_TEST(Laws, DamagedBytesAreRefusedOrCanonicalAndMergeIntoValidStates) {
    unsigned accepted = 0;
    for (unsigned seed = 0; seed < rounds(4000); ++seed) {
        Bench<TypeParam> bench(seed);
        const std::string honest = bench.bytes(bench.whole());
        std::string damaged = honest;
        damaged[bench.random.between(0, damaged.size() - 1)] ^= 1 << bench.random.between(0, 7);
        try {
            bench.decode(damaged);
        } catch (const Error &) {
            continue;
        }
        ++accepted;
        typename TypeParam::State state;
        bench.merge_stored(state, damaged);
        ASSERT_EQ(bench.bytes(state.summary()), damaged) << seed;
        bench.merge_stored(state, damaged);
        bench.merge_stored(state, honest);
        ASSERT_NO_THROW(bench.decode(bench.bytes(state.summary()))) << seed;
    }
    EXPECT_GT(accepted, 100);
}

TYPED_TEST(Laws, DoublingStaysValidUntilTheCountOverflows) {
    for (unsigned seed = 0; seed < rounds(40); ++seed) {
        Bench<TypeParam> bench(seed);
        if (bench.values.empty())
            continue;
        auto state = bench.of(0, 1);
        for (int doubling = 0; doubling < 62; ++doubling)
            bench.merge_stored(state, bench.bytes(state.summary()));
        const std::string huge = bench.bytes(state.summary());
        ASSERT_NO_THROW(bench.decode(huge)) << seed;
        ASSERT_THROW(bench.merge_stored(state, huge), Error) << seed;
    }
}

TEST(NumericSummary, HasTheExactSumsAndExtremes) {
    for (unsigned seed = 0; seed < rounds(2000); ++seed) {
        Bench<Numerics> bench(seed);
        std::vector<mpq_class> finite;
        mpq_class sum;
        mpq_class squares;
        int scale = 0;
        for (const auto &value : bench.values) {
            if (!value.is_finite())
                continue;
            finite.push_back(exact(value.value));
            sum += finite.back();
            squares += finite.back() * finite.back();
            scale = std::max(scale, value.value.scale);
        }
        const NumericSummary summary = bench.whole();
        SCOPED_TRACE(seed);
        ASSERT_EQ(summary.counts.finite(), finite.size());
        ASSERT_EQ(exact(summary.sum), sum);
        ASSERT_EQ(exact(summary.squares), squares);
        ASSERT_EQ(summary.sum.scale, scale);
        if (!finite.empty()) {
            ASSERT_EQ(exact(summary.min), std::ranges::min(finite));
            ASSERT_EQ(exact(summary.max), std::ranges::max(finite));
        }
    }
}

template <typename Compute>
void expect_result(double expected, Compute compute) {
    if (std::isinf(expected))
        EXPECT_THROW(compute(), Error);
    else
        EXPECT_EQ(compute(), expected);
}

// From the definitions, by deviations from the means, and not from sums of squares.
struct Deviations {
    mpq_class mean_a, mean_b, products;

    Deviations(const std::vector<double> &a, const std::vector<double> &b) {
        for (size_t i = 0; i < a.size(); ++i) {
            mean_a += mpq_class(a[i]) / a.size();
            mean_b += mpq_class(b[i]) / b.size();
        }
        for (size_t i = 0; i < a.size(); ++i)
            products += (a[i] - mean_a) * (b[i] - mean_b);
    }
};

TEST(FloatSummary, GivesTheTrueResultsRoundedOnce) {
    for (unsigned seed = 0; seed < rounds(700) && !HasFailure(); ++seed) {
        Bench<Floats> bench(seed);
        const FloatSummary summary = bench.whole();
        const size_t n = bench.values.size();
        if (n < 2 || !summary.counts.all_finite())
            continue;
        const Deviations x(bench.values, bench.values);
        SCOPED_TRACE(seed);
        expect_result(nearest_double(x.mean_a * n), [&] { return sum_of(summary); });
        expect_result(nearest_float(x.mean_a * n), [&] { return real_sum_of(summary); });
        expect_result(nearest_double(x.mean_a), [&] { return mean_of(summary); });
        expect_result(nearest_double(x.products / n), [&] { return spread_of(summary, var_pop); });
        expect_result(nearest_root(x.products / (n - 1)),
                      [&] { return spread_of(summary, stddev_samp); });
        EXPECT_EQ(summary.min, std::ranges::min(bench.values));
        EXPECT_EQ(summary.max, std::ranges::max(bench.values));
    }
}

TEST(PairSummary, GivesTheTrueResultsRoundedOnce) {
    for (unsigned seed = 0; seed < rounds(400) && !HasFailure(); ++seed) {
        Bench<Pairs> bench(seed);
        const PairSummary pair = bench.whole();
        if (pair.count() < 2 || !pair.products.counts.all_finite())
            continue;
        std::vector<double> ys;
        std::vector<double> xs;
        for (const auto [y, x] : bench.values) {
            ys.push_back(y);
            xs.push_back(x);
        }
        const size_t n = xs.size();
        const auto [mean_y, mean_x, xy] = Deviations(ys, xs);
        const mpq_class xx = Deviations(xs, xs).products;
        const mpq_class yy = Deviations(ys, ys).products;
        if (xx == 0 || yy == 0 || mean_x == 0)
            continue;
        SCOPED_TRACE(seed);
        expect_result(nearest_double(xx), [&] { return pair.regr_sxx(); });
        expect_result(nearest_double(xy / (n - 1)), [&] { return pair.covar_samp(); });
        expect_result(nearest_double(xy / xx), [&] { return pair.regr_slope(); });
        expect_result(nearest_double(mean_y - mean_x * xy / xx),
                      [&] { return pair.regr_intercept(); });
        expect_result(nearest_double(xy * xy / (xx * yy)), [&] { return pair.regr_r2(); });
        expect_result(sgn(xy) * nearest_root(xy * xy / (xx * yy)), [&] { return pair.corr(); });
        expect_result(nearest_double(mean_y + xy / n / mean_x),
                      [&] { return pair.weighted_avg(); });
    }
}

TEST(FloatSummary, AdoptsAndCorrectsRollupsAddedUpInFloatingPoint) {
    for (unsigned seed = 0; seed < rounds(2000); ++seed) {
        Bench<Floats> bench(0);
        Random random(seed);
        const double price = random.between(1, 99999) / 100.0;
        bench.values.assign(random.between(1, 300), price);
        double sum = 0;
        double squares = 0;
        for (const double value : bench.values) {
            sum += value;
            squares += value * value;
        }
        const auto column = [](double value) { return Extended<double>{.value = value}; };
        const FloatSummary adopted = FloatSummary::adopt(
            {std::ssize(bench.values), column(sum), column(price), column(price), column(squares)});
        SCOPED_TRACE(seed);
        ASSERT_LT(spread_of(adopted, stddev_pop), price * 1e-6);
        ASSERT_NO_THROW(bench.decode(bench.bytes(adopted)));
        const size_t cut = random.between(0, bench.values.size());
        ASSERT_EQ(adopted.minus(bench.of(cut, bench.values.size()).summary()).counts.total, cut);
    }
}

struct NoMemory : Workspace {
    void check_interrupts() override {}
    void *do_allocate(size_t /*bytes*/, size_t /*alignment*/) override { throw std::bad_alloc(); }
    void do_deallocate(void * /*block*/, size_t /*bytes*/, size_t /*alignment*/) override {}
};

TEST(Accumulators, TakePricesWithoutAllocating) {
    static_assert(sizeof(NumericAccumulator) <= 128 && sizeof(FloatAccumulator) <= 128);
    NoMemory none;
    NumericAccumulator numerics;
    FloatAccumulator floats;
    Random random(1);
    for (int i = 0; i < 10000; ++i) {
        const int cents = random.between(-99999, 9999999);
        numerics.add(DigitGroups({cents, i % 3}).view(), none);
        floats.add(cents / 100.0, none);
    }
    EXPECT_EQ(numerics.count(), 10000);
    EXPECT_EQ(floats.count(), 10000);
}

} // namespace
} // namespace partials
