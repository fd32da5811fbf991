#include "planner/fallback_path.hpp"

#include "pg/walk.hpp"

extern "C" {
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
}

namespace partials {
namespace {

// One group of counts and sums has a size that no data can change.
bool can_grow(const Layout &layout) {
    for (const Column *column : each<Column>(layout.columns()))
        if (column->groups() || column->piece->statistic == Statistic::other)
            return true;
    return false;
}

// The server finishes a subquery's plan, and numbers the keys for GROUPING(), once for each query.
bool can_have_two_plans(const Grouping &grouping) {
    const PlannerInfo *root = grouping.level->root;
    for (int index = 1; index < root->simple_rel_array_size; ++index)
        if (const RelOptInfo *rel = root->simple_rel_array[index];
            rel != nullptr && rel->subroot != nullptr)
            return false;
    return !grouping.has_sets ||
           !any_node(as_node(list_make2(grouping.result->reltarget->exprs, grouping.having)),
                     [](Node *node) { return IsA(node, GroupingFunc); });
}

template <typename Kind>
Path *copy_as(const Path *path) {
    return &palloc_copy(*reinterpret_cast<const Kind *>(path))->path;
}

// Null for other extensions' paths, and for min and max by index, whose plan changes the query.
Path *copy_of(const Path *path) {
    switch (nodeTag(path)) {
    case T_AggPath:
        return copy_as<AggPath>(path);
    case T_GroupPath:
        return copy_as<GroupPath>(path);
    case T_GroupingSetsPath:
        return copy_as<GroupingSetsPath>(path);
    case T_AppendPath:
        return copy_as<AppendPath>(path);
    case T_MergeAppendPath:
        return copy_as<MergeAppendPath>(path);
    default:
        return nullptr;
    }
}

} // namespace

Path *fallback_path(const Grouping &grouping, const Layout &layout, const Path *merge) {
    const bool is_agg_node = IsA(merge, AggPath) || IsA(merge, GroupingSetsPath);
    if (!is_agg_node || !can_grow(layout) || !can_have_two_plans(grouping))
        return nullptr;
    Path *best = nullptr;
    for (const Path *usual : each<Path>(grouping.result->pathlist)) {
        Path *path = copy_of(usual);
        if (path != nullptr && !pathkeys_contained_in(merge->pathkeys, path->pathkeys))
            path =
                &create_sort_path(grouping.level->root, grouping.result, path, merge->pathkeys, -1)
                     ->path;
        if (path != nullptr && (best == nullptr || compare_path_costs(path, best, TOTAL_COST) < 0))
            best = path;
    }
    return best;
}

} // namespace partials
