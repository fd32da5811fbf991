#include "core/summaries/float_accumulator.hpp"

namespace partials {

struct FloatAccumulator::Wide {
    FullRangeSum<1> sum;
    FullRangeSum<2> squares;
};

FloatAccumulator::Wide &FloatAccumulator::wide(Workspace &workspace) {
    if (wide_ == nullptr)
        wide_ = workspace.create<Wide>();
    return *wide_;
}

// The window never takes in the biased exponents of zero, the subnormals and the special values.
void FloatAccumulator::place_window(int typical_exponent) {
    constexpr int size = window;
    lowest_ = static_cast<int16_t>(std::clamp(typical_exponent + 1023 - size / 2, 1, 2047 - size));
}

void FloatAccumulator::add_outside_window(double value, Workspace &workspace) {
    if (value != 0 || !std::signbit(value))
        only_negative_zeros_ = false;
    if (lowest_ == no_window && std::isnormal(value)) {
        place_window(std::ilogb(value));
        return add(value, workspace);
    }
    if (!std::isfinite(value))
        return counts_.add(category_of(value));

    ++counts_.total;
    offer(value, value);
    if (value == 0)
        return;
    const SplitDouble split(value);
    wide(workspace).sum.add(split.negative, {&split.mantissa, 1}, split.exponent);
    if (parts_.squares)
        wide_->squares.add(false, limbs_of(UInt128{split.mantissa} * split.mantissa),
                           2 * split.exponent);
}

void FloatAccumulator::merge(const FloatAccumulator &other, Workspace &workspace) {
    merge_through_bytes(*this, other.summary(), workspace);
}

void FloatAccumulator::merge_stored(ByteReader &in, Workspace &workspace) {
    merge(StoredFloatSummary::read(in), workspace);
}

void FloatAccumulator::merge(const StoredFloatSummary &stored, Workspace &workspace) {
    if (stored.counts.total == 0)
        return;
    counts_.merge(stored.counts);
    parts_ = parts_ & stored.parts;
    only_negative_zeros_ = only_negative_zeros_ && stored.negative_zero;
    const int64_t count = stored.counts.finite();
    if (count == 0)
        return;
    offer(stored.min, stored.max);

    const SumLimbs sum(stored.sum);
    const SumLimbs squares(stored.squares);
    if (lowest_ == no_window && !squares.is_zero())
        place_window((squares.top() - bit_length(count)) / 2);
    if (lowest_ == no_window && !sum.is_zero())
        place_window(sum.top() - bit_length(count));
    if (!sum.add_to(sum_, base(), count))
        wide(workspace).sum.add(sum.negative, sum.magnitude(), sum.exponent);
    if (parts_.squares && !squares.add_to(squares_, 2 * base(), count))
        wide(workspace).squares.add(squares.negative, squares.magnitude(), squares.exponent);
}

FloatSummary FloatAccumulator::summary() const {
    FloatSummary summary;
    summary.counts = counts_;
    summary.parts = parts_;
    if (counts_.finite() == 0)
        return summary;
    summary.negative_zero = only_negative_zeros_;
    summary.min = std::bit_cast<double>(ordered(min_));
    summary.max = std::bit_cast<double>(ordered(max_));
    summary.sum = reduced({sum_.value(), -base()});
    if (parts_.squares)
        summary.squares = reduced({squares_.value(), -2 * base()});
    if (wide_ != nullptr) {
        summary.sum = summary.sum + wide_->sum.value();
        summary.squares = summary.squares + wide_->squares.value();
    }
    return summary;
}

} // namespace partials
