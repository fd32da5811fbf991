#include <algorithm>

#include "core/summaries/float_accumulator.hpp"
#include "core/summaries/numeric_accumulator.hpp"
#include "pg/datum.hpp"

#include "exec/fused/groups/accumulator.hpp"
#include "exec/fused/groups/transitions.hpp"
#include "pg/walk.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
}

namespace partials::fused {

namespace {

// A bound on a core accumulator's wide form, with the allocator's rounding.
constexpr size_t wide_form_size = 1100;

Parts parts_of(const SummaryNeeds &needs) {
    return {needs.min, needs.max, needs.squares};
}

template <typename T, typename Convert>
NullableDatum nullable(const std::optional<T> &value, Convert convert) {
    return value ? NullableDatum{convert(*value), false} : NullableDatum{0, true};
}

template <typename AnyAccumulator>
const varlena *written(const AnyAccumulator &accumulator, MemoryContext memory) {
    MemoryContext caller = MemoryContextSwitchTo(memory);
    const Datum summary = guarded([&] { return summary_datum(accumulator.summary()); });
    MemoryContextSwitchTo(caller);
    return reinterpret_cast<const varlena *>(DatumGetPointer(summary));
}

template <typename AnyAccumulator>
void merge_written(AnyAccumulator &into, const varlena *summary, Workspace &workspace) {
    ByteReader in(varlena_bytes(PointerGetDatum(summary)), decltype(into.summary())::kind);
    into.merge_stored(in, workspace);
}

class Counter final : public PortableAccumulator {
public:
    Counter(Scope &scope, Expr *argument)
        : operand_(argument != nullptr ? make<Expression>(scope, argument) : nullptr) {}

    void start(char *state) const override { new (state) int64(0); }

    void add(const Rows &rows, States states) override {
        if (operand_ == nullptr) {
            rows.each([&](int row) { ++states.of<int64>(row); });
            return;
        }
        const Vector &input = operand_->nulls(rows);
        rows.each([&](int row) { states.of<int64>(row) += input.nulls[row] ? 0 : 1; });
    }

    NullableDatum result(const char *state, const Output & /*output*/) const override {
        return {Int64GetDatum(load<int64>(state)), false};
    }

    const varlena *take_outside_part(char * /*state*/, MemoryContext /*memory*/) const override {
        return nullptr;
    }

    void merge_outside_part(char * /*state*/, const varlena * /*part*/) override {}

    void merge(const Rows &rows, const PerRow<const char *> &from, States into) override {
        rows.each([&](int row) { into.of<int64>(row) += load<int64>(from[row] + into.offset); });
    }

private:
    Expression *operand_;
};

class FloatSums final : public PortableAccumulator {
public:
    FloatSums(Scope &scope, const Feed &feed, MemoryContext memory)
        : operand_(scope, feed.argument), parts_(parts_of(feed.needs)), memory_(memory),
          is_real_(getBaseType(exprType(as_node(feed.argument))) == FLOAT4OID) {}

    void start(char *state) const override { new (state) FloatAccumulator(parts_); }

    void add(const Rows &rows, States states) override {
        const Vector &input = operand_.values(rows);
        ContextWorkspace workspace(memory_);
        const auto add_each = [&](auto value_of) {
            rows.each([&](int row) {
                if (!input.nulls[row])
                    states.of<FloatAccumulator>(row).add(value_of(input.values[row]), workspace);
            });
        };
        guarded([&] {
            if (is_real_)
                add_each([](Datum value) { return DatumGetFloat4(value); });
            else
                add_each([](Datum value) { return DatumGetFloat8(value); });
        });
    }

    NullableDatum result(const char *state, const Output &output) const override {
        const auto &sums = *reinterpret_cast<const FloatAccumulator *>(state);
        if (output.statistic == Statistic::count)
            return {Int64GetDatum(sums.count()), false};
        return guarded([&] { return finish(sums.summary(), output); });
    }

    const varlena *take_outside_part(char *state, MemoryContext memory) const override {
        const auto &sums = *reinterpret_cast<const FloatAccumulator *>(state);
        if (!sums.has_wide_form())
            return nullptr;
        const varlena *all = written(sums, memory);
        start(state);
        return all;
    }

    void merge_outside_part(char *state, const varlena *part) override {
        ContextWorkspace workspace(memory_);
        guarded(
            [&] { merge_written(*reinterpret_cast<FloatAccumulator *>(state), part, workspace); });
    }

    void merge(const Rows &rows, const PerRow<const char *> &from, States into) override {
        ContextWorkspace workspace(memory_);
        guarded([&] {
            for (const int row : rows) {
                const auto more = load<FloatAccumulator>(from[row] + into.offset);
                auto &sums = into.of<FloatAccumulator>(row);
                if (sums.count() == 0)
                    sums = more;
                else
                    sums.merge(more, workspace);
            }
        });
    }

private:
    static NullableDatum finish(const FloatSummary &summary, const Output &output) {
        const auto extreme = [&](const Extended<double> &value) {
            return output.type == FLOAT4OID ? Float4GetDatum(static_cast<float>(to_double(value)))
                                            : Float8GetDatum(to_double(value));
        };
        switch (output.statistic) {
        case Statistic::sum:
            return output.type == FLOAT4OID ? nullable(real_sum_of(summary), Float4GetDatum)
                                            : nullable(sum_of(summary), Float8GetDatum);
        case Statistic::min:
            return nullable(summary.least(), extreme);
        case Statistic::max:
            return nullable(summary.greatest(), extreme);
        case Statistic::variance:
            return nullable(spread_of(summary, {.sample = false, .root = false}), Float8GetDatum);
        default:
            return {summary_datum(summary), false};
        }
    }

    Expression operand_;
    Parts parts_;
    MemoryContext memory_;
    bool is_real_;
};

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

template <int Tag>
struct Absent {};

template <bool HasExtremes, bool HasSquares>
struct DecimalState : DecimalCore {
    [[no_unique_address]] std::conditional_t<HasExtremes, Extremes, Absent<0>> extremes;
    [[no_unique_address]] std::conditional_t<HasSquares, FixedInteger<3>, Absent<1>> squares;

    void add(int64 units) {
        count_and_scale += one;
        sum += units;
        if constexpr (HasExtremes)
            extremes = {std::min(extremes.min, units), std::max(extremes.max, units)};
        if constexpr (HasSquares)
            squares.add(static_cast<UInt128>(Int128{units} * units));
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
        rows.each([&](int row) {
            auto &state = states.of<State>(row);
            if (likely(input.scales[row] == state.scale()))
                state.add(input.units[row]);
            else
                unusual_.positions[unusual++] = row;
        });
        unusual_.count = unusual;
        for (const int row : unusual_)
            if (input.scales[row] != DecimalVector::null)
                add_unusual(states.of<State>(row), input, row);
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
        rows.each([&](int row) {
            const auto more = load<State>(from[row] + into.offset);
            if (unlikely(!into.of<State>(row).try_merge(more)))
                with_others(into.of<State>(row), [&](auto &others, Workspace &workspace) {
                    others.merge(more.summary(parts_), workspace);
                });
        });
    }

private:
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
            state.add(input.units[row]);
        else
            add_to_others(state, input.units[row], int{scale});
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
};

} // namespace

StateSize state_size(const Feed &feed) {
    if (feed.family == Family::any)
        return {sizeof(int64), 0};
    if (feed.family == Family::general)
        return {sizeof(TransitionState), 0};
    if (feed.family == Family::floating)
        return {sizeof(FloatAccumulator), wide_form_size};
    const bool is_numeric = getBaseType(exprType(as_node(feed.argument))) == NUMERICOID;
    return {with_decimal_state(feed.needs, [](auto state) { return sizeof state; }),
            is_numeric ? wide_form_size : 0};
}

PortableAccumulator *make_accumulator(Scope &scope, const Feed &feed, MemoryContext memory) {
    if (feed.family == Family::any)
        return make<Counter>(scope, feed.argument);
    if (feed.family == Family::floating)
        return make<FloatSums>(scope, feed, memory);
    return with_decimal_state(feed.needs, [&](auto state) -> PortableAccumulator * {
        return make<DecimalSums<decltype(state)>>(scope, feed, memory);
    });
}

} // namespace partials::fused
