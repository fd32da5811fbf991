// The accumulator of integers and numerics, and of the extremes of dates and times.
//
// A group's record adds up, in fixed point, the values that have 64 bits at one scale. Any others
// go to a NumericAccumulator outside the record, and the two meet only in the result.
#include <algorithm>

#include "core/summaries/numeric_accumulator.hpp"

#include "exec/fused/groups/sums.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
}

namespace partials::fused {

namespace {

// A group's values at the scale of its first, which in most columns are all of them. It is half the
// size of a NumericAccumulator or less, so twice the groups fit the cache and the memory limit.
// Each value has at most 63 bits, so 2^56 of them overflow nothing.
struct DecimalCore {
    static constexpr uint64 one = 0x100;
    static constexpr uint8 no_scale = 0xFF;

    uint64 count_and_scale = no_scale; // the scale is the low byte
    int128 sum = 0;
    NumericAccumulator *others = nullptr;

    uint8 scale() const { return static_cast<uint8>(count_and_scale); }
    int64 count() const { return static_cast<int64>(count_and_scale / one); }
};

struct Extremes {
    int64 min = PG_INT64_MAX;
    int64 max = PG_INT64_MIN;
};

// The lower two words of the sum of a cell's squares.
[[gnu::always_inline]] inline UInt128 low_squares(const index::MeasureColumns &measure,
                                                  size_t cell) {
    return UInt128{static_cast<uint64>(measure.squares[1][cell])} << 64 |
           static_cast<uint64>(measure.squares[0][cell]);
}

// True if each of a cell's values, times a number, has at most 63 bits like any in a DecimalCore.
bool has_narrow_products(const index::MeasureColumns &measure, size_t cell, int64 factor) {
    int64 product = 0;
    return !__builtin_mul_overflow(measure.min[cell], factor, &product) &&
           !__builtin_mul_overflow(measure.max[cell], factor, &product);
}

template <int Tag>
struct Absent {};

template <bool HasExtremes, bool HasSquares>
struct DecimalState : DecimalCore {
    [[no_unique_address]] std::conditional_t<HasExtremes, Extremes, Absent<0>> extremes;
    [[no_unique_address]] std::conditional_t<HasSquares, FixedInteger<3>, Absent<1>> squares;

    // A sum has its values' largest scale, but an extreme keeps its own.
    static constexpr bool can_pad = !HasExtremes;

    void add(int64 units) {
        count_and_scale += one;
        sum += units;
        if constexpr (HasExtremes)
            extremes = {std::min(extremes.min, units), std::max(extremes.max, units)};
        if constexpr (HasSquares)
            squares.add(static_cast<UInt128>(Int128{units} * units));
    }

    static DecimalState repeated(FixedPoint value, int64 times) {
        DecimalState state;
        state.count_and_scale = times * one + value.scale;
        state.sum = Int128{value.units} * times;
        if constexpr (HasExtremes)
            state.extremes = {value.units, value.units};
        if constexpr (HasSquares) {
            const auto [low, high] = limbs_of(Int128{value.units} * value.units);
            state.squares.add(UInt128{low} * times);
            state.squares.add_shifted(false, limbs_of(UInt128{high} * times), 64);
        }
        return state;
    }

    // For a cell that has values, and is not wide.
    static DecimalState of_cell(const index::MeasureColumns &measure, size_t cell) {
        DecimalState state;
        state.count_and_scale = measure.counts[cell] * one;
        if constexpr (HasExtremes)
            state.extremes = {measure.min[cell], measure.max[cell]};
        if (measure.role == index::Role::time)
            return state;
        state.count_and_scale += measure.scales[cell];
        state.sum = measure.sum(cell);
        if constexpr (HasSquares)
            state.squares.add(low_squares(measure, cell), measure.squares[2][cell]);
        return state;
    }

    // True if every cell has values, at one scale, and their squares add up within two words.
    static bool are_small(const index::MeasureColumns &measure) {
        return measure.counts.least > 0 && !measure.has_wide_cells() &&
               measure.scales.is_constant() && measure.squares[2].least == 0 &&
               measure.squares[2].greatest == 0;
    }

    // A time has no sums, and those columns read as zeros.
    [[gnu::always_inline]] void add_small(const index::MeasureColumns &measure, size_t cell) {
        count_and_scale += measure.counts[cell] * one;
        sum += measure.sum(cell);
        if constexpr (HasExtremes)
            extremes = {std::min(extremes.min, measure.min[cell]),
                        std::max(extremes.max, measure.max[cell])};
        if constexpr (HasSquares)
            squares.add(low_squares(measure, cell));
    }

    // False if the two have values at different scales.
    bool try_merge(const DecimalState &more) {
        if (more.count() == 0)
            return true;
        if (count() == 0)
            count_and_scale = more.scale();
        if (scale() != more.scale())
            return false;
        count_and_scale += more.count() * one;
        sum += more.sum;
        if constexpr (HasExtremes)
            extremes = {std::min(extremes.min, more.extremes.min),
                        std::max(extremes.max, more.extremes.max)};
        if constexpr (HasSquares)
            squares.add(more.squares);
        return true;
    }

    // A result that is passed by value, where it is at hand without big numbers.
    std::optional<int64> whole_result(const Output &output) const {
        if (output.length < 0 || others != nullptr || count() == 0)
            return std::nullopt;
        if constexpr (HasExtremes)
            if (output.statistic == Statistic::min || output.statistic == Statistic::max)
                return output.statistic == Statistic::min ? extremes.min : extremes.max;
        if (output.statistic == Statistic::sum && sum == static_cast<int64>(sum))
            return static_cast<int64>(sum);
        return std::nullopt;
    }

    NumericSummary summary(Parts parts) const {
        NumericSummary own;
        if (count() > 0) {
            own.counts.total = count();
            own.parts = parts;
            own.sum = {Int128{sum}, scale()};
            if constexpr (HasExtremes) {
                own.min = {extremes.min, scale()};
                own.max = {extremes.max, scale()};
            }
            if constexpr (HasSquares)
                own.squares = {squares.value(), 2 * scale()};
        }
        if (others == nullptr)
            return own;
        ContextWorkspace workspace;
        NumericAccumulator all(parts);
        all.merge(own, workspace);
        all.merge(*others, workspace);
        return all.summary();
    }
};

// Calls `use` with an empty state of the type that keeps just what is needed.
template <typename Use>
auto with_decimal_state(const SummaryNeeds &needs, Use use) {
    if (needs.min || needs.max)
        return needs.squares ? use(DecimalState<true, true>()) : use(DecimalState<true, false>());
    return needs.squares ? use(DecimalState<false, true>()) : use(DecimalState<false, false>());
}

std::optional<Extended<Decimal>> squares_of(const NumericSummary &summary) {
    if (summary.counts.total == 0)
        return std::nullopt;
    if (summary.counts.all_finite())
        return Extended<Decimal>{Category::finite, summary.squares};
    return Extended<Decimal>{summary.counts.nan > 0 ? Category::nan : Category::positive_infinity};
}

NumericSummary repeated(const Extended<Decimal> &number, int64 times) {
    NumericSummary summary;
    summary.counts.add(number.category, times);
    if (number.is_finite()) {
        summary.sum = Integer{times} * number.value;
        summary.min = summary.max = number.value;
        summary.squares = summary.sum * number.value;
    }
    return summary;
}

NullableDatum finish_decimal(const NumericSummary &summary, const Output &output) {
    const auto as_output = [&](const Extended<Decimal> &number) {
        if (output.type == NUMERICOID)
            return numeric_datum(number);
        const Int128 whole = number.value.units.small();
        if (whole != static_cast<int64>(whole))
            call_server([] {
                ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                        errmsg("bigint out of range"));
            });
        return Int64GetDatum(static_cast<int64>(whole));
    };
    switch (output.statistic) {
    case Statistic::sum:
        return nullable(sum_of(summary), as_output);
    case Statistic::squares:
        return nullable(squares_of(summary), as_output);
    case Statistic::min:
        return nullable(summary.least(), as_output);
    case Statistic::max:
        return nullable(summary.greatest(), as_output);
    default:
        return {summary_datum(summary), false};
    }
}

template <typename State>
class DecimalSums final : public PortableAccumulator {
public:
    DecimalSums(Scope &scope, const Feed &feed, MemoryContext memory)
        : operand_(scope, feed.argument), parts_(parts_of(feed.needs)), memory_(memory) {}

    void start(char *state) const override { new (state) State(); }

    void add(const Rows &rows, States states) override {
        const DecimalVector &input = operand_.decimals(rows);
        // Rows of another scale, and nulls, are set aside so that this loop calls nothing.
        int unusual = 0;
        if (scales_vary_) {
            unusual = add_padded(rows, states, input);
        } else {
            rows.each([&](int row) {
                auto &state = states.of<State>(row);
                if (likely(input.scales[row] == state.scale()))
                    state.add(input.units[row]);
                else
                    unusual_.positions[unusual++] = row;
            });
        }
        unusual_.count = unusual;
        for (const int row : unusual_)
            if (input.scales[row] != DecimalVector::null)
                add_unusual(states.of<State>(row), input, row);
    }

    void add_repeated(const Rows &rows, States states, const PerRow<int64> &times) override {
        const DecimalVector &input = operand_.decimals(rows);
        for (const int row : rows) {
            const uint8 scale = input.scales[row];
            if (scale <= DecimalVector::max_scale)
                merge(states.of<State>(row),
                      State::repeated({input.units[row], scale}, times[row]));
            else if (scale == DecimalVector::wide)
                add_repeated(states.of<State>(row), operand_.wide_value(row), times[row]);
        }
    }

    void add_summaries(const Rows &rows, States states, const Summaries &summaries) override {
        const index::MeasureColumns &measure = summaries.measure;
        const bool is_usual =
            !summaries.is_squared && summaries.factors == nullptr && State::are_small(measure);
        for (const int row : is_usual ? add_small_cells(rows, states, summaries) : rows) {
            const size_t cell = summaries.first_cell + row;
            auto &state = states.of<State>(row);
            if (measure.counts[cell] == 0)
                continue;
            if (measure.has_wide_cells() && measure.is_wide(cell))
                merge_outside_part(&states.of<char>(row), measure.summary(cell));
            else if (summaries.is_squared)
                add_squares(state, measure, cell);
            else if (summaries.factors == nullptr)
                merge(state, State::of_cell(measure, cell));
            else if (const uint8 scale = summaries.factors->scales[row];
                     scale != DecimalVector::null)
                add_products(state, measure, cell, {summaries.factors->units[row], scale});
        }
    }

    NullableDatum result(const char *place, const Output &output) const override {
        const auto &state = *reinterpret_cast<const State *>(place);
        if (output.statistic == Statistic::count)
            return {Int64GetDatum(state.count() + (state.others ? state.others->count() : 0)),
                    false};
        if (const std::optional<int64> whole = state.whole_result(output))
            return {Int64GetDatum(*whole), false};
        if (output.statistic == Statistic::sum && output.type == NUMERICOID &&
            state.others == nullptr && state.count() > 0)
            return {
                guarded([&] {
                    return numeric_datum({Category::finite, {Int128{state.sum}, state.scale()}});
                }),
                false};
        return guarded([&] { return finish_decimal(state.summary(parts_), output); });
    }

    const varlena *take_outside_part(char *state, MemoryContext memory) const override {
        const auto *others = std::exchange(reinterpret_cast<State *>(state)->others, nullptr);
        return others != nullptr ? written(*others, memory) : nullptr;
    }

    void merge_outside_part(char *state, const varlena *part) override {
        with_others(*reinterpret_cast<State *>(state), [&](auto &others, Workspace &workspace) {
            merge_written(others, part, workspace);
        });
    }

    void merge(const Rows &rows, const PerRow<const char *> &from, States into) override {
        rows.each(
            [&](int row) { merge(into.of<State>(row), load<State>(from[row] + into.offset)); });
    }

private:
    // Returns the rows that it set aside, whose groups have another scale or none yet.
    const Rows &add_small_cells(const Rows &rows, States states, const Summaries &summaries) {
        // A copy, which no store to a state could change.
        const index::MeasureColumns measure = summaries.measure;
        const size_t first = summaries.first_cell;
        int unusual = 0;
        rows.each([&](size_t row) {
            auto &state = states.of<State>(row);
            if (likely(state.scale() == measure.scales.least))
                state.add_small(measure, first + row);
            else
                unusual_.positions[unusual++] = row;
        });
        unusual_.count = unusual;
        return unusual_;
    }

    void add_squares(State &state, const index::MeasureColumns &measure, size_t cell) {
        const auto values = DecimalState<false, true>::of_cell(measure, cell);
        const int scale = 2 * values.scale();
        if (has_narrow_products(measure, cell, measure.min[cell]) &&
            has_narrow_products(measure, cell, measure.max[cell]))
            add_sum(state, values.count(), static_cast<Int128>(low_squares(measure, cell)), scale);
        else
            add_wide_sum(state, values.count(), scale, [&] { return values.squares.value(); });
    }

    void add_products(State &state, const index::MeasureColumns &measure, size_t cell,
                      FixedPoint factor) {
        const int64 count = measure.counts[cell];
        const Int128 sum = measure.sum(cell);
        const int scale = static_cast<int>(measure.scales[cell]) + factor.scale;
        if (has_narrow_products(measure, cell, factor.units))
            add_sum(state, count, sum * factor.units, scale);
        else
            add_wide_sum(state, count, scale, [&] { return Integer{sum} * Integer{factor.units}; });
    }

    void add_sum(State &state, int64 count, Int128 sum, int scale) {
        State more;
        more.count_and_scale = count * State::one + scale;
        more.sum = sum;
        merge(state, more);
    }

    template <typename Sum>
    void add_wide_sum(State &state, int64 count, int scale, Sum sum) {
        with_others(state, [&](auto &others, Workspace &workspace) {
            others.merge(NumericSummary{.counts = {count}, .parts = parts_, .sum = {sum(), scale}},
                         workspace);
        });
    }

    [[gnu::always_inline]] void merge(State &state, const State &more) {
        if (unlikely(!state.try_merge(more)))
            with_others(state, [&](auto &others, Workspace &workspace) {
                others.merge(more.summary(parts_), workspace);
            });
    }

    void add_repeated(State &state, NullableDatum wide, int64 times) {
        if (!wide.isnull)
            with_others(state, [&](auto &others, Workspace &workspace) {
                others.merge(repeated(to_extended(numeric_view(wide.value)), times), workspace);
            });
    }

    // Where scales alternate, as in CASE ... ELSE 0, a product is cheaper than a branch. Returns
    // the number of rows that it sets aside.
    int add_padded(const Rows &rows, States states, const DecimalVector &input) {
        int unusual = 0;
        rows.each([&](int row) {
            auto &state = states.of<State>(row);
            const auto zeros = static_cast<unsigned>(state.scale() - input.scales[row]);
            int64 units = 0;
            if (likely(state.scale() <= DecimalVector::max_scale &&
                       zeros <= DecimalVector::max_scale &&
                       !__builtin_mul_overflow(input.units[row], powers_of_ten[zeros], &units)))
                state.add(units);
            else
                unusual_.positions[unusual++] = row;
        });
        return unusual;
    }

    void add_unusual(State &state, const DecimalVector &input, int row) {
        const uint8 scale = input.scales[row];
        if (scale == DecimalVector::wide) {
            if (const NullableDatum wide = operand_.wide_value(row); !wide.isnull)
                add_to_others(state, numeric_view(wide.value));
            return;
        }
        if (state.count() == 0)
            state.count_and_scale = scale;
        if (scale == state.scale())
            return state.add(input.units[row]);
        scales_vary_ = State::can_pad;
        if (!State::can_pad || scale < state.scale())
            return add_to_others(state, input.units[row], int{scale});
        // The state goes on at the larger scale, to which later values can be padded.
        State earlier = std::exchange(state, State::repeated({input.units[row], scale}, 1));
        state.others = std::exchange(earlier.others, nullptr);
        merge(state, earlier);
    }

    template <typename... Value>
    void add_to_others(State &state, const Value &...value) {
        with_others(state,
                    [&](auto &others, Workspace &workspace) { others.add(value..., workspace); });
    }

    template <typename Change>
    void with_others(State &state, Change change) {
        ContextWorkspace workspace(memory_);
        guarded([&] {
            if (state.others == nullptr)
                state.others = workspace.create<NumericAccumulator>(parts_);
            change(*state.others, workspace);
        });
    }

    Expression operand_;
    Parts parts_;
    MemoryContext memory_;
    Rows unusual_;
    bool scales_vary_ = false;
};

} // namespace

StateSize decimal_state_size(const Feed &feed) {
    const bool is_numeric = base_type_of(feed.argument) == NUMERICOID;
    return {with_decimal_state(feed.needs, [](auto state) { return sizeof state; }),
            is_numeric ? wide_form_size : 0};
}

PortableAccumulator *make_decimal_sums(Scope &scope, const Feed &feed, MemoryContext memory) {
    return with_decimal_state(feed.needs, [&](auto state) -> PortableAccumulator * {
        return make<DecimalSums<decltype(state)>>(scope, feed, memory);
    });
}

} // namespace partials::fused
