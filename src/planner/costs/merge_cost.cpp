#include <algorithm>
#include <cmath>

#include "planner/costs/merge_cost.hpp"

#include "exec/fused/groups/definition.hpp"
#include "pg/trees/expressions.hpp"
#include "planner/costs/estimate.hpp"

extern "C" {
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

// In units of cpu_operator_cost.
constexpr double cost_to_merge_number = 4; // one that is passed by reference
constexpr double cost_to_merge_summary = 12;
constexpr double cost_to_merge_state = 120; // any other of ours
constexpr double cost_to_sort_value = 6;    // inside an aggregate, as a row with its weight
constexpr double cost_to_start_sort = 100;  // which the server spares itself for presorted rows
constexpr double cost_of_state_byte = 0.25;

constexpr double bytes_per_tally_entry = 32;
constexpr double largest_summary_bytes = 2048;
constexpr double largest_sketch_bytes = 8192; // as written out: hll reserves far more than it fills

bool is_tally(const Piece &piece) {
    return piece.is_state && piece.statistic == Statistic::other &&
           strstr(format_type_be(piece.call->aggtype), "_tally") != nullptr;
}

double cost_to_merge(const Column &column) {
    const Piece &piece = *column.piece;
    if (piece.is_state)
        return piece.statistic == Statistic::summary ? cost_to_merge_summary : cost_to_merge_state;
    if (piece.statistic == Statistic::other)
        return std::min(usual_state_bytes(piece), largest_sketch_bytes) * cost_of_state_byte;
    return get_typbyval(type_of(column.source)) ? 0 : cost_to_merge_number;
}

} // namespace

Cost cost_per_state_byte() {
    return cost_of_state_byte * cpu_operator_cost;
}

Cost hidden_merge_cost_per_row(const PlannerInfo *root, const Layout &layout) {
    double operators = layout.has_values() ? cost_to_sort_value * root->numOrderedAggs : 0;
    for (const Column *column : each<Column>(layout.columns()))
        if (!column->groups())
            operators += cost_to_merge(*column);
    return operators * cpu_operator_cost;
}

void add_hidden_merge_cost(PlannerInfo *root, Path *merge, const Layout &layout, double rows,
                           double sent, double groups) {
    Cost cost = sent * hidden_merge_cost_per_row(root, layout);
    if (layout.has_values())
        cost += groups * root->numOrderedAggs * cost_to_start_sort * cpu_operator_cost;
    List *keys = NIL;
    for (const Column *column : each<Column>(layout.columns())) {
        if (column->role == Column::Role::key)
            keys = lappend(keys, column->source);
        else if (column->piece != nullptr)
            cost += estimate_state_bytes(root, keys, *column->piece, rows) * cost_per_state_byte();
    }
    // In proportion, since a sorted merge does this work as it goes.
    merge->startup_cost += cost * merge->startup_cost / std::max(merge->total_cost, 1.0);
    merge->total_cost += cost;
}

double estimate_groups_of_values(PlannerInfo *root, const List *keys, const List *values,
                                 double rows) {
    double combinations = estimate_groups(root, keys, rows);
    const List *others = list_difference(values, keys);
    if (others == NIL)
        return combinations;
    for (Expr *value : each<Expr>(others))
        combinations =
            std::min(combinations * estimate_groups(root, list_make1(value), rows), rows * rows);
    // So many rows, each drawn at random from the combinations, hit this many of them.
    return std::max(estimate_groups(root, list_concat_copy(keys, others), rows),
                    clamp_row_est(-combinations * std::expm1(-rows / combinations)));
}

double usual_state_bytes(const Piece &piece) {
    if (piece.statistic != Statistic::other)
        return 0;
    return piece.is_state && !is_tally(piece)
               ? largest_summary_bytes
               : fused::AggregateDefinition(piece.call).state_bytes();
}

double estimate_state_bytes(PlannerInfo *root, const List *keys, const Piece &piece, double rows) {
    // Nothing tells how much stored tallies overlap, so that is left to the running scan.
    if (!is_tally(piece) || type_of(argument_of(piece.call, 0)) == piece.call->aggtype)
        return 0;
    return bytes_per_tally_entry *
           estimate_groups_of_values(root, keys, list_make1(argument_of(piece.call, 0)), rows);
}

} // namespace partials
