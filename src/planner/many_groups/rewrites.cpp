#include <string_view>

#include "planner/many_groups/rewrites.hpp"

#include "pg/catalog/extension.hpp"
#include "pg/compatibility.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"
#include "planner/paths.hpp"

extern "C" {
#include "access/transam.h"
#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

template <typename Replace>
Merge with_aggregates_replaced(const Merge &merge, Replace replace) {
    const auto rewrite = [&](List *expressions) {
        return castNode(List, replace_nodes(as_node(expressions), [&](Node *node) {
                            return IsA(node, Aggref) ? as_node(replace(castNode(Aggref, node)))
                                                     : nullptr;
                        }));
    };
    Merge result = merge;
    result.target = copy_pathtarget(merge.target);
    result.target->exprs = rewrite(merge.target->exprs);
    result.having = rewrite(merge.having);
    return result;
}

// Null unless the call has just one argument, a column.
Expr *only_column(const Aggref *call) {
    const bool has_one = list_length(call->args) == 1 && call->aggorder == NIL;
    return has_one && IsA(argument_of(call, 0), Var) ? argument_of(call, 0) : nullptr;
}

// Each aggregate over summaries has a function that gives its result for one of them.
Expr *of_one_row(const Aggref *call) {
    Expr *column = only_column(call);
    if (column == nullptr || call->aggfilter != nullptr)
        return nullptr;
    const std::string_view name = get_func_name(call->aggfnoid);
    if (call->aggtype == type_of(column))
        return name == "sum" || name == "partials_sum" || name == "min" || name == "max" ? column
                                                                                         : nullptr;
    if (call->aggfnoid < FirstGenbkiObjectId)
        return nullptr;
    const Oid function =
        find_function(extension_schema(), psprintf("%s_of", name.data()), {type_of(column)});
    return OidIsValid(function) && may_execute(function, GetUserId())
               ? call_function(function, {column})
               : nullptr;
}

bool can_be_evaluated_early(const void *expression) {
    Node *node = as_node(expression);
    return !contain_agg_clause(node) && !contain_volatile_functions(node) &&
           !contain_subplans(node);
}

// The order in which a sum of integers takes its values changes nothing.
bool needs_only_unique_values(const Aggref *call) {
    const Expr *column = only_column(call);
    if (column == nullptr || call->aggdistinct == NIL || call->aggfnoid >= FirstGenbkiObjectId)
        return false;
    const std::string_view name = get_func_name(call->aggfnoid);
    return name == "count" ||
           ((name == "sum" || name == "avg") && is_integer_type(type_of(column)));
}

} // namespace

Merge over_whole_groups(PlannerInfo *root, const Merge &merge) {
    Merge whole = with_aggregates_replaced(merge, of_one_row);
    set_pathtarget_cost_width(root, whole.target);
    return whole;
}

fused::Criteria criteria_for(const Merge &whole, const Shortlist &shortlist) {
    // The best groups are known only among those that pass all of HAVING.
    if (!can_be_evaluated_early(whole.having))
        return {};
    fused::Criteria criteria{.having = whole.having};
    if (shortlist.limit == nullptr)
        return criteria;
    for (SortGroupClause *clause : each<SortGroupClause>(shortlist.order)) {
        Expr *key = labelled(whole.target, clause->tleSortGroupRef);
        if (key == nullptr || !can_be_evaluated_early(key))
            break;
        criteria.sort_keys = lappend(criteria.sort_keys, key);
        criteria.order = lappend(criteria.order, clause);
        criteria.limit = shortlist.limit;
    }
    return criteria;
}

Merge over_unique_values(const Merge &merge) {
    const char *refusal = nullptr;
    Merge result = with_aggregates_replaced(merge, [&](const Aggref *call) {
        Aggref *copy = deep_copy(call);
        if (needs_only_unique_values(call))
            copy->aggdistinct = NIL;
        else if (call->aggdistinct != NIL || call->aggorder != NIL)
            refusal = "an aggregate needs its values in order";
        return copy;
    });
    result.refusal = refusal;
    return result;
}

} // namespace partials
