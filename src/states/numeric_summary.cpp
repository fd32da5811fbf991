// The entry points of numeric_summary.
#include "core/summaries/numeric_accumulator.hpp"
#include "states/summary_type.hpp"

namespace partials {

int64_t adopted_count(const NumericView &count, StateKind kind) {
    const Extended<Decimal> given = to_extended(count);
    const Decimal whole = with_least_scale(given.value, 0);
    if (!given.is_finite() || whole.scale != 0 || whole.units.bits() > 63)
        refuse_inconsistent(kind, "The count is not a whole number within the range of bigint.");
    return static_cast<int64_t>(whole.units.small());
}

namespace {

using Type = SummaryType<NumericAccumulator>;

int64_t smallint_value(Datum datum) {
    return DatumGetInt16(datum);
}
int64_t integer_value(Datum datum) {
    return DatumGetInt32(datum);
}
int64_t bigint_value(Datum datum) {
    return DatumGetInt64(datum);
}

std::optional<Datum> numeric_result(const std::optional<Extended<Decimal>> &value) {
    return value ? std::optional(numeric_datum(*value)) : std::nullopt;
}

template <auto Compute, auto... Options>
std::optional<Datum> result(const NumericSummary &summary, FunctionCallInfo /*fcinfo*/) {
    return numeric_result(std::invoke(Compute, summary, Options...));
}

// partials_numeric_spread(count, sum, sum_squares, sample, root)
Datum spread_from_sums(FunctionCallInfo fcinfo) {
    const NumericView count = numeric_view(PG_GETARG_DATUM(0));
    const NumericView sum = numeric_view(PG_GETARG_DATUM(1));
    const NumericView squares = numeric_view(PG_GETARG_DATUM(2));
    const Spread spread{PG_GETARG_BOOL(3), PG_GETARG_BOOL(4)};
    return nullable(
        fcinfo, guarded([&]() -> std::optional<Datum> {
            const int64_t values = adopted_count(count, Type::kind);
            if (!spread.is_defined_for(values))
                return std::nullopt;
            if (sum.category != Category::finite || squares.category != Category::finite)
                return numeric_datum({Category::nan});
            return numeric_datum(
                {.value = numeric_spread(values, to_decimal(sum), to_decimal(squares), spread)});
        }));
}

} // namespace

PARTIALS_STATE(numeric_summary, Type)
PARTIALS_INPUT(numeric_summary_int2, Type, Argument<smallint_value>)
PARTIALS_INPUT(numeric_summary_int4, Type, Argument<integer_value>)
PARTIALS_INPUT(numeric_summary_int8, Type, Argument<bigint_value>)
PARTIALS_INPUT(numeric_summary_numeric, Type, Argument<numeric_view, true>)
PARTIALS_RESULT(numeric_summary_sum, Type, result<sum_of>)
PARTIALS_RESULT(numeric_summary_avg, Type, result<mean_of>)
PARTIALS_RESULT(numeric_summary_min, Type, result<&NumericSummary::least>)
PARTIALS_RESULT(numeric_summary_max, Type, result<&NumericSummary::greatest>)
PARTIALS_RESULT(numeric_summary_var_samp, Type, result<spread_of, var_samp>)
PARTIALS_RESULT(numeric_summary_var_pop, Type, result<spread_of, var_pop>)
PARTIALS_RESULT(numeric_summary_stddev_samp, Type, result<spread_of, stddev_samp>)
PARTIALS_RESULT(numeric_summary_stddev_pop, Type, result<spread_of, stddev_pop>)
PARTIALS_FUNCTION(numeric_summary_make, make_summary<NumericSummary, numeric_view, to_extended>)
PARTIALS_FUNCTION(numeric_summary_has_part, has_part<NumericSummary>)
PARTIALS_FUNCTION(numeric_spread, spread_from_sums)

} // namespace partials
