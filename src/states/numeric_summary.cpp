// The entry points of numeric_summary.
#include "core/summaries/numeric_accumulator.hpp"
#include "states/summary_type.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/array.h"
}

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
            if (2 * sum.scale > numeric_max_scale)
                throw Error(
                    sqlstate::out_of_range, "cannot compute an exact variance from these sums",
                    "The values have so many decimal places that their squares were rounded.",
                    "Run ALTER EXTENSION partials UPDATE.");
            return numeric_datum(
                {.value = numeric_spread(values, to_decimal(sum), to_decimal(squares), spread)});
        }));
}

// partials_summary_of_sums(count, sum, sum_squares, others): the count includes the others.
Datum summary_of_sums(FunctionCallInfo fcinfo) {
    Datum *others = nullptr;
    int other_count = 0;
    if (!PG_ARGISNULL(3))
        deconstruct_array(PG_GETARG_ARRAYTYPE_P(3), NUMERICOID, -1, false, TYPALIGN_INT, &others,
                          nullptr, &other_count);
    const bool has_sums = !PG_ARGISNULL(0) && !PG_ARGISNULL(1) && !PG_ARGISNULL(2);
    const NumericView sum = has_sums ? numeric_view(PG_GETARG_DATUM(1)) : NumericView{};
    const NumericView squares = has_sums ? numeric_view(PG_GETARG_DATUM(2)) : NumericView{};
    return guarded([&] {
        NumericSummary ordinary;
        if (has_sums)
            ordinary = NumericSummary::adopt({.count = PG_GETARG_INT64(0) - other_count,
                                              .sum = to_extended(sum),
                                              .min = std::nullopt,
                                              .max = std::nullopt,
                                              .squares = to_extended(squares)});
        if (other_count == 0)
            return summary_datum(ordinary);
        ContextWorkspace workspace;
        NumericAccumulator all({.min = false, .max = false});
        all.merge(ordinary, workspace);
        for (const Datum other : std::span(others, other_count))
            all.add(call_server([&] { return numeric_view(other); }), workspace);
        return summary_datum(all.summary());
    });
}

} // namespace

PARTIALS_STATE(numeric_summary, Type)
PARTIALS_BUILDER(numeric_summary_int2, Type, Argument<smallint_value>)
PARTIALS_BUILDER(numeric_summary_int4, Type, Argument<integer_value>)
PARTIALS_BUILDER(numeric_summary_int8, Type, Argument<bigint_value>)
PARTIALS_BUILDER(numeric_summary_numeric, Type, Argument<numeric_view, true>)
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
PARTIALS_FUNCTION(summary_of_sums, summary_of_sums)

} // namespace partials
