#include <array>

#include "exec/fused/groups/definition.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "parser/parse_agg.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
}

namespace partials::fused {

AggregateDefinition::AggregateDefinition(const Aggref *aggregate) : call(palloc_copy(*aggregate)) {
    HeapTuple row = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(call->aggfnoid));
    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for aggregate %u", call->aggfnoid);
    const auto *form = reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(row));
    transition = form->aggtransfn;
    finish = form->aggfinalfn;
    declared_bytes = form->aggtransspace;
    finish_takes_arguments = form->aggfinalextra;
    finish_spoils_state = form->aggfinalmodify == AGGMODIFY_READ_WRITE;
    bool is_null = false;
    const Datum written = SysCacheGetAttr(AGGFNOID, row, Anum_pg_aggregate_agginitval, &is_null);
    initial_value = is_null ? nullptr : TextDatumGetCString(written);
    std::array<Oid, FUNC_MAX_ARGS> types{};
    const int count = get_aggregate_argtypes(call, types.data());
    call->aggtranstype =
        resolve_aggregate_transtype(call->aggfnoid, form->aggtranstype, types.data(), count);
    ReleaseSysCache(row);
}

bool AggregateDefinition::shares_state_with(const AggregateDefinition &other) const {
    const bool start_alike = initial_value == nullptr || other.initial_value == nullptr
                                 ? initial_value == other.initial_value
                                 : strcmp(initial_value, other.initial_value) == 0;
    return start_alike && !finish_spoils_state && !other.finish_spoils_state &&
           transition == other.transition && call->aggtranstype == other.call->aggtranstype &&
           call->inputcollid == other.call->inputcollid &&
           call->aggvariadic == other.call->aggvariadic;
}

// As the server guesses it for a hashed aggregation.
double AggregateDefinition::state_bytes() const {
    const Oid type = call->aggtranstype;
    if (type != INTERNALOID && get_typbyval(type))
        return 0;
    if (declared_bytes > 0)
        return declared_bytes;
    return type == INTERNALOID ? ALLOCSET_DEFAULT_INITSIZE : get_typavgwidth(type, -1);
}

} // namespace partials::fused
