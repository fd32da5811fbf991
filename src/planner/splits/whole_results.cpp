#include "planner/splits/whole_results.hpp"

#include "pg/trees/expressions.hpp"
#include "planner/colocation/apart.hpp"
#include "planner/shard_sql/ordering.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

// The merge takes the one result by max(). Intervals are interpolated differently by version.
bool is_plain_percentile(const Aggref *call) {
    return call->aggkind == AGGKIND_ORDERED_SET && call->aggfnoid < FirstGenbkiObjectId &&
           call->aggtype != INTERVALOID && !type_is_collatable(call->aggtype) &&
           OidIsValid(built_in("max", as_expr(call)));
}

} // namespace

bool shards_can_finish(const QueryLevel *level, const List *keys, const Aggref *call) {
    const bool counts = call->aggfnoid == F_COUNT_ANY && call->aggdistinct != NIL;
    if (counts ? !lie_apart(level, lappend(list_copy(keys), argument_of(call, 0)))
               : list_length(level->inputs) < 2 || !is_plain_percentile(call) ||
                     !lie_apart(level, keys))
        return false;
    for (const Input *shard : each<Input>(level->inputs)) {
        if (!shard->is_foreign())
            return false;
        RemoteScope scope{level->root, shard->rel->relids, GetForeignServer(shard->rel->serverid)};
        if (!groups_alike(scope, argument_of(call, 0)) ||
            remote_expression(scope, translate_for_scan(shard, as_expr(call))) == nullptr)
            return false;
    }
    return true;
}

} // namespace partials
