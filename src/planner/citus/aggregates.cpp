// Citus splits an aggregate whose transition type is an ordinary one, so builders and combine each
// have such a twin (states/twins.hpp), and every result is a function of combine:
//
//   as written     median(t)
//   for Citus      median_of(partials_combine(t))
//   to a worker    worker_binary_partial_agg('partials_combine(...)', t)
//   on the worker  combine(t)::bytea
//
// The last step only saves time. Citus's wrapper looks its functions up for each row, and would
// hide a summary from the fused scan's own loops and from summary indexes.
#include <algorithm>
#include <array>
#include <string_view>

#include "planner/citus/aggregates.hpp"

#include "pg/catalog/extension.hpp"
#include "pg/trees/expressions.hpp"
#include "plan/rights.hpp"
#include "plan/twins.hpp"

extern "C" {
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace partials::citus {
namespace {

// Those of our names that are in Citus's AggregateNames.
constexpr std::array<std::string_view, 4> split_names{"avg", "sum", "min", "max"};

bool is_named(const Aggref *call, std::string_view name) {
    return get_func_name(call->aggfnoid) == name;
}

Aggref *with_function(const Aggref *call, Oid aggregate) {
    Aggref *copy = palloc_copy(*call);
    copy->aggfnoid = aggregate;
    copy->aggtype = get_func_rettype(aggregate);
    return copy;
}

// combine(s), with the FILTER and ORDER BY of an aggregate over s alone.
Aggref *combine_like(const Aggref *call) {
    Aggref *merge = with_function(call, extension_function("combine", {argument_type(call)}));
    merge->aggcollid = InvalidOid;
    return merge;
}

// NAME_of(state [, fraction]) for the aggregate NAME.
Expr *result_of(const Aggref *call, Expr *state, Expr *fraction = nullptr) {
    const char *name = psprintf("%s_of", get_func_name(call->aggfnoid));
    const Oid type = type_of(state);
    Expr *result =
        fraction == nullptr
            ? call_function(extension_function(name, {type}), {state})
            : call_function(extension_function(name, {type, type_of(fraction)}), {state, fraction});
    castNode(FuncExpr, result)->funccollid = call->aggcollid;
    return result;
}

// Citus wants the user, and not the aggregate's owner, to have rights to its support functions.
bool may_run_twin(Oid twin) {
    HeapTuple row = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(twin));
    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for aggregate %u", twin);
    const auto *form = reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(row));
    const List *functions =
        list_make4_oid(twin, form->aggtransfn, form->aggcombinefn, form->aggfinalfn);
    ReleaseSysCache(row);
    return !OidIsValid(first_forbidden(functions));
}

Expr *through_twin(const Aggref *call) {
    const Oid twin = twin_of(call->aggfnoid);
    return OidIsValid(twin) && may_run_twin(twin) ? as_expr(with_function(call, twin)) : nullptr;
}

// Built-ins can add counts up, and no state need be merged or sent.
Expr *through_counts(const Aggref *call) {
    Expr *count = call_function(extension_function("count_of", {argument_type(call)}),
                                {argument_of(call, 0)});
    Aggref *total = call_aggregate(F_SUM_INT8, {count}, call->aggfilter);
    return zero_if_null(cast_to(INT8OID, as_expr(total)));
}

// The aggregate looks at its fraction only if it has rows, so the function must do the same.
Expr *through_percentile_function(const Aggref *call) {
    Node *fraction = as_node(argument_of(call, 1));
    if (contain_var_clause(fraction) || contain_volatile_functions(as_node(call)) ||
        checkExprHasSubLink(as_node(call)))
        return nullptr;
    const Oid combine = extension_function("combine", {argument_type(call)});
    Expr *state = through_twin(call_aggregate(combine, {argument_of(call, 0)}, call->aggfilter));
    if (state == nullptr)
        return nullptr;
    // Not count(*), which would belong to an outer query if the FILTER read only that one.
    Expr *rows = as_expr(deep_copy(
        call_aggregate(F_COUNT_ANY, {is_not_null(argument_of(call, 0))}, call->aggfilter)));
    return only_where(apply_operator(">", rows, bigint_constant(0)),
                      result_of(call, state, as_expr(fraction)));
}

// Null where every row has to reach the coordinator.
Expr *through_states(const Aggref *call) {
    const std::string_view name = get_func_name(call->aggfnoid);
    if (call->aggorder != NIL || call->aggdistinct != NIL || call->agglevelsup != 0 ||
        name == "combine_once" || name.starts_with("partials_"))
        return nullptr;
    if (has_twin(name))
        return through_twin(call);
    if (name == "total_count")
        return through_counts(call);
    if (list_length(call->args) == 2)
        return through_percentile_function(call);
    Expr *state = through_twin(combine_like(call));
    return state != nullptr ? result_of(call, state) : nullptr;
}

// The twin that a worker_binary_partial_agg(twin, arguments) names, or InvalidOid.
Oid wrapped_twin(const Aggref *call) {
    if (call->aggfnoid < FirstNormalObjectId || call->aggtype != BYTEAOID ||
        !is_named(call, "worker_binary_partial_agg") ||
        get_func_namespace(call->aggfnoid) != PG_CATALOG_NAMESPACE)
        return InvalidOid;
    Expr *named = argument_of(call, 0);
    while (IsA(named, RelabelType))
        named = castNode(RelabelType, named)->arg;
    if (!IsA(named, Const) || castNode(Const, named)->constisnull)
        return InvalidOid;
    const Oid aggregate = DatumGetObjectId(castNode(Const, named)->constvalue);
    return OidIsValid(original_of(aggregate)) ? aggregate : InvalidOid;
}

// Null if the call is not as Citus writes it, which is then for Citus to judge.
Expr *unwrapped(const Aggref *wrapper, Oid original) {
    if (wrapper->aggorder != NIL || wrapper->aggdistinct != NIL || wrapper->agglevelsup != 0)
        return nullptr;
    Expr *input = argument_of(wrapper, 1);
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
    call->aggfilter = wrapper->aggfilter;
    call->inputcollid = wrapper->inputcollid;
    return cast_to(BYTEAOID, as_expr(call));
}

bool is_usable(const Expr *form) {
    return form != nullptr && !OidIsValid(first_forbidden(add_functions_in(NIL, as_node(form))));
}

} // namespace

bool needs_help(Node *node) {
    if (!IsA(node, Aggref))
        return false;
    const auto *call = castNode(Aggref, node);
    if (call->aggfnoid < FirstNormalObjectId || !OidIsValid(extension_oid()) ||
        getExtensionOfObject(ProcedureRelationId, call->aggfnoid) != extension_oid())
        return false;
    return call->aggtype != NUMERICOID || call->aggorder != NIL || !is_named(call, "sum");
}

bool splits_wrongly(Node *node) {
    return needs_help(node) &&
           std::ranges::count(split_names, get_func_name(castNode(Aggref, node)->aggfnoid)) != 0;
}

bool is_twin(Node *node) {
    return IsA(node, Aggref) && OidIsValid(original_of(castNode(Aggref, node)->aggfnoid));
}

bool calls_twin(Node *node) {
    return is_twin(node) || (IsA(node, Aggref) && OidIsValid(wrapped_twin(castNode(Aggref, node))));
}

Oid argument_type(const Aggref *call) {
    return call->args == NIL ? InvalidOid : type_of(argument_of(call, 0));
}

Node *gathered_form(Node *node) {
    if (!splits_wrongly(node))
        return node;
    const auto *call = castNode(Aggref, node);
    require_execute(list_make1_oid(call->aggfnoid));
    return as_node(result_of(call, as_expr(combine_like(call))));
}

Node *split_form(Node *node) {
    if (!needs_help(node))
        return node;
    const auto *call = castNode(Aggref, node);
    const Expr *form = through_states(call);
    if (!is_usable(form))
        return gathered_form(node);
    require_execute(list_make1_oid(call->aggfnoid));
    return as_node(form);
}

Node *internal_form(Node *node) {
    if (!calls_twin(node))
        return node;
    const auto *call = castNode(Aggref, node);
    const Expr *form = is_twin(node) ? as_expr(with_function(call, original_of(call->aggfnoid)))
                                     : unwrapped(call, original_of(wrapped_twin(call)));
    return is_usable(form) ? as_node(form) : node;
}

} // namespace partials::citus
