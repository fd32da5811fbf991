#include "exec/fused/groups/canonical.hpp"

#include "pg/trees/expressions.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
}

namespace partials::fused {

bool can_be_canonical(const Expr *key) {
    switch (const Oid type = base_type_of(key)) {
    case BOOLOID:
    case BYTEAOID:
    case DATEOID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case MONEYOID:
    case OIDOID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
    case UUIDOID:
        return true;
    case TEXTOID:
    case VARCHAROID: {
        const Oid collation = exprCollation(as_node(key));
        return OidIsValid(collation) && get_collation_isdeterministic(collation);
    }
    default:
        return type_is_enum(type);
    }
}

Datum canonical_copy(Datum datum) {
    varlena *value = pg_detoast_datum_packed(reinterpret_cast<varlena *>(DatumGetPointer(datum)));
    if (!VARATT_CAN_MAKE_SHORT(value))
        return PointerGetDatum(value);
    const size_t size = VARATT_CONVERTED_SHORT_SIZE(value);
    auto *copy = static_cast<char *>(palloc(size));
    SET_VARSIZE_SHORT(copy, size);
    memcpy(copy + VARHDRSZ_SHORT, VARDATA(value), size - VARHDRSZ_SHORT);
    return PointerGetDatum(copy);
}

} // namespace partials::fused
