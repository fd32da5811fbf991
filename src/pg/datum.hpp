// Core values as datums, and back. What makes a datum may throw, and never reports.
#pragma once

#include "core/formats/bytes.hpp"
#include "core/numbers/decimal.hpp"
#include "pg/boundary.hpp"
#include "pg/varlena.hpp"

namespace partials {

// True if the varlena is compressed or out of line.
inline bool is_toasted(Datum datum) {
    return VARATT_IS_EXTERNAL(DatumGetPointer(datum)) ||
           VARATT_IS_COMPRESSED(DatumGetPointer(datum));
}

// The content of a varlena. It calls the server only for a toasted one.
[[gnu::always_inline]] inline Bytes varlena_bytes(Datum datum) {
    auto *value = reinterpret_cast<varlena *>(DatumGetPointer(datum));
    if (is_toasted(datum)) [[unlikely]]
        value = pg_detoast_datum_packed(value);
    return {reinterpret_cast<const uint8_t *>(VARDATA_ANY(value)), VARSIZE_ANY_EXHDR(value)};
}

[[gnu::always_inline]] inline NumericView numeric_view(Datum datum) {
    const Bytes payload = varlena_bytes(datum);
    return NumericView::parse(payload.data(), payload.size());
}

// Throws if no value can have so many bytes.
void check_varlena_size(size_t size);

// The rest allocate in the current memory context.
Datum varlena_datum(Bytes content);
Datum numeric_datum(const Extended<Decimal> &value);

// Takes over the buffer of a writer whose margin is VARHDRSZ.
Datum written_datum(const ByteWriter &out);

// A state of type `kind`, whose body `write(ByteWriter &)` supplies.
template <typename Write>
Datum state_datum(StateKind kind, Write write) {
    ContextWorkspace workspace;
    ByteWriter out(kind, workspace, VARHDRSZ);
    write(out);
    return written_datum(out);
}

template <typename AnySummary>
Datum summary_datum(const AnySummary &summary) {
    return state_datum(AnySummary::kind, [&](ByteWriter &out) { summary.write(out); });
}

} // namespace partials
