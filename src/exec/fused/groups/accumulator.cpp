#include "exec/fused/groups/sums.hpp"

#include "exec/fused/groups/transitions.hpp"

namespace partials::fused {

namespace {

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

    void add_repeated(const Rows &rows, States states, const PerRow<int64> &times) override {
        const Vector *input = operand_ != nullptr ? &operand_->nulls(rows) : nullptr;
        rows.each([&](int row) {
            states.of<int64>(row) += input != nullptr && input->nulls[row] ? 0 : times[row];
        });
    }

    void add_summaries(const Rows &rows, States states, const Summaries &summaries) override {
        rows.each([&](int row) {
            states.of<int64>(row) += summaries.measure.counts[summaries.first_cell + row];
        });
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

} // namespace

StateSize state_size(const Feed &feed) {
    switch (feed.family) {
    case Family::any:
        return {sizeof(int64), 0};
    case Family::decimal:
        return decimal_state_size(feed);
    case Family::floating:
        return float_state_size();
    case Family::interval:
        return interval_state_size();
    case Family::general:
        break;
    }
    return {sizeof(TransitionState), 0};
}

PortableAccumulator *make_accumulator(Scope &scope, const Feed &feed, MemoryContext memory) {
    switch (feed.family) {
    case Family::decimal:
        return make_decimal_sums(scope, feed, memory);
    case Family::floating:
        return make_float_sums(scope, feed, memory);
    case Family::interval:
        return make_interval_sums(scope, feed);
    default:
        return make<Counter>(scope, feed.argument);
    }
}

} // namespace partials::fused
