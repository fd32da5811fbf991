#include "core/summaries/interval_summary.hpp"
#include "pg/boundary.hpp"

#include "pg/interval.hpp"

namespace partials {

Datum interval_datum(const Extended<IntervalValue> &value) {
    auto *interval = ContextWorkspace().create<Interval>(
        Interval{value.value.microseconds, value.value.days, value.value.months});
#if PG_VERSION_NUM >= 170000
    if (value.category == Category::negative_infinity)
        INTERVAL_NOBEGIN(interval);
    else if (value.category == Category::positive_infinity)
        INTERVAL_NOEND(interval);
    else if (INTERVAL_NOT_FINITE(interval))
        refuse_interval_range("The result is finite, but has the fields that stand for infinity.");
#else
    if (!value.is_finite())
        throw Error(sqlstate::feature_not_supported, "this server has no infinite intervals",
                    "The state covers an infinite interval, and so does the result.",
                    "Read the state on PostgreSQL 17 or later.");
#endif
    return IntervalPGetDatum(interval);
}

} // namespace partials
