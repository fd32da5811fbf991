#include "core/summaries/float_accumulator.hpp"

#include "exec/fused/groups/sums.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
}

namespace partials::fused {

namespace {

FloatSummary repeated(double value, int64 times) {
    FloatSummary summary;
    summary.counts.add(category_of(value), times);
    if (summary.counts.all_finite()) {
        const Dyadic exact = to_dyadic(value);
        summary.negative_zero = value == 0 && std::signbit(value);
        summary.sum = reduced(Integer{times} * exact);
        summary.min = summary.max = value;
        summary.squares = reduced(summary.sum * exact);
    }
    return summary;
}

class FloatSums final : public PortableAccumulator {
public:
    FloatSums(Scope &scope, const Feed &feed, MemoryContext memory)
        : operand_(scope, feed.argument), parts_(parts_of(feed.needs)), memory_(memory),
          is_real_(base_type_of(feed.argument) == FLOAT4OID) {}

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

    void add_repeated(const Rows &rows, States states, const PerRow<int64> &times) override {
        const Vector &input = operand_.values(rows);
        ContextWorkspace workspace(memory_);
        guarded([&] {
            for (const int row : rows) {
                if (input.nulls[row])
                    continue;
                const Datum value = input.values[row];
                merge_through_bytes(
                    states.of<FloatAccumulator>(row),
                    repeated(is_real_ ? DatumGetFloat4(value) : DatumGetFloat8(value), times[row]),
                    workspace);
            }
        });
    }

    void add_summaries(const Rows &rows, States states, const Summaries &summaries) override {
        add_wide_cells(*this, rows, states, summaries);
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

} // namespace

StateSize float_state_size() {
    return {sizeof(FloatAccumulator), wide_form_size};
}

PortableAccumulator *make_float_sums(Scope &scope, const Feed &feed, MemoryContext memory) {
    return make<FloatSums>(scope, feed, memory);
}

} // namespace partials::fused
