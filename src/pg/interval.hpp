// Intervals as datums. The server has infinite ones from version 17 on.
#pragma once

#include "core/formats/interval.hpp"
#include "core/numbers/exact.hpp"
#include "pg/server.hpp"

extern "C" {
#include "utils/timestamp.h"
}

namespace partials {

inline Extended<IntervalValue> interval_value(Datum datum) {
    const Interval *interval = DatumGetIntervalP(datum);
#if PG_VERSION_NUM >= 170000
    if (INTERVAL_IS_NOBEGIN(interval))
        return {Category::negative_infinity};
    if (INTERVAL_IS_NOEND(interval))
        return {Category::positive_infinity};
#endif
    return {.value = {interval->month, interval->day, interval->time}};
}

// Throws if this server cannot hold the value.
Datum interval_datum(const Extended<IntervalValue> &value);

} // namespace partials
