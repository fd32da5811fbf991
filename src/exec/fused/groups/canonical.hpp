// For some types, equal values have the same bytes once they are detoasted and have the same kind
// of header. That form is canonical.
#pragma once

#include "exec/fused/source/packed.hpp"

namespace partials::fused {

bool can_be_canonical(const Expr *key);

// The header of a value that will be packed does not matter.
inline bool needs_canonical_copy(const char *value) {
    if (VARATT_IS_1B(value))
        return VARATT_IS_1B_E(value);
    return !VARATT_IS_4B_U(value) ||
           (VARATT_CAN_MAKE_SHORT(value) && VARSIZE_4B(value) - VARHDRSZ >= sizeof(Packed));
}

// As a table stores it: not toasted, and with a short header if it can have one.
Datum canonical_copy(Datum datum);

} // namespace partials::fused
