//                    Citus writes                                        which is run as
//   on a worker      worker_binary_partial_agg(twin, x)                  summarize(x)::bytea
//   on coordinator   coord_binary_combine_agg(twin, sent, NULL::state)   combine(sent::state)
//
// This only saves time. Citus's aggregates look their functions up for each row, and would hide a
// summary from the fused scan's own loops and from summary indexes.
#include <string_view>

#include "planner/citus/halves.hpp"

#include "pg/catalog/extension.hpp"
#include "pg/trees/expressions.hpp"
#include "plan/twins.hpp"
#include "planner/citus/aggregates.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
}

namespace partials::citus {
namespace {

// InvalidOid too if the call is not as Citus writes it, which is then for Citus to judge.
Oid twin_given_to(Node *node, std::string_view half) {
    if (!IsA(node, Aggref))
        return InvalidOid;
    const auto *call = castNode(Aggref, node);
    if (call->aggfnoid < FirstNormalObjectId || get_func_name(call->aggfnoid) != half ||
        get_func_namespace(call->aggfnoid) != PG_CATALOG_NAMESPACE || call->aggorder != NIL ||
        call->aggdistinct != NIL || call->agglevelsup != 0)
        return InvalidOid;
    Expr *named = argument_of(call, 0);
    while (IsA(named, RelabelType))
        named = castNode(RelabelType, named)->arg;
    if (!IsA(named, Const) || castNode(Const, named)->constisnull)
        return InvalidOid;
    const Oid aggregate = DatumGetObjectId(castNode(Const, named)->constvalue);
    return OidIsValid(original_of(aggregate)) ? aggregate : InvalidOid;
}

Expr *computed_directly(const Aggref *half, Oid original) {
    Expr *input = argument_of(half, 1);
    const List *row = IsA(input, RowExpr) ? castNode(RowExpr, input)->args : NIL;
    Aggref *call = list_length(row) == 2
                       ? call_aggregate(original, {nth<Expr>(row, 0), nth<Expr>(row, 1)})
                       : call_aggregate(original, {input});
    Oid *types = nullptr;
    int count = 0;
    get_func_signature(original, &types, &count);
    if (count != list_length(call->args))
        return nullptr;
    for (int index = 0; index < count; ++index)
        if (types[index] != list_nth_oid(call->aggargtypes, index))
            return nullptr;
    call->aggfilter = half->aggfilter;
    call->inputcollid = half->inputcollid;
    return cast_to(BYTEAOID, as_expr(call));
}

Expr *merged_directly(const Aggref *half, Oid state) {
    if (half->aggtype != state)
        return nullptr;
    return as_expr(call_aggregate(extension_function("combine", {state}),
                                  {cast_to(state, argument_of(half, 1))}, half->aggfilter));
}

Expr *without_twin(Node *node) {
    if (is_twin(node)) {
        const auto *call = castNode(Aggref, node);
        return as_expr(with_function(call, original_of(call->aggfnoid)));
    }
    if (const Oid twin = twin_computed_by(node))
        return computed_directly(castNode(Aggref, node), original_of(twin));
    if (const Oid twin = twin_merged_by(node))
        return merged_directly(castNode(Aggref, node), get_func_rettype(twin));
    return nullptr;
}

} // namespace

Oid twin_computed_by(Node *node) {
    return twin_given_to(node, "worker_binary_partial_agg");
}

Oid twin_merged_by(Node *node) {
    return twin_given_to(node, "coord_binary_combine_agg");
}

bool calls_twin(Node *node) {
    return is_twin(node) || OidIsValid(twin_computed_by(node));
}

Node *internal_form(Node *node) {
    const Expr *form = without_twin(node);
    return is_usable(form) ? as_node(form) : node;
}

} // namespace partials::citus
