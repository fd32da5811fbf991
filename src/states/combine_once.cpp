// The parts of combine_once that are the same for every state type. Between workers its state
// travels as each part's name and stored state behind their lengths.
#include "states/support.hpp"

extern "C" {
#include "lib/stringinfo.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

constexpr int part_argument = 2;

Datum part_datum(FunctionCallInfo fcinfo) {
    if (PG_ARGISNULL(part_argument))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("part given to combine_once is NULL"),
                errdetail("Without a part, a copy cannot be told from new data."),
                errhint("Give every row the name or number of its shard or batch."));
    return PG_GETARG_DATUM(part_argument);
}

Datum combine_parts(FunctionCallInfo fcinfo) {
    if (PG_ARGISNULL(1))
        return same_state(fcinfo);
    return guarded([&] {
        ContextWorkspace workspace;
        DistinctParts &parts = own_parts(fcinfo);
        for (const auto &[part, state] : pointer_argument<DistinctParts>(fcinfo, 1)) {
            workspace.check_interrupts();
            parts.add(part, as_bytes(state));
        }
        return PointerGetDatum(&parts);
    });
}

void send_counted(StringInfo message, std::string_view bytes) {
    pq_sendint32(message, bytes.size());
    pq_sendbytes(message, bytes.data(), static_cast<int>(bytes.size()));
}

std::string_view receive_counted(StringInfo message) {
    const unsigned size = pq_getmsgint(message, sizeof(int32));
    return {pq_getmsgbytes(message, static_cast<int>(size)), size};
}

Datum serialize_parts(FunctionCallInfo fcinfo) {
    StringInfoData message;
    pq_begintypsend(&message);
    for (const auto &[part, state] : pointer_argument<DistinctParts>(fcinfo, 0)) {
        CHECK_FOR_INTERRUPTS();
        send_counted(&message, part);
        send_counted(&message, state);
    }
    return PointerGetDatum(pq_endtypsend(&message));
}

} // namespace

std::string_view text_part(FunctionCallInfo fcinfo) {
    const Datum part = part_datum(fcinfo);
    // The answer cannot change within one aggregate, so its first row asks.
    if (PG_ARGISNULL(0) && OidIsValid(PG_GET_COLLATION()) &&
        !get_collation_isdeterministic(PG_GET_COLLATION()))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("nondeterministic collations are not supported by combine_once"),
                errdetail("Parts are compared byte by byte, so two spellings would count twice."),
                errhint("Give each part one spelling, and add COLLATE \"C\"."));
    return as_text(varlena_bytes(part));
}

std::string_view bigint_part(FunctionCallInfo fcinfo) {
    auto *digits = static_cast<char *>(palloc(MAXINT8LEN + 1));
    return {digits, static_cast<size_t>(pg_lltoa(DatumGetInt64(part_datum(fcinfo)), digits))};
}

DistinctParts &own_parts(FunctionCallInfo fcinfo) {
    return PG_ARGISNULL(0) ? create_resident<DistinctParts>(aggregate_context(fcinfo))
                           : pointer_argument<DistinctParts>(fcinfo, 0);
}

Datum deserialize_parts(FunctionCallInfo fcinfo, Bytes (*validated)(Bytes)) {
    const std::string_view bytes = as_text(varlena_bytes(PG_GETARG_DATUM(0)));
    StringInfoData message{const_cast<char *>(bytes.data()), static_cast<int>(bytes.size()), 0, 0};
    auto *parts = guarded([] { return &create_resident<DistinctParts>(CurrentMemoryContext); });
    while (message.cursor < message.len) {
        CHECK_FOR_INTERRUPTS();
        const std::string_view part = receive_counted(&message);
        const Bytes state = as_bytes(receive_counted(&message));
        guarded([&] { parts->add(part, validated(state)); });
    }
    return PointerGetDatum(parts);
}

PARTIALS_FUNCTION(once_combine, combine_parts)
PARTIALS_FUNCTION(once_serialize, serialize_parts)

} // namespace partials
