#include "exec/fused/source/batch.hpp"

extern "C" {
#include "utils/datum.h"
#include "utils/expandeddatum.h"
}

namespace partials::fused {

Datum copy_with_margin(MemoryContext memory, Datum value, int length) {
    const bool is_expanded = length == -1 && VARATT_IS_EXTERNAL_EXPANDED(DatumGetPointer(value));
    const size_t size =
        is_expanded ? EOH_get_flat_size(DatumGetEOHP(value)) : datumGetSize(value, false, length);
    void *copy = MemoryContextAllocHuge(memory, size + Margin::size);
    if (is_expanded)
        EOH_flatten_into(DatumGetEOHP(value), copy, size);
    else
        memcpy(copy, DatumGetPointer(value), size);
    return PointerGetDatum(copy);
}

} // namespace partials::fused
