// Citus splits an aggregate whose transition type is an ordinary one, so builders and combine each
// have such a twin (states/twins.hpp), and every result is a function of combine:
//
//   as written     median(t)
//   for Citus      median_of(partials_combine(t))
//
// Neither combine_once nor a call with DISTINCT has such a form. A repeat may lie on any shard, and
// can no longer be found once the shards have merged their rows.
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
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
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

std::string_view name_of(const Aggref *call) {
    return get_func_name(call->aggfnoid);
}

// No order of the rows changes an exact state.
Aggref *without_order(const Aggref *call) {
    Aggref *copy = deep_copy(call);
    copy->aggorder = NIL;
    copy->args = list_truncate(copy->args, list_length(call->aggargtypes));
    for (TargetEntry *argument : each<TargetEntry>(copy->args))
        argument->ressortgroupref = 0;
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

// A built-in aggregate over the same rows as `call`.
Expr *beside(const Aggref *call, Oid aggregate, Arguments arguments) {
    Aggref *other = deep_copy(call_aggregate(aggregate, arguments, call->aggfilter));
    if (other->aggtype == ANYARRAYOID)
        other->aggtype = argument_type(other);
    return as_expr(other);
}

// The fraction that all the rows of a percentile have, or an error.
Expr *sole_fraction(const Aggref *call) {
    Expr *fraction = argument_of(call, 1);
    const Oid type = type_of(fraction);
    const bool is_array = type != FLOAT8OID;
    return call_function(extension_function("partials_sole_fraction", {type, type, BOOLOID}),
                         {beside(call, is_array ? F_MIN_ANYARRAY : F_MIN_FLOAT8, {fraction}),
                          beside(call, is_array ? F_MAX_ANYARRAY : F_MAX_FLOAT8, {fraction}),
                          beside(call, F_BOOL_AND, {is_not_null(fraction)})});
}

Expr *through_percentile_function(const Aggref *call) {
    Expr *fraction = argument_of(call, 1);
    // These are computed more than once for each row.
    if (contain_volatile_functions(as_node(list_make2(fraction, call->aggfilter))))
        return nullptr;
    const Oid combine = extension_function("combine", {argument_type(call)});
    Expr *state = through_twin(call_aggregate(combine, {argument_of(call, 0)}, call->aggfilter));
    if (state == nullptr)
        return nullptr;
    if (contain_var_clause(as_node(fraction)) || checkExprHasSubLink(as_node(fraction)))
        return result_of(call, state, sole_fraction(call));
    // The aggregate looks at its fraction only if it has rows, so the function must do the same.
    return only_where(apply_operator(">", beside(call, F_COUNT_, {}), bigint_constant(0)),
                      result_of(call, state, fraction));
}

// Null where every row has to reach the coordinator.
Expr *through_states(const Aggref *written) {
    const std::string_view name = name_of(written);
    if (written->aggdistinct != NIL || name == "combine_once" || name.starts_with("partials_"))
        return nullptr;
    const Aggref *call = without_order(written);
    if (has_twin(name))
        return through_twin(call);
    if (name == "total_count")
        return through_counts(call);
    if (list_length(call->args) == 2)
        return through_percentile_function(call);
    Expr *state = through_twin(combine_like(call));
    return state != nullptr ? result_of(call, state) : nullptr;
}

} // namespace

bool needs_help(Node *node) {
    if (!IsA(node, Aggref))
        return false;
    const auto *call = castNode(Aggref, node);
    if (call->aggfnoid < FirstNormalObjectId || !OidIsValid(extension_oid()) ||
        getExtensionOfObject(ProcedureRelationId, call->aggfnoid) != extension_oid())
        return false;
    return call->aggtype != NUMERICOID || call->aggorder != NIL || name_of(call) != "sum";
}

bool splits_wrongly(Node *node) {
    return needs_help(node) &&
           std::ranges::count(split_names, name_of(castNode(Aggref, node))) != 0;
}

bool is_twin(Node *node) {
    return IsA(node, Aggref) && OidIsValid(original_of(castNode(Aggref, node)->aggfnoid));
}

bool is_usable(const Expr *form) {
    return form != nullptr && !OidIsValid(first_forbidden(add_functions_in(NIL, as_node(form))));
}

Aggref *with_function(const Aggref *call, Oid aggregate) {
    Aggref *copy = palloc_copy(*call);
    copy->aggfnoid = aggregate;
    copy->aggtype = get_func_rettype(aggregate);
    return copy;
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
        return node;
    require_execute(list_make1_oid(call->aggfnoid));
    return as_node(form);
}

} // namespace partials::citus
