// The entry points of pair_summary.
#include "core/summaries/pair_summary.hpp"
#include "states/summary_type.hpp"

namespace partials {
namespace {

using Type = SummaryType<PairAccumulator>;

struct PairInput {
    static constexpr int arguments = 2;
    static FloatPair read(FunctionCallInfo fcinfo) {
        return {PG_GETARG_FLOAT8(1), PG_GETARG_FLOAT8(2)};
    }
};

template <auto Compute>
std::optional<Datum> result(const PairSummary &summary, FunctionCallInfo /*fcinfo*/) {
    return float8_result((summary.*Compute)());
}

std::optional<Datum> count(const PairSummary &summary, FunctionCallInfo /*fcinfo*/) {
    return Int64GetDatum(summary.count());
}

} // namespace

#define PARTIALS_PAIR_RESULT(name)                                                                 \
    PARTIALS_RESULT(pair_summary_##name, Type, result<&PairSummary::name>)

PARTIALS_STATE(pair_summary, Type)
PARTIALS_BUILDER(pair_summary_float8, Type, PairInput)
PARTIALS_RESULT(pair_summary_regr_count, Type, count)
PARTIALS_PAIR_RESULT(regr_avgx)
PARTIALS_PAIR_RESULT(regr_avgy)
PARTIALS_PAIR_RESULT(regr_sxx)
PARTIALS_PAIR_RESULT(regr_syy)
PARTIALS_PAIR_RESULT(regr_sxy)
PARTIALS_PAIR_RESULT(regr_r2)
PARTIALS_PAIR_RESULT(regr_slope)
PARTIALS_PAIR_RESULT(regr_intercept)
PARTIALS_PAIR_RESULT(covar_pop)
PARTIALS_PAIR_RESULT(covar_samp)
PARTIALS_PAIR_RESULT(corr)
PARTIALS_PAIR_RESULT(weighted_avg)

} // namespace partials
