#include "planner/requests/shortlist.hpp"

#include "planner/colocation/apart.hpp"
#include "planner/conditions.hpp"
#include "planner/requests/paging.hpp"

extern "C" {
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
}

namespace partials {

const Shortlist *shortlist_of(const Grouping &grouping, Ties ties) {
    PlannerInfo *root = grouping.level->root;
    const Query *query = root->parse;
    Expr *limit = query->sortClause != NIL ? limit_on_groups(root, ties) : nullptr;
    if (grouping.clauses == NIL || query->groupingSets != NIL ||
        (limit == nullptr && grouping.having == NIL) ||
        !lie_apart(grouping.level,
                   get_sortgrouplist_exprs(grouping.clauses, root->processed_tlist)))
        return nullptr;
    // A limit that is not known yet is a share of the rows.
    const double wanted = root->tuple_fraction;
    return palloc_copy(Shortlist{
        with_guards_kept(root, grouping.having),
        clauselist_selectivity(root, grouping.having, 0, JOIN_INNER, nullptr), query->sortClause,
        get_sortgrouplist_exprs(query->sortClause, root->processed_tlist), limit,
        wanted >= 1 ? wanted : wanted * grouping.level->rel->rows});
}

} // namespace partials
