// The cast of a numeric to double precision. The server's goes through text, and so costs more than
// the sort that a percentile feeds it to.
#include <cstdlib>

#include "pg/datum.hpp"

extern "C" {
#include "utils/fmgrprotos.h"

PG_FUNCTION_INFO_V1(partials_float8);
Datum partials_float8(PG_FUNCTION_ARGS) {
    using namespace partials;
    constexpr int64_t largest_exact = int64_t{1} << 53;
    const NumericView value = numeric_view(PG_GETARG_DATUM(0));
    int64_t units = 0;
    if (!value.small_units(units) || std::abs(units) > largest_exact ||
        value.scale >= std::ssize(powers_of_ten))
        return numeric_float8(fcinfo);
    // Both are exact as doubles, so the quotient is rounded once, as parsing would round it.
    PG_RETURN_FLOAT8(static_cast<double>(units) / static_cast<double>(powers_of_ten[value.scale]));
}
}
