#include "exec/fused/expressions/kernels/range.hpp"

#include "pg/trees/expressions.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "utils/date.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"
}

namespace partials::fused {

namespace {

bool is_float(Oid type) {
    return type == FLOAT4OID || type == FLOAT8OID;
}

// The function that compares unlike dates and times, where it keeps the column's order. A timestamp
// column against timestamptz does not: a skipped local hour maps to the hour that follows it.
PGFunction datetime_comparator(Oid column_type, Oid constant_type) {
    if (column_type == DATEOID && constant_type == TIMESTAMPOID)
        return date_cmp_timestamp;
    if (column_type == DATEOID && constant_type == TIMESTAMPTZOID)
        return date_cmp_timestamptz;
    if (column_type == TIMESTAMPOID && constant_type == DATEOID)
        return timestamp_cmp_date;
    if (column_type == TIMESTAMPTZOID && constant_type == DATEOID)
        return timestamptz_cmp_date;
    if (column_type == TIMESTAMPTZOID && constant_type == TIMESTAMPOID)
        return timestamptz_cmp_timestamp;
    return nullptr;
}

// The least date or timestamp that compares with the constant as `sign` or above.
int128 least_reaching(int sign, Oid column_type, PGFunction compare, Datum constant) {
    const bool is_date = column_type == DATEOID;
    const int64 minus_infinity = is_date ? DATEVAL_NOBEGIN : DT_NOBEGIN;
    const int64 infinity = is_date ? DATEVAL_NOEND : DT_NOEND;
    const int64 first_finite = is_date ? -POSTGRES_EPOCH_JDATE : MIN_TIMESTAMP;
    const int64 end_of_finite = is_date ? DATE_END_JULIAN - POSTGRES_EPOCH_JDATE : END_TIMESTAMP;
    const auto reaches = [&](int64 value) {
        return DatumGetInt32(DirectFunctionCall2(compare, Int64GetDatum(value), constant)) >= sign;
    };
    if (reaches(minus_infinity))
        return minus_infinity;
    if (!reaches(infinity))
        return int128{infinity} + 1;
    int64 low = first_finite;
    int64 high = end_of_finite;
    while (low < high) {
        const auto middle = static_cast<int64>((int128{low} + high) >> 1);
        if (reaches(middle))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

} // namespace

Comparison comparison_of(Oid operation, Oid type) {
    if (operation >= FirstGenbkiObjectId)
        return {};
    const Oid family = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
    if (const int strategy = get_op_opfamily_strategy(operation, family))
        return {static_cast<StrategyNumber>(strategy), false};
    if (get_op_opfamily_strategy(get_negator(operation), family) == BTEqualStrategyNumber)
        return {BTEqualStrategyNumber, true};
    return {};
}

int64 rank_of(Oid type, Datum value) {
    if (is_float(type))
        return float_rank(type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value));
    return static_cast<int64>(value);
}

bool compares_by_rank(Oid left, Oid right) {
    if (is_integer_type(left))
        return is_integer_type(right);
    if (is_float(left))
        return is_float(right);
    return left == right && (left == DATEOID || left == TIMEOID || left == TIMESTAMPOID ||
                             left == TIMESTAMPTZOID || left == BOOLOID);
}

bool compares_as_range(Oid column_type, Oid constant_type) {
    return compares_by_rank(column_type, constant_type) ||
           datetime_comparator(column_type, constant_type) != nullptr;
}

Range range_of(Oid column_type, Comparison comparison, Oid constant_type, Datum constant) {
    // The values from `equal` up to, but not including, `greater` equal the constant.
    int128 equal = rank_of(constant_type, constant);
    int128 greater = equal + 1;
    if (const PGFunction compare = datetime_comparator(column_type, constant_type)) {
        equal = least_reaching(0, column_type, compare, constant);
        greater = least_reaching(1, column_type, compare, constant);
    }

    const Comparison plain{comparison.strategy, false};
    const int128 first = plain.holds(-1) ? PG_INT64_MIN : plain.holds(0) ? equal : greater;
    const int128 end = plain.holds(1) ? int128{PG_INT64_MAX} + 1 : plain.holds(0) ? greater : equal;
    if (first == end)
        return {0, PG_UINT64_MAX, !comparison.negated};
    return {static_cast<uint64>(first), static_cast<uint64>(end - first - 1), comparison.negated};
}

} // namespace partials::fused
