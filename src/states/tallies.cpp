// The entry points of the six tallies.
#include "states/tally_percentiles.hpp"

namespace partials {
namespace {

template <auto Read>
struct Value {
    static constexpr int arguments = 1;
    [[gnu::always_inline]] static auto read(FunctionCallInfo fcinfo) {
        return Read(PG_GETARG_DATUM(1));
    }
};

NumericKey int2_key(Datum datum) {
    return NumericKey(DatumGetInt16(datum));
}
NumericKey int4_key(Datum datum) {
    return NumericKey(DatumGetInt32(datum));
}
NumericKey int8_key(Datum datum) {
    return NumericKey(DatumGetInt64(datum));
}
FloatKey float4_key(Datum datum) {
    return FloatKey(DatumGetFloat4(datum));
}
FloatKey float8_key(Datum datum) {
    return FloatKey(DatumGetFloat8(datum));
}
DateKey date_key(Datum datum) {
    return {DatumGetInt32(datum)};
}

struct CollatedText {
    static constexpr int arguments = 1;

    static TextKey read(FunctionCallInfo fcinfo) {
        if (fcinfo->flinfo->fn_extra == nullptr) [[unlikely]] {
            check_collation(PG_GET_COLLATION());
            fcinfo->flinfo->fn_extra = fcinfo->flinfo; // Any value marks it as checked.
        }
        return text_key(PG_GETARG_DATUM(1));
    }

    static void check_collation(Oid collation) {
        if (OidIsValid(collation) && !get_collation_isdeterministic(collation))
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("tally does not support the nondeterministic collation \"%s\"",
                           get_collation_name(collation)),
                    errdetail("A tally compares text by its bytes, so it would count apart the "
                              "values that this collation treats as equal."),
                    errhint("Normalize the text and name another collation, as in "
                            "tally(lower(x) COLLATE \"C\")."));
    }
};

} // namespace

// What partials_declare_tally declares.
#define PARTIALS_TALLY(name, Type)                                                                 \
    PARTIALS_STATE(name, Type)                                                                     \
    PARTIALS_FUNCTION(name##_entries, Type::list_entries)                                          \
    PARTIALS_RESULT(name##_count_distinct, Type, Type::count_distinct)                             \
    PARTIALS_RESULT(name##_most_common, Type, Type::most_common)                                   \
    PARTIALS_PERCENTILE(name##_percentile_discrete, Type, false, Percentiles<Type>::discrete)

// What partials_declare_interpolation declares.
#define PARTIALS_INTERPOLATION(name, Type)                                                         \
    PARTIALS_RESULT(name##_median, Type, Percentiles<Type>::median)                                \
    PARTIALS_PERCENTILE(name##_percentile, Type, false, Percentiles<Type>::continuous)             \
    PARTIALS_PERCENTILE(name##_percentiles, Type, true, Percentiles<Type>::several)

PARTIALS_TALLY(numeric_tally, TallyType<NumericKey>)
PARTIALS_INTERPOLATION(numeric_tally, TallyType<NumericKey>)
PARTIALS_BUILDER(numeric_tally_int2, TallyType<NumericKey>, Value<int2_key>)
PARTIALS_BUILDER(numeric_tally_int4, TallyType<NumericKey>, Value<int4_key>)
PARTIALS_BUILDER(numeric_tally_int8, TallyType<NumericKey>, Value<int8_key>)
PARTIALS_BUILDER(numeric_tally_numeric, TallyType<NumericKey>, Value<numeric_key>)

PARTIALS_TALLY(float_tally, TallyType<FloatKey>)
PARTIALS_INTERPOLATION(float_tally, TallyType<FloatKey>)
PARTIALS_BUILDER(float_tally_float4, TallyType<FloatKey>, Value<float4_key>)
PARTIALS_BUILDER(float_tally_float8, TallyType<FloatKey>, Value<float8_key>)

PARTIALS_TALLY(interval_tally, TallyType<IntervalKey>)
PARTIALS_INTERPOLATION(interval_tally, TallyType<IntervalKey>)
PARTIALS_BUILDER(interval_tally_interval, TallyType<IntervalKey>, Value<interval_key>)

PARTIALS_TALLY(text_tally, TallyType<TextKey>)
PARTIALS_BUILDER(text_tally_text, TallyType<TextKey>, CollatedText)

PARTIALS_TALLY(uuid_tally, TallyType<UuidKey>)
PARTIALS_BUILDER(uuid_tally_uuid, TallyType<UuidKey>, Value<uuid_key>)

PARTIALS_TALLY(date_tally, TallyType<DateKey>)
PARTIALS_BUILDER(date_tally_date, TallyType<DateKey>, Value<date_key>)

} // namespace partials
