// The entry points of float_summary.
#include "core/summaries/float_accumulator.hpp"
#include "states/summary_type.hpp"

namespace partials {
namespace {

using Type = SummaryType<FloatAccumulator>;

double real_value(Datum datum) {
    return DatumGetFloat4(datum);
}

Extended<double> extended(double value) {
    return {category_of(value), value};
}

template <auto Compute, auto... Options>
std::optional<Datum> result(const FloatSummary &summary, FunctionCallInfo /*fcinfo*/) {
    return float8_result(Compute(summary, Options...));
}

template <auto Extreme>
std::optional<Datum> extreme(const FloatSummary &summary, FunctionCallInfo /*fcinfo*/) {
    const auto value = (summary.*Extreme)();
    return value ? float8_result(to_double(*value)) : std::nullopt;
}

std::optional<Datum> real_sum(const FloatSummary &summary, FunctionCallInfo /*fcinfo*/) {
    const std::optional<float> sum = real_sum_of(summary);
    return sum ? std::optional(Float4GetDatum(*sum)) : std::nullopt;
}

} // namespace

PARTIALS_STATE(float_summary, Type)
PARTIALS_BUILDER(float_summary_float4, Type, Argument<real_value>)
PARTIALS_BUILDER(float_summary_float8, Type, Argument<float8_value>)
PARTIALS_RESULT(float_summary_sum, Type, result<sum_of>)
PARTIALS_RESULT(float_summary_avg, Type, result<mean_of>)
PARTIALS_RESULT(float_summary_min, Type, extreme<&FloatSummary::least>)
PARTIALS_RESULT(float_summary_max, Type, extreme<&FloatSummary::greatest>)
PARTIALS_RESULT(float_summary_var_samp, Type, result<spread_of, var_samp>)
PARTIALS_RESULT(float_summary_var_pop, Type, result<spread_of, var_pop>)
PARTIALS_RESULT(float_summary_stddev_samp, Type, result<spread_of, stddev_samp>)
PARTIALS_RESULT(float_summary_stddev_pop, Type, result<spread_of, stddev_pop>)
PARTIALS_FUNCTION(float_summary_make, make_summary<FloatSummary, float8_value, extended>)
PARTIALS_FUNCTION(float_summary_has_part, has_part<FloatSummary>)
PARTIALS_FUNCTION(real_sum, Shims<Type>::result_of<real_sum>)

} // namespace partials
