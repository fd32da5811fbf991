// interval_summary: its numbers, its accumulator and its results.
#pragma once

#include "core/formats/interval.hpp"
#include "core/summaries/summary.hpp"

namespace partials {

// palloc aligns to 8 bytes.
using PackedInt128 [[gnu::aligned(8)]] = Int128;

// Each field is summed apart, as the server does, and wide enough for 2^63 values.
struct IntervalSum {
    PackedInt128 months = 0;
    PackedInt128 days = 0;
    PackedInt128 microseconds = 0;

    template <typename Fields>
    void add(const Fields &other) {
        months += other.months;
        days += other.days;
        microseconds += other.microseconds;
    }

    friend IntervalSum operator-(const IntervalSum &a, const IntervalSum &b) {
        return {a.months - b.months, a.days - b.days, a.microseconds - b.microseconds};
    }
};

struct IntervalDomain {
    using Sum = IntervalSum;
    using Value = IntervalValue;
    static constexpr StateKind kind = StateKind::interval_summary;
    static constexpr bool has_squares = false;
    static constexpr bool has_nan = false;
    static constexpr bool has_negative_zero = false;

    static IntervalSum read_sum(ByteReader &in);
    static IntervalValue read_value(ByteReader &in) { return read_interval(in); }
};

using IntervalSummary = Summary<IntervalDomain>;

// Empty where there are no values. Throws where the built-in would: no interval can hold the sum.
std::optional<Extended<IntervalValue>> sum_of(const IntervalSummary &summary);

[[noreturn]] void refuse_interval_range(const char *detail);

class IntervalAccumulator {
public:
    void add(const Extended<IntervalValue> &value, Workspace & /*workspace*/) {
        if (value.is_finite()) {
            offer(value.value, value.value);
            summary_.sum.add(value.value);
        }
        summary_.counts.add(value.category);
    }

    void merge(const IntervalAccumulator &other, Workspace & /*workspace*/) {
        merge(other.summary_);
    }
    void merge_stored(ByteReader &in, Workspace & /*workspace*/) {
        merge(IntervalSummary::read(in));
    }

    const IntervalSummary &summary() const { return summary_; }

private:
    void merge(const IntervalSummary &other);
    void offer(const IntervalValue &min, const IntervalValue &max); // before they are counted

    IntervalSummary summary_;
};

} // namespace partials
