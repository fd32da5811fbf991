// The entry points of interval_summary.
#include "core/summaries/interval_summary.hpp"
#include "states/summary_type.hpp"

#include "pg/interval.hpp"

extern "C" {
#include "utils/fmgrprotos.h"
}

namespace partials {
namespace {

using Type = SummaryType<IntervalAccumulator>;

template <auto Compute>
std::optional<Datum> result(const IntervalSummary &summary, FunctionCallInfo /*fcinfo*/) {
    const auto value = std::invoke(Compute, summary);
    return value ? std::optional(interval_datum(*value)) : std::nullopt;
}

// The server's division decides how fractions of months and days cascade.
std::optional<Datum> mean(const IntervalSummary &summary, FunctionCallInfo fcinfo) {
    const std::optional<Datum> sum = result<sum_of>(summary, fcinfo);
    if (!sum)
        return std::nullopt;
    const Datum count = Float8GetDatum(static_cast<double>(summary.counts.total));
    return call_server([&] { return DirectFunctionCall2(interval_div, *sum, count); });
}

} // namespace

PARTIALS_STATE(interval_summary, Type)
PARTIALS_BUILDER(interval_summary_interval, Type, Argument<interval_value>)
PARTIALS_RESULT(interval_summary_sum, Type, result<sum_of>)
PARTIALS_RESULT(interval_summary_avg, Type, mean)
PARTIALS_RESULT(interval_summary_min, Type, result<&IntervalSummary::least>)
PARTIALS_RESULT(interval_summary_max, Type, result<&IntervalSummary::greatest>)
PARTIALS_FUNCTION(interval_summary_make,
                  make_summary<IntervalSummary, interval_value, std::identity{}>)
PARTIALS_FUNCTION(interval_summary_has_part, has_part<IntervalSummary>)

} // namespace partials
