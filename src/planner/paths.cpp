#include <algorithm>

#include "planner/paths.hpp"

#include "pg/trees/expression_map.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"
#include "port/pg_bitutils.h"
}

namespace partials {
namespace {

// preprocess_aggrefs() compares each aggregate with all before it, though only those with the same
// arguments can share anything. So it is shown only those.
void number_aggregates(PlannerInfo *planner, Node *expressions) {
    struct Alike {
        List *infos;
        List *numbers; // their positions among all
    };
    ExpressionMap<Alike> by_arguments;
    List *all = NIL;
    any_node(expressions, [&](Node *node) {
        if (!IsA(node, Aggref))
            return false;
        Aggref *call = castNode(Aggref, node);
        Alike &alike = by_arguments[list_make2(call->args, call->aggfilter)];
        planner->agginfos = alike.infos;
        preprocess_aggrefs(planner, node);
        alike.infos = planner->agginfos;
        if (call->aggno == list_length(alike.numbers)) {
            alike.numbers = lappend_int(alike.numbers, list_length(all));
            all = lappend(all, llast(alike.infos));
        }
        call->aggno = list_nth_int(alike.numbers, call->aggno);
        return false;
    });
    by_arguments.clear();
    planner->agginfos = all;
}

// An Agg node wants its aggregates numbered from zero, and equal states shared. The server does
// that for a whole query, so it is given a copy of the query's planner that has none yet.
struct NumberedAggregates {
    PlannerInfo *planner;
    RelOptInfo *rel;
    List *having;
    AggClauseCosts costs{};

    NumberedAggregates(const PlannerInfo *root, const AggShape &shape)
        : planner(palloc_copy(*root)),
          rel(with_target(shape.rel, copy_pathtarget(shape.rel->reltarget))),
          having(deep_copy(shape.having)) {
        planner->aggtransinfos = NIL;
        planner->numOrderedAggs = 0;
        planner->hasNonPartialAggs = planner->hasNonSerialAggs = false;
        rel->reltarget->exprs = deep_copy(rel->reltarget->exprs);
        number_aggregates(planner, as_node(list_make2(rel->reltarget->exprs, having)));
        get_agg_clause_costs(planner, AGGSPLIT_SIMPLE, &costs);
    }

    Path *aggregate(const AggShape &shape, AggStrategy strategy, Path *input) const {
        return with_having(create_agg_path(planner, rel, input, rel->reltarget, strategy,
                                           AGGSPLIT_SIMPLE, shape.group_clauses, NIL, &costs,
                                           shape.groups));
    }

    // The first `key_count` columns of `input`, and the state of each aggregate.
    PathTarget *states_target(const PathTarget *input, int key_count) const {
        PathTarget *target = create_empty_pathtarget();
        for (int index = 0; index < key_count; ++index)
            add_column_to_pathtarget(target, nth<Expr>(input->exprs, index),
                                     get_pathtarget_sortgroupref(input, index));
        any_node(as_node(list_make2(rel->reltarget->exprs, having)), [&](Node *node) {
            if (IsA(node, Aggref)) {
                Aggref *state = deep_copy(castNode(Aggref, node));
                mark_partial_aggref(state, AGGSPLIT_INITIAL_SERIAL);
                add_new_column_to_pathtarget(target, as_expr(state));
            }
            return false;
        });
        return set_pathtarget_cost_width(planner, target);
    }

    // The server's estimator knows no stand-ins, so HAVING is judged as the query wrote it.
    template <typename AggregatePath>
    Path *with_having(AggregatePath *path) const {
        path->qual = having;
        if (having != NIL) {
            QualCost cost;
            cost_qual_eval(&cost, having, planner);
            path->path.startup_cost += cost.startup;
            path->path.total_cost += cost.startup + path->path.rows * cost.per_tuple;
            List *written = castNode(List, planner->parse->havingQual);
            path->path.rows = clamp_row_est(
                path->path.rows * clauselist_selectivity(planner, written, 0, JOIN_INNER, nullptr));
        }
        return &path->path;
    }
};

} // namespace

RelOptInfo *with_target(const RelOptInfo *rel, PathTarget *target) {
    RelOptInfo *copy = palloc_copy(*rel);
    copy->reltarget = target;
    return copy;
}

PathTarget *target_of(PlannerInfo *root, List *expressions) {
    PathTarget *target = create_empty_pathtarget();
    target->exprs = expressions;
    return set_pathtarget_cost_width(root, target);
}

PathTarget *by_position(PathTarget *target) {
    PathTarget *columns = create_empty_pathtarget();
    for (TargetEntry *column : each<TargetEntry>(make_tlist_from_pathtarget(target)))
        add_column_to_pathtarget(columns, as_expr(makeVarFromTargetEntry(0, column)), 0);
    columns->width = target->width;
    return columns;
}

Expr *labelled(const PathTarget *target, Index ref) {
    for (int index = 0; index < list_length(target->exprs); ++index)
        if (get_pathtarget_sortgroupref(target, index) == ref)
            return nth<Expr>(target->exprs, index);
    return nullptr;
}

Path *append_path(PlannerInfo *root, RelOptInfo *rel, List *paths) {
    Path *path = &create_append_path(root, rel, paths, NIL, NIL, nullptr, 0, false, -1)->path;
    path->pathkeys = NIL; // an only child's order is over its own columns
    return path;
}

Path *merge_append_path(PlannerInfo *root, RelOptInfo *rel, List *streams) {
    return &create_merge_append_path(root, rel, streams, NIL, nullptr)->path;
}

Path *sorted_by(PlannerInfo *root, List *clauses, Path *input, List *known_order) {
    List *order =
        make_pathkeys_for_sortclauses(root, clauses, make_tlist_from_pathtarget(input->pathtarget));
    int presorted = 0;
    if (pathkeys_count_contained_in(order, known_order, &presorted))
        return input;
    if (presorted == 0)
        return &create_sort_path(root, input->parent, input, order, -1)->path;
    return &create_incremental_sort_path(root, input->parent, input, order, presorted, -1)
                ->spath.path;
}

Path *parallel_append_path(PlannerInfo *root, RelOptInfo *rel, List *whole, List *partial) {
    if (partial == NIL || (whole != NIL && !enable_parallel_append))
        return nullptr;
    const List *all = list_concat_copy(whole, partial);
    const bool spreads = enable_parallel_append && list_length(all) > 1;
    int workers = spreads ? pg_leftmost_one_pos32(list_length(all)) + 1 : 0;
    for (const Path *path : each<Path>(all)) {
        if (!path->parallel_safe)
            return nullptr;
        workers = std::max(workers, path->parallel_workers);
    }
    workers = std::min(workers, max_parallel_workers_per_gather);
    // The table as a whole counts as unsafe if it also has foreign partitions.
    rel = palloc_copy(*rel);
    rel->consider_parallel = true;
    Path *path =
        &create_append_path(root, rel, whole, partial, NIL, nullptr, workers, spreads, -1)->path;
    path->pathkeys = NIL;
    return path;
}

Path *gather_path(PlannerInfo *root, Path *partial) {
    // Each process may see every group.
    double rows = partial->rows * (partial->parallel_workers + 1);
    return &create_gather_path(root, partial->parent, partial, partial->pathtarget, nullptr, &rows)
                ->path;
}

List *aggregate_paths(PlannerInfo *root, const AggShape &shape, Path *input) {
    const NumberedAggregates numbered(root, shape);
    List *clauses = shape.group_clauses;
    const auto aggregate = [&](AggStrategy strategy, Path *rows) {
        Path *path = numbered.aggregate(shape, strategy, rows);
        // From 16, the server keeps only as much of the order as GROUP BY has, and DISTINCT has
        // none.
        if (strategy == AGG_SORTED && clauses != NIL)
            path->pathkeys = rows->pathkeys;
        return path;
    };
    if (clauses == NIL)
        return list_make1(aggregate(shape.grouped ? AGG_SORTED : AGG_PLAIN, input));
    List *paths = NIL;
    if (numbered.planner->numOrderedAggs == 0 && grouping_is_hashable(clauses))
        paths = lappend(paths, aggregate(AGG_HASHED, input));
    if (grouping_is_sortable(clauses))
        paths = lappend(paths, aggregate(AGG_SORTED, sorted_by(root, clauses, input)));
    return paths;
}

Path *hashed_aggregate_path(PlannerInfo *root, const AggShape &shape, Path *input) {
    return NumberedAggregates(root, shape).aggregate(shape, AGG_HASHED, input);
}

Path *split_aggregate_path(PlannerInfo *root, const AggShape &shape, int key_count, Path *shared) {
    const NumberedAggregates numbered(root, shape);
    PlannerInfo *planner = numbered.planner;
    List *clauses = shape.group_clauses;
    if (planner->hasNonPartialAggs || planner->hasNonSerialAggs || !shape.rel->consider_parallel ||
        (shape.grouped && (clauses == NIL || !grouping_is_hashable(clauses))))
        return nullptr;
    const auto aggregate = [&](AggSplit split, Path *input, PathTarget *target) {
        AggClauseCosts costs{};
        get_agg_clause_costs(planner, split, &costs);
        return create_agg_path(planner, numbered.rel, input, target,
                               shape.grouped ? AGG_HASHED : AGG_PLAIN, split, clauses, NIL, &costs,
                               std::min(shape.groups, input->rows));
    };
    AggPath *states = aggregate(AGGSPLIT_INITIAL_SERIAL, shared,
                                numbered.states_target(shared->pathtarget, key_count));
    return numbered.with_having(aggregate(AGGSPLIT_FINAL_DESERIAL, gather_path(root, &states->path),
                                          numbered.rel->reltarget));
}

Path *sorted_aggregate_path(PlannerInfo *root, const AggShape &shape, Path *sorted) {
    return NumberedAggregates(root, shape).aggregate(shape, AGG_SORTED, sorted);
}

// A sorted Agg takes the columns that it does not group by from each group's first row.
Path *first_rows_path(PlannerInfo *root, const AggShape &shape, const List *order, Path *input,
                      List *known_order) {
    Path *sorted =
        sorted_by(root, list_concat_copy(shape.group_clauses, order), input, known_order);
    Path *path = sorted_aggregate_path(root, shape, sorted);
    path->pathkeys = sorted->pathkeys;
    return path;
}

Path *grouping_sets_path(PlannerInfo *root, const AggShape &shape, const GroupingSetsPath *model,
                         Path *input) {
    const NumberedAggregates numbered(root, shape);
    // The node sorts for its later rollups itself.
    for (const RollupData *rollup : each<RollupData>(model->rollups))
        if (!rollup->is_hashed) {
            input = sorted_by(root, rollup->groupClause, input);
            break;
        }
    GroupingSetsPath *path = grouping_sets_like(model, numbered.planner, numbered.rel, input,
                                                &numbered.costs, shape.groups);
    path->path.pathkeys = NIL;
    return numbered.with_having(path);
}

Path *cheapest_of(const List *paths) {
    Path *cheapest = nullptr;
    for (Path *path : each<Path>(paths))
        if (cheapest == nullptr || compare_path_costs(path, cheapest, TOTAL_COST) < 0)
            cheapest = path;
    return cheapest;
}

} // namespace partials
