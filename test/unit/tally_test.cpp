// Tallies against a plain list of rows, ordered by exact rational arithmetic.
#include "core/error.hpp"
#include "core/numbers/ranks.hpp"
#include "core/tallies/numeric_key.hpp"
#include "core/tallies/view.hpp"

#include <gmpxx.h>
#include <gtest/gtest.h>

#include <deque>
#include <random>

namespace partials {
namespace {

using Random = std::mt19937_64;
using Stored = std::vector<uint8_t>;

// A row, with where the oracle puts it: by value, and then by who wins a tie.
template <typename Key>
struct Row {
    Key key;
    mpq_class value;
    std::pair<int64_t, int64_t> preference{};

    bool operator<(const Row &other) const {
        return value != other.value ? value < other.value : preference < other.preference;
    }
};

template <typename T>
T pick(Random &random, std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
}

mpz_class power(unsigned base, unsigned exponent) {
    mpz_class result;
    mpz_ui_pow_ui(result.get_mpz_t(), base, exponent);
    return result;
}

const mpz_class beyond_finite = power(10, 400);

template <typename Key>
Row<Key> random_row(Random &random, Workspace &workspace);

template <>
Row<NumericKey> random_row(Random &random, Workspace &workspace) {
    if (random() % 20 == 0) {
        const auto special =
            pick(random, {Category::negative_infinity, Category::positive_infinity, Category::nan});
        return {NumericKey(special), mpz_class((static_cast<int>(special) - 1) * beyond_finite)};
    }
    const int scale = pick(random, {0, 0, 0, 1, 2, 19, 40});
    const auto base = pick<mpz_class>(random, {0, 0, power(2, 63), power(10, 19), power(7, 50)});
    const mpz_class units = (base + random() % 4 - 2) * pick(random, {1, -1}) *
                            power(10, pick(random, {0, scale, scale}));
    const Integer magnitude = Integer::from_digits(mpz_class(abs(units)).get_str());
    const Decimal decimal{units < 0 ? -magnitude : magnitude, scale};
    return {NumericKey::from_decimal(decimal, workspace).value(),
            mpq_class(units) / power(10, scale),
            {scale, 0}};
}

template <>
Row<FloatKey> random_row(Random &random, Workspace & /*workspace*/) {
    const double magnitude = pick<double>(
        random, {0, 5e-324, 0.1, 1.7e308, INFINITY, NAN, static_cast<double>(random() % 30)});
    const double value = random() % 2 == 0 ? magnitude : -magnitude;
    if (std::isfinite(value))
        return {FloatKey(value), value, {value == 0 && std::signbit(value) ? -1 : 0, 0}};
    return {FloatKey(value), mpz_class(beyond_finite * (std::isnan(value) ? 2
                                                        : value > 0       ? 1
                                                                          : -1))};
}

template <>
Row<IntervalKey> random_row(Random &random, Workspace & /*workspace*/) {
    constexpr int64_t day = 86'400'000'000;
    const IntervalKey key{{pick(random, {0, 1, -1, INT32_MAX, INT32_MIN}),
                           pick(random, {0, 1, 30, -30, INT32_MAX, INT32_MIN}),
                           pick<int64_t>(random, {0, day, -day, 30 * day, INT64_MAX, INT64_MIN})}};
    return {key,
            mpz_class((mpz_class(key.months) * 30 + key.days) * day + key.microseconds),
            {key.months, key.days}};
}

template <>
Row<DateKey> random_row(Random &random, Workspace & /*workspace*/) {
    const int32_t days = pick(random, {INT32_MIN, -2'451'545, 2'145'031'948, INT32_MAX,
                                       static_cast<int>(random() % 400) - 200});
    return {{days}, days};
}

template <>
Row<UuidKey> random_row(Random &random, Workspace & /*workspace*/) {
    const UuidKey key{(random() % 4) << 62, random() % 8 * 0x2000000000000001};
    return {key, mpz_class(key.high * power(2, 64) + key.low)};
}

template <>
Row<TextKey> random_row(Random &random, Workspace &workspace) {
    std::string text;
    mpq_class value;
    for (size_t length = random() % 5; text.size() < length;) {
        text += pick(random, {'a', 'B', '\xc3'});
        value += mpq_class(static_cast<uint8_t>(text.back())) / power(256, text.size());
    }
    return {with_own_tail(TextKey(text), workspace), value};
}

template <typename Key>
class TallyLaws : public testing::Test {
protected:
    using Rows = std::vector<Row<Key>>;

    Rows random_rows(size_t at_most) {
        Rows rows;
        for (size_t count = random() % (at_most + 1); rows.size() < count;)
            rows.push_back(random_row<Key>(random, workspace));
        return rows;
    }

    template <typename Write>
    Stored written(Write write) {
        ByteWriter out(Key::kind, workspace);
        write(out);
        ByteReader in(out.written(), Key::kind);
        validate_tally<Key>(in, workspace, [](const Key & /*key*/) {});
        in.expect_end();
        return {out.written().begin(), out.written().end()};
    }

    Stored stored(Tally<Key> &tally) {
        return written([&](ByteWriter &out) { tally.write(out, workspace); });
    }

    Stored stored(const Rows &rows) {
        Tally<Key> tally(workspace);
        for (const auto &row : rows)
            tally.add(row.key, workspace);
        return stored(tally);
    }

    Stored plus(const Stored &left, const Stored &right) {
        ByteReader a(left, Key::kind);
        ByteReader b(right, Key::kind);
        return written([&](ByteWriter &out) {
            add_tallies<Key>({a, workspace}, {b, workspace}, out);
        });
    }

    Stored minus(const Stored &left, const Stored &right) {
        ByteReader a(left, Key::kind);
        ByteReader b(right, Key::kind);
        return written([&](ByteWriter &out) {
            subtract_tallies<Key>({a, workspace}, {b, workspace}, out, workspace);
        });
    }

    void expect_answers(const TallyView<Key> &view, Rows rows) {
        std::sort(rows.begin(), rows.end());
        std::map<mpq_class, TallyEntry<Key>> values;
        std::vector<int64_t> ranks;
        for (const auto &row : rows) {
            values[row.value] = {row.key, values[row.value].count + 1};
            ranks.push_back(std::ssize(ranks));
        }
        ASSERT_EQ(view.count(), std::ssize(rows));
        ASSERT_EQ(view.count_distinct(), std::ssize(values));
        if (rows.empty())
            return;
        const auto mode = std::ranges::max_element(
            values, {}, [](const auto &value) { return value.second.count; });
        ASSERT_TRUE(view.most_common() == mode->second.key);
        std::ranges::shuffle(ranks, random);
        const auto found = view.at_ranks(ranks);
        for (size_t index = 0; index < ranks.size(); ++index)
            ASSERT_TRUE(found[index] == values[rows[ranks[index]].value].key);
    }

    Random random{5};
    HeapWorkspace workspace;
};

using Keys = testing::Types<NumericKey, FloatKey, IntervalKey, TextKey, UuidKey, DateKey>;
TYPED_TEST_SUITE(TallyLaws, Keys);

TYPED_TEST(TallyLaws, AnswersAreThoseOfTheSortedRows) {
    for (int round = 0; round < 100; ++round) {
        const auto rows = this->random_rows(round * 2);
        Tally<TypeParam> tally(this->workspace);
        for (const auto &row : rows)
            tally.add(row.key, this->workspace);
        this->expect_answers({tally, this->workspace}, rows);
        const Stored stored = this->stored(tally);
        this->expect_answers({ByteReader(stored, TypeParam::kind), this->workspace}, rows);
    }
}

TYPED_TEST(TallyLaws, EveryOrderAndGroupingGivesTheSameBytes) {
    for (int round = 0; round < 100; ++round) {
        auto rows = this->random_rows(200);
        const Stored whole = this->stored(rows);
        std::ranges::shuffle(rows, this->random);
        std::vector<decltype(rows)> parts(1 + this->random() % 6);
        for (const auto &row : rows)
            parts[this->random() % parts.size()].push_back(row);

        Stored streamed = this->stored({});
        Tally<TypeParam> from_stored(this->workspace);
        Tally<TypeParam> from_live(this->workspace);
        for (const auto &part : parts) {
            const Stored bytes = this->stored(part);
            streamed = round % 2 == 0 ? this->plus(streamed, bytes) : this->plus(bytes, streamed);
            Tally<TypeParam> live(this->workspace);
            for (Tally<TypeParam> *target : {&from_stored, &live}) {
                ByteReader in(bytes, TypeParam::kind);
                target->merge_stored(in, this->workspace);
            }
            from_live.merge(live, this->workspace);
        }
        ASSERT_EQ(streamed, whole);
        ASSERT_EQ(this->stored(from_stored), whole);
        ASSERT_EQ(this->stored(from_live), whole);
    }
}

TYPED_TEST(TallyLaws, SubtractionUndoesAdditionByteForByte) {
    for (int round = 0; round < 200; ++round) {
        const Stored a = this->stored(this->random_rows(60));
        const Stored b = this->stored(this->random_rows(60));
        ASSERT_EQ(this->minus(this->plus(a, b), b), a);
    }
}

TYPED_TEST(TallyLaws, SubtractionSucceedsJustWhenTheValuesAreThere) {
    for (int round = 0; round < 400; ++round) {
        const auto rows = this->random_rows(150);
        const auto taken = this->random_rows(3);
        std::multiset<mpq_class> left;
        for (const auto &row : rows)
            left.insert(row.value);
        const bool possible =
            std::ranges::all_of(taken, [&](const auto &row) { return !!left.extract(row.value); });
        if (!possible) {
            ASSERT_THROW(this->minus(this->stored(rows), this->stored(taken)), Error);
            continue;
        }
        const Stored rest = this->minus(this->stored(rows), this->stored(taken));
        const TallyView<TypeParam> view(ByteReader(rest, TypeParam::kind), this->workspace);
        ASSERT_EQ(view.count(), std::ssize(left));
        ASSERT_EQ(view.count_distinct(), std::ssize(std::set(left.begin(), left.end())));
    }
}

TYPED_TEST(TallyLaws, ASlidingFrameEqualsATallyOfItsRows) {
    Tally<TypeParam> frame(this->workspace);
    std::deque<Row<TypeParam>> rows;
    for (int step = 0; step < 600; ++step) {
        for (const auto &row : this->random_rows(step % 200 < 100 ? 4 : 1)) {
            frame.add(row.key, this->workspace);
            rows.push_back(row);
        }
        for (size_t leaving = this->random() % 4; leaving > 0 && !rows.empty(); --leaving) {
            frame.remove(rows.front().key, this->workspace);
            rows.pop_front();
        }
        // Until it is first asked, the frame is the hash table alone.
        if (step >= 150) {
            this->expect_answers({frame, this->workspace}, {rows.begin(), rows.end()});
            ASSERT_EQ(this->stored(frame), this->stored({rows.begin(), rows.end()}));
        }
    }
}

TYPED_TEST(TallyLaws, DamagedBytesAreRefusedOrCanonical) {
    const auto read_back = [&](const Stored &bytes) {
        const Stored valid =
            this->written([&](ByteWriter &out) { out.bytes(Bytes(bytes).subspan(2)); });
        return this->plus(valid, this->stored({}));
    };
    for (int round = 0; round < 20; ++round) {
        const Stored whole = this->stored(this->random_rows(8));
        for (size_t at = 2; at < whole.size(); ++at) {
            ASSERT_THROW(read_back(Stored(whole.begin(), whole.begin() + at)), Error);
            Stored damaged = whole;
            damaged[at] ^= 1 << this->random() % 8;
            try {
                ASSERT_EQ(read_back(damaged), damaged);
            } catch (const Error &error) {
                ASSERT_STREQ(error.code, sqlstate::invalid_binary);
            }
        }
    }
}

// Counts what a tally asks of its host, and cancels it when told to.
class WatchedWorkspace : public Workspace {
public:
    struct Cancelled {};

    void check_interrupts() override {
        if (++checks == cancel_at)
            throw Cancelled();
    }

    size_t held = 0;
    size_t checks = 0;
    size_t cancel_at = 0;

private:
    void *do_allocate(size_t bytes, size_t alignment) override {
        held += bytes;
        return heap_.allocate(bytes, alignment);
    }
    void do_deallocate(void *block, size_t bytes, size_t alignment) override {
        held -= bytes;
        heap_.deallocate(block, bytes, alignment);
    }

    HeapWorkspace heap_;
};

TEST(Ranks, AreWholeRowsBeyondThePrecisionOfFloats) {
    constexpr int64_t half = int64_t{1} << 59;
    EXPECT_EQ(discrete_rank(2 * half, 0.5), half - 1);
    EXPECT_EQ(discrete_rank(2 * half + 1, 1), 2 * half);
    EXPECT_EQ(discrete_rank(INT64_MAX, 1), INT64_MAX - 1);
}

TEST(Tally, OneValueNeedsNoAllocation) {
    WatchedWorkspace home;
    Tally<NumericKey> tally(home);
    tally.add(NumericKey(7), home);
    tally.add(NumericKey(7), home);
    EXPECT_EQ(home.held, 0);
    EXPECT_LE(sizeof tally, 96);
}

// Only a large table queues its changes, and wide keys overtake the queue.
TEST(Tally, ALargeTableKeepsEveryChangeWhileItGrowsAndShrinks) {
    HeapWorkspace workspace;
    Random random(7);
    Tally<NumericKey> tally(workspace);
    std::deque<std::pair<int64_t, NumericKey>> rows;
    std::map<int64_t, int64_t> counts;
    for (int step = 0; step < 60'000; ++step) {
        if (step < 40'000) {
            const auto id = static_cast<int64_t>(random() % 30'000);
            const Decimal value{Integer(id) * Integer::power_of_ten(id % 3 == 0 ? 25 : 0)};
            rows.emplace_back(id, NumericKey::from_decimal(value, workspace).value());
            tally.add(rows.back().second, workspace);
            ++counts[id];
        }
        if (step >= 20'000) {
            tally.remove(rows.front().second, workspace);
            if (--counts[rows.front().first] == 0)
                counts.erase(rows.front().first);
            rows.pop_front();
        }
        if (step % 997 == 0) {
            ASSERT_EQ(TallyView(tally, workspace).count_distinct(), std::ssize(counts));
        }
    }
    EXPECT_EQ(TallyView(tally, workspace).count_distinct(), 0);
}

TEST(Tally, DenseIdsTakeTwoBytesEach) {
    HeapWorkspace workspace;
    Tally<NumericKey> tally(workspace);
    for (int64_t id = 0; id < 10'000; ++id)
        tally.add(NumericKey(9'000'000'000'000'000'000 + id), workspace);
    ByteWriter out(NumericKey::kind, workspace);
    tally.write(out, workspace);
    EXPECT_LT(out.written().size(), 20'020);
}

TEST(Tally, AFrameGivesBackTheMemoryOfValuesThatLeftIt) {
    WatchedWorkspace home;
    HeapWorkspace scratch;
    {
        Tally<TextKey> frame(home);
        for (int row = 0; row < 5000; ++row) {
            frame.add(TextKey(std::to_string(row)), home);
            if (row >= 10)
                frame.remove(TextKey(std::to_string(row - 10)), home);
            TallyView(frame, scratch).most_common();
            ASSERT_LT(home.held, 2000);
        }
    }
    EXPECT_EQ(home.held, 0);
}

// Cancels the work at its first check, then at its second and so on, until it gets through.
template <typename Work>
size_t cancellations_of(WatchedWorkspace &workspace, Work work) {
    for (size_t cancelled = 0;; ++cancelled) {
        workspace.cancel_at = workspace.checks + cancelled + 1;
        try {
            work();
            workspace.cancel_at = 0;
            return cancelled;
        } catch (const WatchedWorkspace::Cancelled &) {
        }
    }
}

// Every third is too wide for the queue.
NumericKey nth_key(int64_t id, Workspace &workspace) {
    const Decimal value{Integer(id) * Integer::power_of_ten(id % 3 == 0 ? 25 : 0)};
    return NumericKey::from_decimal(value, workspace).value();
}

Stored stored_form(Tally<NumericKey> &tally) {
    HeapWorkspace scratch;
    ByteWriter out(NumericKey::kind, scratch);
    tally.write(out, scratch);
    return {out.written().begin(), out.written().end()};
}

TEST(Tally, ACancelledRehashLosesNothing) {
    HeapWorkspace calm;
    WatchedWorkspace home;
    {
        Tally<NumericKey> expected(calm);
        Tally<NumericKey> tally(home);
        size_t longest = 0;
        for (int64_t id = 0; id < 30'000; ++id) {
            const NumericKey key = nth_key(id, calm);
            expected.add(key, calm);
            longest = std::max(longest, cancellations_of(home, [&] { tally.add(key, home); }));
        }
        // The last rehash reads 32,768 slots and clears twice as many.
        EXPECT_GE(longest, 3 * 32'768 / 1024);
        EXPECT_EQ(stored_form(tally), stored_form(expected));
    }
    EXPECT_EQ(home.held, 0);
}

TEST(Tally, ACancelledMoveIntoTheTreeCountsNothingTwice) {
    HeapWorkspace calm;
    WatchedWorkspace home;
    Tally<NumericKey> expected(calm);
    Tally<NumericKey> frame(home);
    for (int64_t id = 0; id < 20'000; ++id) {
        expected.add(nth_key(id, calm), calm);
        frame.add(nth_key(id, calm), home);
        if (id == 0)
            TallyView(frame, home).most_common();
    }
    EXPECT_GT(cancellations_of(home, [&] { TallyView(frame, home).most_common(); }), 5);
    EXPECT_EQ(stored_form(frame), stored_form(expected));

    const std::vector<int64_t> ranks(5000, 7);
    EXPECT_EQ(cancellations_of(home, [&] { TallyView(frame, home).at_ranks(ranks); }), 4);
}

TEST(Tally, SortingAndMergingCanBeCancelledThroughout) {
    WatchedWorkspace workspace;
    Tally<NumericKey> tally(workspace);
    for (int64_t id = 0; id < 50'000; ++id)
        tally.add(NumericKey(id), workspace);
    ByteWriter out(NumericKey::kind, workspace);
    tally.write(out, workspace);
    EXPECT_GT(workspace.checks, 500);

    workspace.cancel_at = workspace.checks + 400;
    EXPECT_THROW(TallyView(tally, workspace).most_common(), WatchedWorkspace::Cancelled);
    workspace.cancel_at = workspace.checks + 40;
    ByteReader in(out.written(), NumericKey::kind);
    EXPECT_THROW(tally.merge_stored(in, workspace), WatchedWorkspace::Cancelled);
}

TEST(Tally, ACountBeyondBigintIsRefused) {
    HeapWorkspace workspace;
    Tally<DateKey> tally(workspace);
    tally.add({{1}, INT64_MAX});
    EXPECT_THROW(tally.add({{2}, 1}), Error);
}

TEST(TallyRanks, StayWithinHugeCounts) {
    EXPECT_EQ(discrete_rank(INT64_MAX, 1), INT64_MAX - 1);
    EXPECT_EQ(discrete_rank(INT64_MAX, 0), 0);
    EXPECT_EQ(continuous_rank(INT64_MAX, 1).upper, INT64_MAX - 1);
}

TEST(TallyRanks, InterpolationDoesNotOverflowOnTheWay) {
    EXPECT_EQ(interpolate(-1.5e308, 1.5e308, 0.5), 0);
    EXPECT_EQ(interpolate(1, INFINITY, 0.5), INFINITY);
}

} // namespace
} // namespace partials
