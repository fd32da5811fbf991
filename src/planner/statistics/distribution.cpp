#include <algorithm>
#include <cmath>
#include <span>

#include "planner/statistics/distribution.hpp"

#include "pg/trees/planning.hpp"
#include "pg/trees/relations.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_statistic.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
}

namespace partials {
namespace {

// The values of one table. The common ones are listed, and a histogram has the rare ones.
struct Part {
    Node *column; // that has the statistics
    Restriction range;
    bool has_positions;
    double common_count;
    double rare_count;
    double rare_kept = 1;       // the share of the range that passes the other conditions
    std::span<double> common{}; // those in the range, in order
    std::span<double> bounds{};

    double low() const {
        return std::fmin(common.empty() ? unbounded : common.front(),
                         bounds.empty() ? unbounded : std::max(bounds.front(), range.low));
    }

    double high() const {
        return std::fmax(common.empty() ? -unbounded : common.back(),
                         bounds.empty() ? -unbounded : std::min(bounds.back(), range.high));
    }

    double values() const {
        if (!has_positions)
            return common_count + rare_count * rare_kept;
        return static_cast<double>(common.size()) + rare_runs(0);
    }

    // Bin by bin, since a sparse stretch has fewer values than runs. Length 0 counts the values.
    double rare_runs(double length) const {
        if (bounds.empty())
            return rare_count * rare_kept;
        const double per_bin = rare_count / static_cast<double>(bounds.size() - 1);
        double runs = 0;
        for (size_t bin = 1; bin < bounds.size(); ++bin) {
            const double kept =
                std::min(bounds[bin], range.high) - std::max(bounds[bin - 1], range.low);
            if (kept >= 0)
                runs += std::fmin(kept / length,
                                  per_bin * std::fmin(kept / (bounds[bin] - bounds[bin - 1]), 1));
        }
        return runs * rare_kept;
    }

    double runs(double length) const {
        double among_rare = rare_runs(length);
        double apart = 0;
        double last = -unbounded;
        for (const double position : common) {
            const bool is_among_rare =
                !bounds.empty() && position >= bounds.front() && position <= bounds.back();
            const double run = std::floor(position / length);
            (is_among_rare ? among_rare : apart) += run != last ? 1 : 0;
            last = run;
        }
        if (bounds.empty())
            return apart + among_rare;
        const double stretch =
            std::min(bounds.back(), range.high) - std::max(bounds.front(), range.low);
        return apart + std::fmin(among_rare, std::max(stretch, 0.0) / length) + 1;
    }
};

// The positions that lie in a range, in order. NaN lies in none.
std::span<double> positions_in(const AttStatsSlot &slot, const Restriction &range) {
    auto *positions = static_cast<double *>(palloc(sizeof(double) * slot.nvalues));
    const Oid type = slot.nvalues > 0 ? getBaseType(slot.valuetype) : InvalidOid;
    size_t count = 0;
    for (const Datum value : std::span(slot.values, slot.nvalues))
        if (const double at = position_of(value, type); at >= range.low && at <= range.high)
            positions[count++] = at;
    std::sort(positions, positions + count);
    return {positions, count};
}

// One stray value, such as the year 9999, can stretch an outer bin over runs that hold nothing.
void trim_outer_bins(std::span<double> bounds) {
    constexpr double longest_tail = 8; // in lengths of the next bin
    if (bounds.size() < 5)
        return;
    const size_t last = bounds.size() - 1;
    bounds[0] = std::fmax(bounds[0], bounds[1] - longest_tail * (bounds[2] - bounds[1]));
    bounds[last] = std::fmin(
        bounds[last], bounds[last - 1] + longest_tail * (bounds[last - 1] - bounds[last - 2]));
}

// An expression of a partition or child, over its parent. Null if there is no such thing.
Node *for_parent(const PlannerInfo *root, const RelOptInfo *child, Node *expression) {
    const AppendRelInfo *link =
        root->append_rel_array != nullptr ? root->append_rel_array[child->relid] : nullptr;
    if (link == nullptr || !OidIsValid(link->parent_reloid))
        return nullptr;
    bool is_inherited = true;
    Node *result = replace_nodes(expression, [&](Node *node) -> Node * {
        if (!IsA(node, Var))
            return nullptr;
        Var *column = palloc_copy(*castNode(Var, node));
        is_inherited = is_inherited && static_cast<Index>(column->varno) == child->relid &&
                       column->varattno > 0 && link->parent_colnos[column->varattno - 1] != 0;
        if (is_inherited) {
            column->varno = static_cast<decltype(column->varno)>(link->parent_relid);
            column->varattno = link->parent_colnos[column->varattno - 1];
        }
        return as_node(column);
    });
    return is_inherited ? result : nullptr;
}

bool inherits_extended_statistics(const PlannerInfo *root, const RelOptInfo *table) {
    while (table->reloptkind == RELOPT_OTHER_MEMBER_REL) {
        table = root->simple_rel_array[root->append_rel_array[table->relid]->parent_relid];
        if (table->statlist != NIL)
            return true;
    }
    return false;
}

// The table's own statistics, or else those of its nearest ancestor that has any.
bool find_statistics(PlannerInfo *root, Node *column, VariableStatData &statistics) {
    examine_variable(root, column, 0, &statistics);
    if (HeapTupleIsValid(statistics.statsTuple))
        return true;
    if (statistics.rel == nullptr || !IS_SIMPLE_REL(statistics.rel) ||
        (!IsA(column, Var) && !inherits_extended_statistics(root, statistics.rel)))
        return false;
    Node *inherited = for_parent(root, statistics.rel, column);
    return inherited != nullptr && find_statistics(root, inherited, statistics);
}

Part *part_of(PlannerInfo *root, const RelOptInfo *table, Node *column, Guesses guesses) {
    VariableStatData statistics;
    if (!find_statistics(root, column, statistics))
        return nullptr;
    AttStatsSlot common;
    AttStatsSlot histogram;
    get_attstatsslot(&common, statistics.statsTuple, STATISTIC_KIND_MCV, InvalidOid,
                     ATTSTATSSLOT_VALUES | ATTSTATSSLOT_NUMBERS);
    get_attstatsslot(&histogram, statistics.statsTuple, STATISTIC_KIND_HISTOGRAM, InvalidOid,
                     ATTSTATSSLOT_VALUES);
    const auto *row = reinterpret_cast<Form_pg_statistic>(GETSTRUCT(statistics.statsTuple));
    bool is_default = false;
    const double values = std::max(get_variable_numdistinct(&statistics, &is_default),
                                   -row->stadistinct * table->tuples);
    double rare_rows = 1 - row->stanullfrac;
    for (const float4 share : std::span(common.numbers, common.nnumbers))
        rare_rows -= share;

    Part part{statistics.var, restriction_of(root, table, column, guesses), false,
              static_cast<double>(common.nvalues), std::max(values - common.nvalues, 0.0)};
    if (rare_rows > part.range.share)
        part.rare_kept = part.range.share / rare_rows;
    part.bounds = positions_in(histogram, {});
    if (part.bounds.size() < 2)
        part.bounds = {};
    trim_outer_bins(part.bounds);
    part.common = positions_in(common, part.range);
    part.has_positions = !part.bounds.empty() || !positions_in(common, {}).empty();

    free_attstatsslot(&common);
    free_attstatsslot(&histogram);
    ReleaseVariableStats(statistics);
    return is_default ? nullptr : palloc_copy(part);
}

} // namespace

// A parent's columns are read from its partitions: autovacuum analyzes only those, and some of them
// may be pruned.
const Distribution *Distribution::of(PlannerInfo *root, Node *column, Guesses guesses) {
    int relid = 0;
    if (!bms_get_singleton_member(pull_varnos(root, column), &relid) || relid == 0 ||
        root->simple_rel_array[relid] == nullptr)
        return nullptr;
    RelOptInfo *table = root->simple_rel_array[relid];
    List *parts = NIL;
    if (IsA(column, Var) && castNode(Var, column)->varattno > 0 &&
        root->simple_rte_array[relid]->inh) {
        for (RelOptInfo *leaf : each<RelOptInfo>(leaf_relations(root, table))) {
            Node *own = leaf != table ? for_descendant(root, column, leaf, table) : column;
            if (Part *part = part_of(root, leaf, own, guesses))
                parts = lappend(parts, part);
            else if (!OidIsValid(root->simple_rte_array[relid]->relid))
                return nullptr; // the arms of a UNION ALL need not be alike
        }
    } else if (Part *part = part_of(root, table, column, guesses)) {
        parts = list_make1(part);
    }
    return parts != NIL ? palloc_copy(Distribution(parts)) : nullptr;
}

double Distribution::values() const {
    double values = 0;
    for (const Part *part : each<Part>(parts_))
        values += part->values();
    return std::max(values, 1.0);
}

double Distribution::runs(double length) const {
    double runs = 0;
    double low = unbounded;
    double high = -unbounded;
    for (const Part *part : each<Part>(parts_)) {
        if (!part->has_positions && part->values() > 1)
            return std::nan("");
        runs += part->runs(length);
        low = std::fmin(low, part->low());
        high = std::fmax(high, part->high());
    }
    // Partitions may cover the same runs.
    return std::max(std::fmin(runs, std::ceil((high - low) / length) + 1), 1.0);
}

Node *Distribution::sampled_column() const {
    const Part *largest = nth<Part>(parts_, 0);
    for (const Part *part : each<Part>(parts_))
        if (part->rare_count > largest->rare_count)
            largest = part;
    return largest->column;
}

} // namespace partials
