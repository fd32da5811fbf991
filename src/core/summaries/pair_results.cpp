// The results of pair_summary. Where one is NULL or NaN follows the built-in of the same name.
#include "core/summaries/pair_summary.hpp"

namespace partials {
namespace {

using Scatter = PairSummary::Scatter;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();

Scatter scatter_of(const Series<Dyadic> &side) {
    if (!side.counts.all_finite())
        return std::nullopt;
    return side.counts.total * side.squares - side.sum * side.sum;
}

bool is_zero(const Scatter &scatter) {
    return scatter && scatter->sign() == 0;
}

std::optional<double> divided(const Scatter &scatter, const Integer &divisor) {
    if (divisor.sign() <= 0)
        return std::nullopt;
    return scatter ? round_quotient(*scatter, {divisor}) : nan;
}

} // namespace

Scatter PairSummary::scatter_xx() const {
    return scatter_of(x);
}
Scatter PairSummary::scatter_yy() const {
    return scatter_of(y);
}

Scatter PairSummary::scatter_xy() const {
    if (!x.counts.all_finite() || !y.counts.all_finite())
        return std::nullopt;
    return count() * products.sum - x.sum * y.sum;
}

std::optional<double> PairSummary::regr_sxx() const {
    return divided(scatter_xx(), count());
}
std::optional<double> PairSummary::regr_syy() const {
    return divided(scatter_yy(), count());
}
std::optional<double> PairSummary::regr_sxy() const {
    return divided(scatter_xy(), count());
}

std::optional<double> PairSummary::covar_pop() const {
    return divided(scatter_xy(), var_pop.divisor(count()));
}

std::optional<double> PairSummary::covar_samp() const {
    return divided(scatter_xy(), var_samp.divisor(count()));
}

std::optional<double> PairSummary::corr() const {
    const Scatter xx = scatter_xx();
    const Scatter yy = scatter_yy();
    const Scatter xy = scatter_xy();
    if (is_zero(xx) || is_zero(yy))
        return std::nullopt;
    if (!xx || !yy || !xy)
        return nan;
    return xy->sign() * round_root_of_quotient(*xy * *xy, *xx * *yy);
}

std::optional<double> PairSummary::regr_r2() const {
    const Scatter xx = scatter_xx();
    const Scatter yy = scatter_yy();
    const Scatter xy = scatter_xy();
    if (is_zero(xx))
        return std::nullopt;
    if (is_zero(yy))
        return 1;
    return xx && yy && xy ? round_quotient(*xy * *xy, *xx * *yy) : nan;
}

std::optional<double> PairSummary::regr_slope() const {
    const Scatter xx = scatter_xx();
    const Scatter xy = scatter_xy();
    if (is_zero(xx))
        return std::nullopt;
    return xx && xy ? round_quotient(*xy, *xx) : nan;
}

std::optional<double> PairSummary::regr_intercept() const {
    const Scatter xx = scatter_xx();
    const Scatter xy = scatter_xy();
    if (is_zero(xx))
        return std::nullopt;
    return xx && xy ? round_quotient(y.sum * *xx - x.sum * *xy, count() * *xx) : nan;
}

// As sum(y * x) / nullif(sum(x), 0). A weight that is not finite makes its product so too.
std::optional<double> PairSummary::weighted_avg() const {
    if (!x.counts.all_finite())
        return nan;
    if (x.sum.sign() == 0)
        return std::nullopt;
    if (!products.counts.all_finite())
        return to_double({products.counts.sum_category()}) * x.sum.sign();
    return round_quotient(products.sum, x.sum);
}

} // namespace partials
