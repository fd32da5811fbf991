#include "core/summaries/pair_summary.hpp"

namespace partials {
namespace {

constexpr int product_bits = 2 * std::numeric_limits<double>::digits;

} // namespace

FullRangeSum<2> &PairAccumulator::wide(Workspace &workspace) {
    if (wide_ == nullptr)
        wide_ = workspace.create<FullRangeSum<2>>();
    return *wide_;
}

void PairAccumulator::add(FloatPair pair, Workspace &workspace) {
    y_.add(pair.y, workspace);
    x_.add(pair.x, workspace);
    if (!std::isfinite(pair.y) || !std::isfinite(pair.x)) [[unlikely]]
        return product_counts_.add(category_of(pair.y * pair.x));

    ++product_counts_.total;
    const SplitDouble y(pair.y);
    const SplitDouble x(pair.x);
    if (y.mantissa == 0 || x.mantissa == 0)
        return;
    const bool negative = y.negative != x.negative;
    const auto magnitude = limbs_of(UInt128{y.mantissa} * x.mantissa);
    const int exponent = y.exponent + x.exponent;
    if (!base_)
        base_ = exponent - window / 2;
    if (exponent >= *base_ && exponent < *base_ + window) [[likely]]
        products_.add_shifted(negative, magnitude, exponent - *base_);
    else
        wide(workspace).add(negative, magnitude, exponent);
}

void PairAccumulator::merge_stored(ByteReader &in, Workspace &workspace) {
    const auto [y, x, products] = read_pair_series(in);
    y_.merge(StoredFloatSummary{.counts = y.counts, .sum = y.sum, .squares = y.squares}, workspace);
    x_.merge(StoredFloatSummary{.counts = x.counts, .sum = x.sum, .squares = x.squares}, workspace);
    product_counts_.merge(products.counts);

    const SumLimbs sum(products.sum);
    const int64_t count = products.counts.finite();
    if (sum.is_zero())
        return;
    if (!base_)
        base_ = sum.top() - bit_length(count) - product_bits - window / 2;
    if (!sum.add_to(products_, *base_, count))
        wide(workspace).add(sum.negative, sum.magnitude(), sum.exponent);
}

PairSummary PairAccumulator::summary() const {
    const FloatSummary y = y_.summary();
    const FloatSummary x = x_.summary();
    Dyadic products = reduced({products_.value(), -base_.value_or(0)});
    if (wide_ != nullptr)
        products = products + wide_->value();
    return {
        {y.counts, y.sum, y.squares}, {x.counts, x.sum, x.squares}, {product_counts_, products}};
}

} // namespace partials
