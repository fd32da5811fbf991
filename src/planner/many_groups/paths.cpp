#include <algorithm>

#include "planner/many_groups/paths.hpp"

#include "exec/exchange/node.hpp"
#include "planner/colocation/apart.hpp"
#include "planner/costs/estimate.hpp"
#include "planner/costs/fused_cost.hpp"
#include "planner/costs/merge_cost.hpp"
#include "planner/inputs/ways.hpp"
#include "planner/many_groups/rewrites.hpp"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
}

namespace partials {
namespace {

// Groups that cost less than this to hand on, about five thousand, are merged in no time.
constexpr Cost cost_of_many_groups = 50;

// In units of cpu_tuple_cost: to hash a row, write it and read it back.
constexpr double cost_to_exchange = 1.5;

bool are_many(double groups) {
    return groups * cpu_tuple_cost >= cost_of_many_groups;
}

List *sources_of(const List *columns, Column::Role role) {
    List *sources = NIL;
    for (const Column *column : each<Column>(columns))
        if (column->role == role)
            sources = lappend(sources, column->source);
    return sources;
}

// A Gather finds its columns by equality, which mistakes one volatile call for another.
Path *for_gather(Path *groups) {
    if (contain_volatile_functions(as_node(groups->pathtarget->exprs)))
        groups->parallel_safe = false;
    return groups;
}

class Planner {
public:
    Planner(const Grouping &grouping, const Merge &merge, const Request &request)
        : grouping_(grouping), level_(grouping.level), root_(level_->root), merge_(merge),
          layout_(merge.layout), request_(request),
          rows_(with_target(level_->rel, stand_in_target(root_, layout_.columns()))),
          keys_(sources_of(layout_.columns(), Column::Role::key)),
          groups_(estimate_groups(root_, keys_, level_->rel->rows)) {}

    bool has_many_groups() const { return grouping_.needed_clauses != NIL && are_many(groups_); }

    bool has_many_values() const {
        return layout_.has_values() &&
               are_many(estimate_groups_of_values(
                   root_, keys_, sources_of(layout_.columns(), Column::Role::value),
                   level_->rel->rows));
    }

    // A sorted Agg needs no sort where no two rows belong together.
    Path *finish_whole_groups() const {
        Merge whole = over_whole_groups(root_, merge_);
        const Shortlist *shortlist = shortlist_of(grouping_, Ties::pass);
        WholeGroups wanted;
        if (shortlist != nullptr)
            wanted = {criteria_for(whole, *shortlist), shortlist->share, shortlist->most_groups};
        const bool is_sifted =
            list_length(wanted.criteria.order) == list_length(root_->parse->sortClause);
        if (wanted.criteria.having != NIL)
            whole.having = NIL;
        const List *ways = whole_scans(wanted);
        if (ways == NIL)
            return nullptr;
        return cheaper_way(root_, rows_, ways, 0, [&](Path *rows) {
            Path *groups = sorted_aggregate_path(root_, shape_of(whole, rows->rows), rows);
            if (rows->parallel_workers == 0)
                return groups;
            return for_gather(is_sifted ? groups : best_of(groups));
        });
    }

    // Counts the values that scans have made unique, with no sort.
    Path *count_whole_values(const Merge &unique) const {
        const List *ways = whole_scans({});
        if (ways == NIL)
            return nullptr;
        Path *serial = serial_append(root_, rows_, ways);
        Path *shared = shared_append(root_, rows_, ways);
        List *paths =
            list_make1(linitial(aggregate_paths(root_, shape_of(unique, groups_), serial)));
        if (Path *split = shared != nullptr ? aggregate_in_workers(unique, shared) : nullptr)
            paths = lappend(paths, split);
        for (Path *path : each<Path>(paths))
            add_hidden_merge_cost(root_, path, layout_, level_->rel->rows, 0, 0);
        return cheapest_of(paths);
    }

    Path *merge_exchanged_groups() const {
        Path *shared = shared_append(root_, rows_, fused_scans(nullptr));
        if (shared == nullptr || !grouping_is_hashable(grouping_.needed_clauses))
            return nullptr;
        const double share = fused::share_of_each_process(shared->parallel_workers);
        const double groups = std::min(shared->rows, clamp_row_est(groups_ * share));
        Path *merged = nth<Path>(
            aggregate_paths(root_, shape_of(merge_, groups),
                            exchanged(shared, shared->pathtarget, grouping_.needed_clauses)),
            0);
        add_hidden_merge_cost(root_, merged, layout_, level_->rel->rows * share, shared->rows,
                              groups);
        merged = for_gather(best_of(merged));
        return merged->parallel_safe ? gather_path(root_, merged) : nullptr;
    }

    // Each process makes its share of the values unique, and counts them.
    Path *count_exchanged_values(const Merge &unique) const {
        Path *shared = shared_append(root_, rows_, fused_scans(nullptr));
        if (shared == nullptr)
            return nullptr;
        PathTarget *target = copy_pathtarget(shared->pathtarget);
        List *clauses = group_by_all(target);
        if (clauses == NIL)
            return nullptr;
        const double values =
            clamp_row_est(estimate_groups_of_values(
                              root_, keys_, sources_of(layout_.columns(), Column::Role::value),
                              level_->rel->rows) *
                          fused::share_of_each_process(shared->parallel_workers));
        const AggShape shape{with_target(grouping_.result, target), true, clauses, NIL,
                             std::min(values, shared->rows)};
        return aggregate_in_workers(
            unique, hashed_aggregate_path(root_, shape, exchanged(shared, target, clauses)));
    }

private:
    AggShape shape_of(const Merge &merge, double groups) const {
        return {with_target(grouping_.result, merge.target), grouping_.clauses != NIL,
                grouping_.needed_clauses, merge.having, groups};
    }

    // NIL unless every input can be read so, and no group or value is in two of them.
    List *whole_scans(const WholeGroups &wanted) const {
        for (int branch = 0; branch < layout_.branch_count(); ++branch)
            if (!lie_apart(level_, list_concat_copy(keys_, sources_of(layout_.columns_in(branch),
                                                                      Column::Role::value))))
                return NIL;
        return fused_scans(&wanted);
    }

    // NIL unless every input has one.
    List *fused_scans(const WholeGroups *whole) const {
        Request request = request_;
        request.fuses_at_any_cost = true;
        request.whole = whole;
        List *ways = NIL;
        for (const Input *input : each<Input>(level_->inputs)) {
            const Offer offer = offer_from_heap(input, request);
            if (offer.ways == NIL)
                return NIL;
            ways = list_concat(ways, offer.ways);
        }
        return ways;
    }

    Path *aggregate_in_workers(const Merge &merge, Path *shared) const {
        return split_aggregate_path(root_, shape_of(merge, groups_), list_length(keys_), shared);
    }

    // Labels every column and returns clauses for them; NIL if one is a piece or cannot be hashed.
    List *group_by_all(PathTarget *target) const {
        Index unused_ref = 1;
        for (const TargetEntry *entry : each<TargetEntry>(root_->processed_tlist))
            unused_ref = std::max(unused_ref, entry->ressortgroupref + 1);
        target->sortgrouprefs =
            static_cast<Index *>(palloc(list_length(target->exprs) * sizeof(Index)));
        List *clauses = NIL;
        for (const Column *column : each<Column>(layout_.columns())) {
            SortGroupClause *clause = column->groups() ? default_grouping(column->source) : nullptr;
            if (clause == nullptr || !clause->hashable)
                return NIL;
            clause->tleSortGroupRef = column->group_ref != 0 ? column->group_ref : unused_ref++;
            target->sortgrouprefs[list_length(clauses)] = clause->tleSortGroupRef;
            clauses = lappend(clauses, clause);
        }
        return clauses;
    }

    // `target` is the input's, with labels for the clauses.
    Path *exchanged(Path *shared, PathTarget *target, const List *clauses) const {
        List *labelled = make_tlist_from_pathtarget(target);
        List *columns = NIL;
        List *operators = NIL;
        for (SortGroupClause *clause : each<SortGroupClause>(clauses)) {
            columns = lappend_int(columns, get_sortgroupclause_tle(clause, labelled)->resno);
            operators = lappend_oid(operators, clause->eqop);
        }
        Path *path = exchange::exchange_path(shared, layout_.sources(), columns, operators);
        path->pathtarget = target;
        path->startup_cost = path->total_cost +=
            shared->rows *
            (cost_to_exchange * cpu_tuple_cost + list_length(clauses) * cpu_operator_cost);
        return path;
    }

    // A Limit looks for ties in the select list's places, which the groups' columns need not have.
    bool can_limit_by(const SortGroupClause *clause, const PathTarget *groups) const {
        const Query *query = root_->parse;
        const Index ref = clause->tleSortGroupRef;
        if (query->limitOption != LIMIT_OPTION_WITH_TIES)
            return labelled(groups, ref) != nullptr;
        const int place = get_sortgroupref_tle(ref, query->targetList)->resno - 1;
        return place < list_length(groups->exprs) &&
               get_pathtarget_sortgroupref(groups, place) == ref;
    }

    // Under ORDER BY and LIMIT, each process sends only its best groups.
    Path *best_of(Path *groups) const {
        const Query *query = root_->parse;
        Expr *limit = query->sortClause != NIL ? limit_on_groups(root_, Ties::pass) : nullptr;
        if (limit == nullptr || root_->tuple_fraction < 1 || !groups->parallel_safe ||
            groups->rows <= 2 * root_->tuple_fraction || !is_parallel_safe(root_, as_node(limit)))
            return groups;
        for (const SortGroupClause *clause : each<SortGroupClause>(query->sortClause))
            if (!can_limit_by(clause, groups->pathtarget))
                return groups;
        List *order = make_pathkeys_for_sortclauses(root_, query->sortClause,
                                                    make_tlist_from_pathtarget(groups->pathtarget));
        if (order == NIL)
            return groups;
        Path *sorted =
            &create_sort_path(root_, groups->parent, groups, order, root_->tuple_fraction)->path;
        Path *best =
            &create_limit_path(root_, groups->parent, sorted, nullptr, as_node(limit),
                               query->limitOption, 0, static_cast<int64>(root_->tuple_fraction))
                 ->path;
        best->pathkeys = NIL;
        // Its rivals are compared before their sort, which is dearer than this one.
        best->startup_cost = best->total_cost = groups->total_cost;
        return best;
    }

    const Grouping &grouping_;
    const QueryLevel *level_;
    PlannerInfo *root_;
    const Merge &merge_;
    const Layout &layout_;
    const Request &request_;
    RelOptInfo *rows_; // the level's relation, yielding the layout
    List *keys_;
    double groups_;
};

} // namespace

List *many_groups_paths(const Grouping &grouping, const Merge &merge, const Request &request) {
    if (grouping.has_sets || grouping.keeps_first_rows || request.gates != NIL || !enable_hashagg ||
        !are_many(grouping.level->rel->rows))
        return NIL;
    const Planner planner(grouping, merge, request);
    List *paths = NIL;
    const auto offer = [&](Path *path) {
        if (path != nullptr)
            paths = lappend(paths, path);
        return path != nullptr;
    };
    const bool has_own_groups = !merge.layout.has_finer_groups();
    if (has_own_groups && planner.has_many_values()) {
        const Merge unique = over_unique_values(merge);
        if (unique.refusal == nullptr && (offer(planner.count_whole_values(unique)) ||
                                          offer(planner.count_exchanged_values(unique))))
            return paths;
    }
    if (planner.has_many_groups() &&
        (merge.layout.has_values() || !has_own_groups || !offer(planner.finish_whole_groups())))
        offer(planner.merge_exchanged_groups());
    return paths;
}

} // namespace partials
