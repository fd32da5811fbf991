#include "check/types.hpp"

#include "pg/trees/expressions.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "utils/lsyscache.h"
}

namespace partials::check {
namespace {

bool is_text(const BaseType &type) {
    return type.built_in == TEXTOID || type.built_in == VARCHAROID;
}

struct Digits {
    int before_point;
    int after_point;
};

// The scale is the low 11 bits, with a sign.
Digits digits_of(int32 modifier) {
    const int scale = (((modifier - VARHDRSZ) & 0x7ff) ^ 0x400) - 0x400;
    return {((modifier - VARHDRSZ) >> 16) - scale, scale};
}

// True if the modifier `declared` leaves all values under `actual` as they are.
bool holds_all(Oid type, int32 actual, int32 declared) {
    if (declared < 0 || declared == actual)
        return true;
    switch (type) {
    case TIMEOID:
    case TIMETZOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return declared >= (actual < 0 ? MAX_TIMESTAMP_PRECISION : actual);
    case VARCHAROID:
    case BPCHAROID:
    case VARBITOID:
        return actual >= 0 && declared >= actual;
    case NUMERICOID:
        return actual >= 0 && digits_of(declared).before_point >= digits_of(actual).before_point &&
               digits_of(declared).after_point >= digits_of(actual).after_point;
    default:
        return false;
    }
}

} // namespace

Conversion conversion_between(const BaseType &actual, const BaseType &declared) {
    if (actual.is_array != declared.is_array)
        return Conversion::other;
    // Enums travel as their labels.
    if (declared.is_enum)
        return actual.is_enum || is_text(actual) ? Conversion::harmless : Conversion::other;
    const bool is_same = !actual.is_enum && actual.built_in == declared.built_in &&
                         strcmp(actual.name, declared.name) == 0;
    if (is_same && actual.modifier == declared.modifier)
        return Conversion::none;
    if (is_same || (is_text(actual) && is_text(declared)))
        return holds_all(declared.built_in, actual.modifier, declared.modifier)
                   ? Conversion::harmless
                   : Conversion::narrowing;
    if (is_integer_type(actual.built_in) && is_integer_type(declared.built_in))
        return get_typlen(declared.built_in) > get_typlen(actual.built_in) ? Conversion::widening
                                                                           : Conversion::narrowing;
    return Conversion::other;
}

} // namespace partials::check
