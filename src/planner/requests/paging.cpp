#include <algorithm>

#include "planner/requests/paging.hpp"

#include "pg/trees/expressions.hpp"
#include "planner/costs/estimate.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
}

namespace partials {
namespace {

// A stream asks the shards one after another, which pays only if most groups go unread.
constexpr double largest_streamed_share = 0.3;

// A cursor is usually read to its end, and with fewer groups than this it is in any case.
constexpr double fewest_groups_to_stream_a_cursor = 1000;

// True if a step between the grouping and the LIMIT needs all the groups.
bool has_later_step(const Query *query) {
    return query->hasWindowFuncs || (query->distinctClause != NIL && is_aggregating(query));
}

bool starts_alike(const List *pathkeys, const List *others) {
    return pathkeys != NIL && others != NIL && linitial(pathkeys) == linitial(others);
}

// The server's own plan can stream only then, by an index or by having the shards sort.
bool has_rows_in_order(const RelOptInfo *rel, const List *pathkeys) {
    for (const Path *path : each<Path>(rel->pathlist))
        if (starts_alike(path->pathkeys, pathkeys))
            return true;
    return false;
}

// A number of rows, a share of them, or 0 for all: the nearest LIMIT, EXISTS or cursor decides.
double rows_wanted(const PlannerInfo *root) {
    if (root->tuple_fraction > 0 || root->parent_root == nullptr)
        return root->tuple_fraction;
    return is_aggregating(root->parent_root->parse) ? 0 : rows_wanted(root->parent_root);
}

// False if the outer query sorts by something else first, and so will read every group.
bool outer_query_may_stop(const PlannerInfo *root, SortGroupClause *leading) {
    const Query *outer = root->parent_root->parse;
    if (outer->sortClause == NIL)
        return true;
    Node *key = strip_implicit_coercions(
        get_sortgroupclause_expr(nth<SortGroupClause>(outer->sortClause, 0), outer->targetList));
    return IsA(key, Var) && castNode(Var, key)->varattno ==
                                get_sortgroupclause_tle(leading, root->processed_tlist)->resno;
}

} // namespace

// LEAST(count + coalesce(offset, 0), the largest bigint). A NULL count means no limit.
Expr *limit_on_groups(PlannerInfo *root, Ties ties) {
    const Query *query = root->parse;
    Node *bounds = as_node(list_make2(query->limitCount, query->limitOffset));
    if (query->limitCount == nullptr ||
        (query->limitOption == LIMIT_OPTION_WITH_TIES && ties != Ties::pass) ||
        query->hasTargetSRFs || has_later_step(query) || contain_volatile_functions(bounds) ||
        contain_subplans(bounds))
        return nullptr;
    Expr *total = cast_to(NUMERICOID, as_expr(query->limitCount));
    if (query->limitOffset != nullptr)
        total = apply_operator("+", total,
                               cast_to(NUMERICOID, zero_if_null(as_expr(query->limitOffset))));
    MinMaxExpr *least = makeNode(MinMaxExpr);
    least->minmaxtype = NUMERICOID;
    least->op = IS_LEAST;
    least->args = list_make2(total, cast_to(NUMERICOID, bigint_constant(PG_INT64_MAX)));
    least->location = -1;
    return as_expr(eval_const_expressions(root, as_node(cast_to(INT8OID, as_expr(least)))));
}

const Paging *paging_of(const Grouping &grouping) {
    PlannerInfo *root = grouping.level->root;
    const Query *query = root->parse;
    const double wanted = rows_wanted(root);
    List *order = grouping.needed_clauses;
    if (wanted <= 0 || has_later_step(query) || query->groupingSets != NIL ||
        !grouping_is_sortable(order))
        return nullptr;
    List *keys = get_sortgrouplist_exprs(order, root->processed_tlist);
    if (contain_volatile_functions(as_node(keys)))
        return nullptr;
    List *pathkeys = make_pathkeys_for_sortclauses(root, order, root->processed_tlist);
    List *sorting = root->sort_pathkeys;
    if (pathkeys == NIL || (sorting != NIL && !starts_alike(sorting, pathkeys)))
        return nullptr;

    const double all = estimate_groups(root, keys, grouping.level->rel->rows);
    const double kept = clauselist_selectivity(root, grouping.having, 0, JOIN_INNER, nullptr);
    const double groups = std::min(all, wanted >= 1 ? wanted / std::max(kept, 1e-6) : wanted * all);
    const bool streams = groups <= all * largest_streamed_share &&
                         (wanted >= 1 || all >= fewest_groups_to_stream_a_cursor) &&
                         has_rows_in_order(grouping.level->rel, pathkeys);
    // A further sort would read the incomplete groups past the limit, whose results may be errors.
    const bool takes_first_groups =
        grouping.keeps_first_rows ||
        (grouping.having == NIL && pathkeys_contained_in(sorting, pathkeys));
    Expr *limit = takes_first_groups && root->tuple_fraction > 0 ? limit_on_groups(root) : nullptr;
    if (!streams && limit == nullptr)
        return nullptr;
    // DISTINCT ON has no stream to offer an outer query, which must then be left the server's.
    const bool is_optional =
        root->tuple_fraction <= 0 &&
        !(grouping.keeps_first_rows && outer_query_may_stop(root, nth<SortGroupClause>(order, 0)));
    return palloc_copy(Paging{order, pathkeys, limit, groups, groups / all, streams, is_optional});
}

} // namespace partials
