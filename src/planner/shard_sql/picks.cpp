// Aggregates that pick one row's value.
#include "pg/trees/expressions.hpp"
#include "planner/shard_sql/expressions/writer.hpp"
#include "planner/shard_sql/ordering.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials {

std::optional<Sql> RemoteWriter::pick(const Aggref *call) {
    if (call->aggfnoid == F_ARRAY_AGG_ANYNONARRAY && call->aggorder != NIL &&
        call->aggdistinct == NIL)
        return ordered_array(call);
    if (is_built_in(call->aggfnoid) && strcmp(get_func_name(call->aggfnoid), "any_value") == 0)
        return sql("min(%s)", comparable(argument_of(call, 0)));
    return std::nullopt;
}

Sql RemoteWriter::ordered_array(const Aggref *call) {
    SqlList order;
    for (SortGroupClause *clause : each<SortGroupClause>(call->aggorder)) {
        Expr *key = as_expr(get_sortgroupclause_expr(clause, call->args));
        const char *direction = direction_of(clause, key);
        if (direction == nullptr || !sorts_alike(scope_, key))
            return refuse("a shard may sort values of type %s in another order",
                          format_type_be(type_of(key)));
        order.append(sql("%s%s", group_key(key), direction));
    }
    return sql("array_agg(%s ORDER BY %s)", write(argument_of(call, 0)), order.joined(", "));
}

// Shards before 16 have no any_value, but the least value is one. Of a type that has no min, it is
// the value with the least text, which is all that the coordinator gets to see of any value.
Sql RemoteWriter::comparable(Expr *value) {
    const Oid type = base_type_of(value);
    const TypeForm form = form_of(value);
    const bool has_min = form == TypeForm::built_in && (get_typbyval(type) || type == NUMERICOID) &&
                         OidIsValid(built_in("min", without_domain(value)));
    if (has_min || type_is_collatable(type) || form == TypeForm::label || form == TypeForm::unknown)
        return group_key(value);
    return reusing(write(value), as_sent);
}

} // namespace partials
