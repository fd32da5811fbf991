#include "core/summaries/interval_summary.hpp"

#include "exec/fused/groups/sums.hpp"
#include "pg/interval.hpp"

namespace partials::fused {

namespace {

IntervalSummary repeated(const Extended<IntervalValue> &span, int64 times) {
    IntervalSummary summary;
    summary.parts.squares = false;
    summary.counts.add(span.category, times);
    if (span.is_finite()) {
        const IntervalValue &value = summary.min = summary.max = span.value;
        summary.sum = {Int128{value.months} * times, Int128{value.days} * times,
                       Int128{value.microseconds} * times};
    }
    return summary;
}

class IntervalSums final : public PortableAccumulator {
public:
    IntervalSums(Scope &scope, const Feed &feed) : operand_(scope, feed.argument) {}

    void start(char *state) const override { new (state) IntervalAccumulator(); }

    void add(const Rows &rows, States states) override {
        const Vector &input = operand_.values(rows);
        ContextWorkspace workspace;
        rows.each([&](int row) {
            if (!input.nulls[row])
                states.of<IntervalAccumulator>(row).add(interval_value(input.values[row]),
                                                        workspace);
        });
    }

    void add_repeated(const Rows &rows, States states, const PerRow<int64> &times) override {
        const Vector &input = operand_.values(rows);
        ContextWorkspace workspace;
        guarded([&] {
            for (const int row : rows)
                if (!input.nulls[row])
                    merge_through_bytes(states.of<IntervalAccumulator>(row),
                                        repeated(interval_value(input.values[row]), times[row]),
                                        workspace);
        });
    }

    void add_summaries(const Rows &rows, States states, const Summaries &summaries) override {
        add_wide_cells(*this, rows, states, summaries);
    }

    NullableDatum result(const char *state, const Output &output) const override {
        const IntervalSummary &summary =
            reinterpret_cast<const IntervalAccumulator *>(state)->summary();
        return guarded([&]() -> NullableDatum {
            switch (output.statistic) {
            case Statistic::count:
                return {Int64GetDatum(summary.counts.total), false};
            case Statistic::sum:
                return nullable(sum_of(summary), interval_datum);
            case Statistic::min:
                return nullable(summary.least(), interval_datum);
            case Statistic::max:
                return nullable(summary.greatest(), interval_datum);
            default:
                return {summary_datum(summary), false};
            }
        });
    }

    const varlena *take_outside_part(char * /*state*/, MemoryContext /*memory*/) const override {
        return nullptr;
    }

    void merge_outside_part(char *state, const varlena *part) override {
        ContextWorkspace workspace;
        guarded([&] {
            ByteReader in(varlena_bytes(PointerGetDatum(part)), IntervalSummary::kind);
            reinterpret_cast<IntervalAccumulator *>(state)->merge_stored(in, workspace);
        });
    }

    void merge(const Rows &rows, const PerRow<const char *> &from, States into) override {
        ContextWorkspace workspace;
        guarded([&] {
            for (const int row : rows)
                into.of<IntervalAccumulator>(row).merge(
                    load<IntervalAccumulator>(from[row] + into.offset), workspace);
        });
    }

private:
    Expression operand_;
};

} // namespace

StateSize interval_state_size() {
    return {sizeof(IntervalAccumulator), 0};
}

PortableAccumulator *make_interval_sums(Scope &scope, const Feed &feed) {
    return make<IntervalSums>(scope, feed);
}

} // namespace partials::fused
