// percentile_cont, percentile_disc and mode over values that come with a count. Each gives what the
// built-in would over that many copies, by the same arithmetic.
#include <algorithm>

#include "core/numbers/ranks.hpp"
#include "states/weighted/sorted_values.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
}

namespace partials {
namespace {

using Locate = ContinuousRank (*)(int64_t count, double fraction);

ContinuousRank exactly_at_discrete_rank(int64_t count, double fraction) {
    const int64_t rank = discrete_rank(count, fraction);
    return {rank, rank, 0};
}

double checked_fraction(Datum argument) {
    const double fraction = DatumGetFloat8(argument);
    if (!(fraction >= 0 && fraction <= 1))
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                errmsg("percentile value %g is not between 0 and 1", fraction));
    return fraction;
}

Datum between(Oid type, Datum lower, Datum upper, double proportion) {
    if (type == FLOAT8OID)
        return Float8GetDatum(DatumGetFloat8(lower) +
                              proportion * (DatumGetFloat8(upper) - DatumGetFloat8(lower)));
    const Datum gap = DirectFunctionCall2(interval_mi, upper, lower);
    return DirectFunctionCall2(
        interval_pl, DirectFunctionCall2(interval_mul, gap, Float8GetDatum(proportion)), lower);
}

// Reads the values at ranks that come in ascending order.
class PercentileReader {
public:
    explicit PercentileReader(SortedValues &values) : values_(values) {}

    Datum read(const ContinuousRank &rank) {
        // The sorter is already past this rank if the last percentile lay just above it too.
        if (rank.lower != lower_rank_) {
            lower_rank_ = rank.lower;
            lower_ = values_.at(rank.lower);
        }
        if (rank.upper == rank.lower)
            return lower_;
        return between(values_.type().atttypid, lower_, values_.at(rank.upper), rank.proportion);
    }

private:
    SortedValues &values_;
    int64 lower_rank_ = -1;
    Datum lower_ = 0;
};

Datum one_percentile(FunctionCallInfo fcinfo, Locate locate) {
    if (PG_ARGISNULL(1))
        PG_RETURN_NULL();
    const double fraction = checked_fraction(PG_GETARG_DATUM(1));
    SortedValues *values = SortedValues::finished(fcinfo);
    if (values == nullptr)
        PG_RETURN_NULL();
    return PercentileReader(*values).read(locate(values->total_weight(), fraction));
}

Datum many_percentiles(FunctionCallInfo fcinfo, Locate locate) {
    SortedValues *values = PG_ARGISNULL(1) ? nullptr : SortedValues::finished(fcinfo);
    if (values == nullptr)
        PG_RETURN_NULL();
    ArrayType *fractions = PG_GETARG_ARRAYTYPE_P(1);
    Datum *elements = nullptr;
    bool *nulls = nullptr;
    int count = 0;
    deconstruct_array(fractions, FLOAT8OID, sizeof(float8), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE,
                      &elements, &nulls, &count);

    struct Wanted {
        double fraction;
        int index;
    };
    auto *first = static_cast<Wanted *>(palloc(sizeof(Wanted) * count));
    Wanted *last = first;
    for (int index = 0; index < count; ++index)
        if (!nulls[index])
            *last++ = {checked_fraction(elements[index]), index};
    std::sort(first, last, [](const Wanted &a, const Wanted &b) {
        CHECK_FOR_INTERRUPTS();
        return a.fraction < b.fraction;
    });

    PercentileReader reader(*values);
    for (const Wanted *wanted = first; wanted != last; ++wanted) {
        CHECK_FOR_INTERRUPTS();
        elements[wanted->index] = reader.read(locate(values->total_weight(), wanted->fraction));
    }
    const FormData_pg_attribute &type = values->type();
    PG_RETURN_ARRAYTYPE_P(construct_md_array(
        elements, nulls, ARR_NDIM(fractions), ARR_DIMS(fractions), ARR_LBOUND(fractions),
        type.atttypid, type.attlen, type.attbyval, type.attalign));
}

// Among equally common values, the first in order.
Datum most_common(SortedValues &values) {
    bool more = values.next();
    Datum best = values.copy(values.value());
    int64 best_weight = 0;
    while (more) {
        Datum current = values.copy(values.value());
        int64 weight = 0;
        do
            weight += values.weight();
        while ((more = values.next()) && values.equal(current, values.value()));
        if (weight > best_weight) {
            best_weight = weight;
            std::swap(best, current);
        }
        values.release(current);
    }
    return best;
}

} // namespace

extern "C" {

PG_FUNCTION_INFO_V1(partials_weighted_add);
Datum partials_weighted_add(PG_FUNCTION_ARGS) {
    return SortedValues::add(fcinfo);
}

PG_FUNCTION_INFO_V1(partials_percentile_cont_final);
Datum partials_percentile_cont_final(PG_FUNCTION_ARGS) {
    return one_percentile(fcinfo, continuous_rank);
}

PG_FUNCTION_INFO_V1(partials_percentiles_cont_final);
Datum partials_percentiles_cont_final(PG_FUNCTION_ARGS) {
    return many_percentiles(fcinfo, continuous_rank);
}

PG_FUNCTION_INFO_V1(partials_percentile_disc_final);
Datum partials_percentile_disc_final(PG_FUNCTION_ARGS) {
    return one_percentile(fcinfo, exactly_at_discrete_rank);
}

PG_FUNCTION_INFO_V1(partials_percentiles_disc_final);
Datum partials_percentiles_disc_final(PG_FUNCTION_ARGS) {
    return many_percentiles(fcinfo, exactly_at_discrete_rank);
}

PG_FUNCTION_INFO_V1(partials_mode_final);
Datum partials_mode_final(PG_FUNCTION_ARGS) {
    SortedValues *values = SortedValues::finished(fcinfo);
    if (values == nullptr)
        PG_RETURN_NULL();
    return most_common(*values);
}
}

} // namespace partials
