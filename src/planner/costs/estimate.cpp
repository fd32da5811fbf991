// The server takes date_trunc('day', at) or doc ->> 'kind' to have as many values as its column, so
// it expects no reduction from just the queries that gain most. Its estimate is only our upper
// bound. Below that, statistics/spread.cpp says how many values each key has.
#include <algorithm>
#include <cmath>

#include "planner/costs/estimate.hpp"

#include "pg/trees/calls.hpp"
#include "planner/statistics/spread.hpp"

extern "C" {
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/selfuncs.h"
}

namespace partials {
namespace {

// Guesses alone never make more groups than this share of the rows.
constexpr double largest_guessed_share = 0.1;

double usual_estimate(PlannerInfo *root, const List *keys, double rows,
                      EstimationInfo *basis = nullptr) {
    return estimate_num_groups(root, const_cast<List *>(keys), rows, nullptr, basis);
}

bool are_of_child(PlannerInfo *root, const List *keys) {
    int table = 0;
    return bms_get_singleton_member(pull_varnos(root, as_node(keys)), &table) &&
           root->append_rel_array != nullptr && root->append_rel_array[table] != nullptr;
}

bool is_unpredictable(const List *keys) {
    return contain_volatile_functions(as_node(keys)) || expression_returns_set(as_node(keys));
}

// How many pairs of two independent values the rows hit.
double pairs_among(double rows, double left, double right) {
    const double pairs = left * right;
    const double hit = std::isfinite(pairs) ? -pairs * std::expm1(-rows / pairs) : rows;
    return std::min(rows, std::max({hit, left, right}));
}

double own_estimate(PlannerInfo *root, const List *keys, double rows, Guesses guesses) {
    List *columns = NIL;
    List *computed = NIL;
    for (Node *key : each<Node>(keys)) {
        List *&kind = IsA(without_relabeling(key), Var) ? columns : computed;
        kind = lappend(kind, key);
    }
    Spreads spreads(root, guesses);
    double plain = spreads.of_all(columns).values;
    // The server knows which columns depend on each other, but it believes its guesses.
    if (guesses == Guesses::believed)
        plain = std::min(plain, usual_estimate(root, columns, rows));
    const Spread rest = spreads.of_all(computed);
    return std::min(pairs_among(rows, plain, rest.values),
                    std::max(pairs_among(rows, plain, rest.proven), rows * largest_guessed_share));
}

} // namespace

double estimate_groups(PlannerInfo *root, const List *keys, double rows) {
    EstimationInfo basis;
    const double usual = usual_estimate(root, keys, rows, &basis);
    if (usual <= 1 || is_unpredictable(keys))
        return usual;
    const double own = own_estimate(root, keys, rows, Guesses::believed);
    // For a partition, the server does not look at the statistics of its parent's expressions.
    const bool knows_less = (basis.flags & SELFLAG_USED_DEFAULT) != 0 && are_of_child(root, keys);
    return clamp_row_est(knows_less ? own : std::min(usual, own));
}

double estimate_independent_groups(PlannerInfo *root, const List *keys, const List *sets,
                                   double rows) {
    const List *rest = keys;
    double groups = 1;
    for (const List *set : each<List>(sets)) {
        if (const List *own = list_intersection(set, rest))
            groups = pairs_among(rows, groups, estimate_groups(root, own, rows));
        rest = list_difference(rest, set);
    }
    return std::max(estimate_groups(root, keys, rows),
                    pairs_among(rows, groups, estimate_groups(root, rest, rows)));
}

// Fewer values than the default are a bound, which the key's form or its columns give.
bool has_guess(PlannerInfo *root, const List *keys) {
    Spreads spreads(root, Guesses::believed);
    for (Node *key : each<Node>(keys))
        if (const Spread spread = spreads.of(key);
            spread.proven < spread.values && spread.values >= DEFAULT_NUM_DISTINCT)
            return true;
    return false;
}

GroupRange estimate_group_range(PlannerInfo *root, const List *keys, const RelOptInfo *rel) {
    const double expected = estimate_groups(root, keys, rel->rows);
    const double rows = expected > 1 ? rows_without_guesses(root, rel) : 0;
    if (rows <= rel->rows || is_unpredictable(keys))
        return {expected, expected};
    const double per_row = own_estimate(root, keys, rows, Guesses::ignored) / rows;
    return {expected, std::min(expected, per_row * rel->rows)};
}

} // namespace partials
