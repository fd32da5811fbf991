// An input sends the x and the sort keys of its first row, each as a piece, and the merge sorts
// those. Two pieces may come from different rows that tie, but such rows have equal sort keys.
#include "planner/splits/first_splits.hpp"

#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"
#include "planner/splits/value_splits.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

bool has_array_types(const Aggref *call) {
    for (const TargetEntry *argument : each<TargetEntry>(call->args))
        if (!OidIsValid(get_array_type(base_type_of(argument->expr))))
            return false;
    return true;
}

Expr *count_of(Split &split, Expr *value) {
    return split.layout.add_piece({Statistic::count, value, split.call->aggfilter});
}

// The leading sort key is a minimum or maximum, which takes no sort. Null if its type has none.
Expr *as_extreme(Split &split, Expr *key, const SortGroupClause *order) {
    const Oid ascending = default_grouping(key) != nullptr ? default_grouping(key)->sortop : 0;
    const bool is_min = order->sortop == ascending;
    if (!get_typbyval(type_of(key)) || !(is_min || get_commutator(order->sortop) == ascending))
        return nullptr;
    const Oid aggregate = built_in(is_min ? "min" : "max", key);
    if (!OidIsValid(aggregate))
        return nullptr;
    Expr *extreme =
        split.layout.add_piece({is_min ? Statistic::min : Statistic::max, key,
                                split.call->aggfilter, call_aggregate(aggregate, {key})});
    if (!order->nulls_first)
        return extreme;
    return only_where(apply_operator("=", count_of(split, key), count_of(split, nullptr)), extreme);
}

// array_agg of another value, in the order of `model`.
Aggref *array_in_order(const Aggref *model, Expr *value) {
    Aggref *array = call_aggregate(F_ARRAY_AGG_ANYNONARRAY, {value});
    array->aggtype = get_array_type(type_of(value));
    array->aggcollid = array->inputcollid = exprCollation(as_node(value));
    array->aggorder = model->aggorder;
    for (TargetEntry *argument : each<TargetEntry>(model->args)) {
        if (argument->ressortgroupref == 0)
            continue;
        TargetEntry *key = flatCopyTargetEntry(argument);
        key->resno = static_cast<AttrNumber>(list_length(array->args) + 1);
        key->resjunk = true;
        array->args = lappend(array->args, key);
    }
    return array;
}

Expr *in_first_row(Split &split, const TargetEntry *argument) {
    const Aggref *call = split.call;
    Expr *value = without_domain(argument->expr);
    const auto *leading = nth<SortGroupClause>(call->aggorder, 0);
    // Between 0 and -0 the later sort keys decide.
    const bool ties_may_show = !argument->resjunk && list_length(call->aggorder) > 1 &&
                               (type_of(value) == FLOAT4OID || type_of(value) == FLOAT8OID);
    if (argument->ressortgroupref == leading->tleSortGroupRef && !ties_may_show)
        if (Expr *extreme = as_extreme(split, value, leading))
            return extreme;
    return first_element(split.layout.add_piece({.statistic = Statistic::first,
                                                 .filter = call->aggfilter,
                                                 .call = array_in_order(call, value)}));
}

bool takes_first_element(Node *node) {
    if (!IsA(node, SubscriptingRef))
        return false;
    const SubscriptingRef *element = castNode(SubscriptingRef, node);
    return element->refassgnexpr == nullptr && element->reflowerindexpr == NIL &&
           equal(element->refupperindexpr, list_make1(integer_constant(1)));
}

} // namespace

// The whole query is searched, because under a window the subscript comes after the aggregation.
bool is_read_for_first_row(const PlannerInfo *root, const Aggref *call) {
    if (call->aggfnoid != F_ARRAY_AGG_ANYNONARRAY || call->aggorder == NIL)
        return false;
    int uses = 0;
    int first_elements = 0;
    any_node(as_node(list_make2(root->processed_tlist, root->parse->havingQual)), [&](Node *node) {
        if (equal(node, call))
            ++uses;
        else if (takes_first_element(node) && equal(castNode(SubscriptingRef, node)->refexpr, call))
            ++first_elements;
        return false;
    });
    return uses > 0 && uses == first_elements;
}

Expr *over_first_rows(Split &split) {
    // Repeating a row does not change which is first.
    if (!split.shards_can_compare || !has_array_types(split.call))
        return over_distinct_values(split, false);
    Aggref *merge = with_arguments(split.call, NIL);
    for (TargetEntry *argument : each<TargetEntry>(merge->args))
        argument->expr = typed_like(argument->expr, in_first_row(split, argument));
    merge->aggfilter = apply_operator(">", count_of(split, nullptr), bigint_constant(0));
    return as_expr(merge);
}

} // namespace partials
