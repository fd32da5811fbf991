// pair_summary: the exact sums behind covariance, correlation and a least-squares line.
#pragma once

#include "core/summaries/float_accumulator.hpp"

namespace partials {

// The y values, the x values, or their products. `Sum` is a Dyadic, or a RawDyadic in the input.
template <typename Sum>
struct Series {
    Counts counts;
    Sum sum{};     // of the finite ones
    Sum squares{}; // not of the products
};

struct PairSummary {
    static constexpr StateKind kind = StateKind::pair_summary;

    Series<Dyadic> y, x, products;

    int64_t count() const { return y.counts.total; }

    static PairSummary read(ByteReader &in);
    void write(ByteWriter &out) const;
    static PairSummary from_json(const JsonValue &json);
    void to_json(JsonWriter &out) const;
    void validate() const;
    PairSummary minus(const PairSummary &other) const;

    // The true results rounded once, empty where the built-ins' are NULL.
    std::optional<double> regr_avgx() const { return float_mean(x.counts, x.sum); }
    std::optional<double> regr_avgy() const { return float_mean(y.counts, y.sum); }
    std::optional<double> regr_sxx() const;
    std::optional<double> regr_syy() const;
    std::optional<double> regr_sxy() const;
    std::optional<double> covar_pop() const;
    std::optional<double> covar_samp() const;
    std::optional<double> corr() const;
    std::optional<double> regr_r2() const;
    std::optional<double> regr_slope() const;
    std::optional<double> regr_intercept() const;
    std::optional<double> weighted_avg() const;

    // count * sum(a * b) - sum(a) * sum(b); empty, for NaN, where a value is not finite.
    using Scatter = std::optional<Dyadic>;
    Scatter scatter_xx() const;
    Scatter scatter_yy() const;
    Scatter scatter_xy() const;
};

// Reads y, x and the products, without making big numbers of their sums.
std::array<Series<RawDyadic>, 3> read_pair_series(ByteReader &in);

struct FloatPair {
    double y;
    double x;
};

// The products have a fast and a wide form, as the sums of a FloatAccumulator do.
class PairAccumulator {
public:
    void add(FloatPair pair, Workspace &workspace);

    void merge(const PairAccumulator &other, Workspace &workspace) {
        merge_through_bytes(*this, other.summary(), workspace);
    }
    void merge_stored(ByteReader &in, Workspace &workspace);

    PairSummary summary() const;

private:
    static constexpr Parts only_squares{.min = false, .max = false};
    static constexpr int window = 128;

    FullRangeSum<2> &wide(Workspace &workspace);

    FloatAccumulator y_{only_squares};
    FloatAccumulator x_{only_squares};
    Counts product_counts_;
    FixedInteger<5> products_;
    std::optional<int> base_; // products_ counts in units of 2^base_
    FullRangeSum<2> *wide_ = nullptr;
};

} // namespace partials
