#include <utility>

#include "planner/merge/fallback_path.hpp"

#include "pg/trees/walk.hpp"
#include "planner/costs/estimate.hpp"
#include "planner/volatility.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"
#include "utils/syscache.h"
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

// The dimensions of a join have been read by the time that its fact gives way.
bool can_be_read_again(const QueryLevel *level) {
    for (const Input *input : each<Input>(level->inputs))
        if (input->fact != nullptr &&
            (reads_work_table(level->root) || is_volatile_relation(level->root, input->rel)))
            return false;
    return true;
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

bool has_outgrown_statistics(PlannerInfo *root, const RelOptInfo *table) {
    constexpr double assumed_pages = 10; // of a table that was never vacuumed
    if (table->rtekind != RTE_RELATION)
        return false;
    HeapTuple row = SearchSysCacheCopy1(RELOID, planner_rt_fetch(table->relid, root)->relid);
    return table->pages >
           2.0 * reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->relpages + assumed_pages;
}

bool has_outgrown_statistics(const Input *input) {
    PlannerInfo *root = input->level->root;
    for (RelOptInfo *table : each<RelOptInfo>(base_relations(root, input->rel)))
        for (const RelOptInfo *leaf : each<RelOptInfo>(leaf_relations(root, table)))
            if (has_outgrown_statistics(root, leaf))
                return true;
    return false;
}

} // namespace

Path *fallback_path(const Grouping &grouping, const Layout &layout, const Path *merge) {
    const bool can_be_stopped =
        IsA(merge, AggPath) || IsA(merge, GroupingSetsPath) || IsA(merge, GatherPath);
    if (!can_be_stopped || !can_grow(layout) || !can_have_two_plans(grouping) ||
        !can_be_read_again(grouping.level))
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

bool groups_are_known(const Grouping &grouping, const Layout &layout, const Terms &terms) {
    if (terms.guesses_groups)
        return false;
    List *keys = NIL;
    for (const Column *column : each<Column>(layout.columns()))
        if (column->groups())
            keys = lappend(keys, column->source);
    if (keys == NIL)
        return true;
    const QueryLevel *checked = nullptr;
    for (const Input *input : each<Input>(leaf_inputs(grouping.level))) {
        if (has_outgrown_statistics(input))
            return false;
        if (input->fact != nullptr && terms.routes != NIL)
            continue;
        // A table's statistics speak for all its partitions, but a UNION ALL has only its arms'.
        const bool is_arm = input->union_columns != NIL;
        if (!is_arm && std::exchange(checked, input->level) == input->level)
            continue;
        Node *own =
            is_arm ? translate(input, as_node(keys)) : translate(input->level, as_node(keys));
        if (has_guess(input->level->root, castNode(List, own)))
            return false;
    }
    return true;
}

} // namespace partials
