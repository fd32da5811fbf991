#include <algorithm>

#include "planner/merge/merge_paths.hpp"

#include "planner/costs/estimate.hpp"
#include "planner/costs/merge_cost.hpp"
#include "planner/paths.hpp"

extern "C" {
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
}

namespace partials {
namespace {

AggShape shape_of(const Grouping &grouping, const Merge &merge, const Path *first) {
    PlannerInfo *root = grouping.level->root;
    List *keys = NIL;
    for (const Column *column : each<Column>(merge.layout.columns()))
        if (get_sortgroupref_clause_noerr(column->group_ref, grouping.clauses) != nullptr)
            keys = lappend(keys, column->source);
    return {with_target(grouping.result, merge.target), grouping.clauses != NIL,
            grouping.needed_clauses, merge.having,
            std::min(first->rows, estimate_groups(root, keys, grouping.level->rel->rows))};
}

List *paths_for(const Grouping &grouping, const AggShape &shape, Path *first,
                const Paging *paging) {
    PlannerInfo *root = grouping.level->root;
    if (grouping.keeps_first_rows)
        return list_make1(first_rows_path(root, shape, grouping.first_by, first));
    // Past a shard's LIMIT the groups are incomplete, and only this order keeps them from the
    // query.
    if (paging != nullptr) {
        Path *merged = sorted_aggregate_path(root, shape, first);
        merged->pathkeys = paging->pathkeys;
        return list_make1(merged);
    }
    if (!grouping.has_sets) {
        List *paths = aggregate_paths(root, shape, first);
        // Sorting wins by a hair where few groups are expected, and loses heavily to the server's
        // own plan where that estimate is wrong. The hashed path comes first.
        return foreign_inputs(grouping.level) == NIL && enable_hashagg ? list_truncate(paths, 1)
                                                                       : paths;
    }
    List *paths = NIL;
    for (const GroupingSetsPath *model : each<GroupingSetsPath>(grouping_sets_models(grouping)))
        paths = lappend(paths, grouping_sets_path(root, shape, model, first));
    return paths;
}

} // namespace

List *merge_paths(const Grouping &grouping, const Merge &merge, Path *first, const Paging *paging) {
    const AggShape shape = shape_of(grouping, merge, first);
    List *paths = paths_for(grouping, shape, first, paging);
    for (Path *path : each<Path>(paths))
        add_hidden_merge_cost(grouping.level->root, path, merge.layout, grouping.level->rel->rows,
                              first->rows, shape.groups);
    return paths;
}

List *grouping_sets_models(const Grouping &grouping) {
    List *models = NIL;
    for (Path *path : each<Path>(grouping.result->pathlist))
        if (IsA(path, GroupingSetsPath))
            models = lappend(models, path);
    return models;
}

} // namespace partials
