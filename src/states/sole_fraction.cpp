// Where a percentile is split, its fraction arrives as the least and the greatest of the rows'.
#include "states/sole_fraction.hpp"

#include <algorithm>
#include <bit>

#include "states/support.hpp"

namespace partials {
namespace {

template <bool IsArray>
Datum sole_fraction(FunctionCallInfo fcinfo) {
    const Datum low = PG_GETARG_DATUM(0);
    const Datum high = PG_GETARG_DATUM(1);
    const bool none_is_null = PG_GETARG_BOOL(2);
    // By their bytes, as the aggregates compare them.
    const bool is_same = IsArray ? std::ranges::equal(varlena_bytes(low), varlena_bytes(high))
                                 : std::bit_cast<uint64_t>(DatumGetFloat8(low)) ==
                                       std::bit_cast<uint64_t>(DatumGetFloat8(high));
    return guarded([&] {
        if (!is_same || !none_is_null)
            refuse_differing_fractions();
        return low;
    });
}

} // namespace

void refuse_differing_fractions() {
    throw Error(sqlstate::invalid_parameter, "percentile differs between rows of one group",
                "The aggregate merges the tallies of all rows, and then takes one percentile or "
                "one array of them.",
                "Pass a constant, or add the fraction to GROUP BY.");
}

PARTIALS_FUNCTION(sole_fraction, sole_fraction<false>)
PARTIALS_FUNCTION(sole_fractions, sole_fraction<true>)

} // namespace partials
