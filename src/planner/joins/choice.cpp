// A mirror costs its making, its travel and a lookup for each row, and saves rows and groups. The
// search starts with every mirror that can be had, and drops those that do not pay.
#include <algorithm>
#include <cmath>
#include <limits>

#include "planner/joins/choice.hpp"

#include "pg/trees/calls.hpp"
#include "planner/costs/estimate.hpp"
#include "planner/costs/policy.hpp"
#include "planner/joins/mirrorable.hpp"
#include "planner/mirrors/costs.hpp"

extern "C" {
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/selfuncs.h"
}

namespace partials {
namespace {

struct Prices {
    // In units of cpu_operator_cost.
    double key;  // to put it in a mirror
    double sent; // to give it to a shard

    // In units of cpu_tuple_cost.
    double row;   // to add it to its group
    double group; // to make it, hand it on, join it and merge it
};
constexpr Prices local_prices{5, 0, 0.25, 5};
constexpr Prices shard_prices{4, 3, 1.5, 25};
constexpr double price_to_repeat_row = 2;

// In units of cpu_operator_cost, for each row and each doubling of the groups beyond the cache.
constexpr double price_to_miss_cache = 0.4;
constexpr double groups_in_cache = 8192;

constexpr double rounding_error = 1e-9;

// A foreign table that was never analyzed looks tiny.
constexpr double rows_without_statistics = 1e6;

bool has_key_that_may_fail(const JoinRoute &route) {
    for (const Expr *key : each<Expr>(route.spec.fact_keys))
        if (!is_safe_for_all_rows(key, maybe_unreached))
            return true;
    return false;
}

List *labelled_columns(const JoinRoute &route, const Lowering &lowering) {
    List *labelled = NIL;
    for (Node *column : each<Node>(route.step->dimension->reltarget->exprs))
        if (route.is_mirrored() && lowering.is_read_above(column))
            labelled = lappend(labelled, column);
    return labelled;
}

int by_share_passing(const ListCell *left, const ListCell *right) {
    const auto rank = [](const ListCell *cell) {
        const auto *route = static_cast<const JoinRoute *>(lfirst(cell));
        return route->share_passing() + (has_key_that_may_fail(*route) ? 1 : 0);
    };
    return static_cast<int>(rank(left) > rank(right)) - static_cast<int>(rank(left) < rank(right));
}

// A key that may fail comes last, where it meets the fewest rows.
List *in_lookup_order(const Routes *routes) {
    List *ordered = list_copy(routes);
    list_sort(ordered, by_share_passing);
    return ordered;
}

class Chooser {
public:
    Chooser(const Star &star, const Layout &wanted)
        : star_(star), root_(star.root), wanted_(wanted), rows_(star.core->rows) {
        for (const Input *shard : each<Input>(foreign_inputs(star.fact))) {
            ++shards_;
            if (!has_statistics(shard))
                rows_ = std::max(rows_, rows_without_statistics);
        }
        for (int index = 0; index < list_length(star.steps); ++index)
            routes_ = lappend(routes_, mirrored_if_possible(star, index));
        for (JoinRoute *route : each<JoinRoute>(routes_))
            route->spec.travels = shards_ > 0;
    }

    Routes *choose() {
        for (;;) {
            Routes *routes = NIL;
            for (const JoinRoute *route : each<JoinRoute>(routes_))
                routes = lappend(routes, palloc_copy(*route));
            drop_dear_mirrors(routes);
            if (plan_mirrors(routes))
                return routes;
        }
    }

private:
    void drop_dear_mirrors(const Routes *routes) const {
        const List *ordered = in_lookup_order(routes);
        double least = -1;
        for (int index = list_length(ordered) - 1; index >= 0; --index) {
            auto *route = nth<JoinRoute>(ordered, index);
            const JoinRoute::Kind kind = route->kind;
            if (!route->has_mirror())
                continue;
            least = least < 0 ? cost_of(routes) : least;
            route->kind = JoinRoute::Kind::group_first;
            const double cost = cost_of(routes);
            if (cost < least * (1 - rounding_error))
                least = cost;
            else
                route->kind = kind;
        }
    }

    double cost_of(const Routes *routes) const {
        const Lowering lowering = Lowering::of(star_, routes, wanted_);
        if (lowering.refusal() != nullptr)
            return std::numeric_limits<double>::infinity();
        const Prices &prices = shards_ > 0 ? shard_prices : local_prices;
        double cost = 0;
        double rows = rows_;
        double labelling = 0; // for a row that passes
        for (const JoinRoute *route : each<JoinRoute>(in_lookup_order(routes))) {
            if (!route->has_mirror())
                continue;
            const LookupCost lookup = lookup_cost(route->spec);
            cost += route->step->dimension->rows * (prices.key + shards_ * prices.sent) +
                    rows * lookup.test;
            labelling += labelled_columns(*route, lowering) != NIL ? lookup.label : 0;
            rows *= route->share_passing();
        }
        const double parts = std::max(shards_, 1);
        double groups = 0;
        for (int branch = 0; branch < lowering.rows().layout().branch_count(); ++branch) {
            const double combinations = combinations_in(branch, routes, lowering);
            const double in_part = -combinations * std::expm1(-rows / parts / combinations);
            groups += parts * in_part;
            cost +=
                rows * price_to_miss_cache * std::max(std::log2(in_part / groups_in_cache), 0.0);
        }
        const double per_row = prices.row + (lowering.repeats_rows() ? price_to_repeat_row : 0);
        return (cost + rows * labelling) * cpu_operator_cost +
               (rows * per_row + groups * prices.group) * cpu_tuple_cost;
    }

    // Of the keys and values that the fact would group by.
    double combinations_in(int branch, const Routes *routes, const Lowering &lowering) const {
        const List *keys =
            list_union(lowering.rows().estimated_keys(), lowering.rows().values_in(branch));
        List *others = list_copy(keys);
        double combinations = 1;
        for (const JoinRoute *route : each<JoinRoute>(routes)) {
            List *own = NIL;
            for (Expr *key : each<Expr>(route->spec.fact_keys))
                own = lappend(own, without_relabeling(key));
            if (own != NIL && list_difference(own, keys) == NIL) {
                if (list_intersection(own, others) != NIL)
                    combinations *= key_values(*route) * route->share_passing();
                others = list_difference(others, own);
            } else if (const List *labelled = labelled_columns(*route, lowering)) {
                combinations *=
                    std::min(estimate_groups(root_, labelled, route->step->dimension->rows),
                             key_values(*route) * route->share_passing());
            }
        }
        return std::clamp(combinations * estimate_groups(root_, others, rows_), 1.0, rows_ * rows_);
    }

    // Where the fact has no statistics, its keys are taken to be those of the dimension.
    double key_values(const JoinRoute &route) const {
        EstimationInfo basis;
        estimate_num_groups(root_, route.spec.fact_keys, rows_, nullptr, &basis);
        if ((basis.flags & SELFLAG_USED_DEFAULT) == 0)
            return estimate_groups(root_, route.spec.fact_keys, rows_);
        return estimate_groups(root_, route.spec.dimension_keys, route.step->dimension->rows) /
               std::max(route.share, 1 / rows_);
    }

    // False if one of them cannot be had, which is then ruled out.
    bool plan_mirrors(const Routes *routes) {
        const Lowering lowering = Lowering::of(star_, routes, wanted_);
        for (int index = 0; index < list_length(routes); ++index) {
            auto *route = nth<JoinRoute>(routes, index);
            const char *obstacle = route->has_mirror() ? plan_mirror_of(*route, lowering) : nullptr;
            if (obstacle != nullptr) {
                nth<JoinRoute>(routes_, index)->kind = JoinRoute::Kind::group_first;
                nth<JoinRoute>(routes_, index)->why_not_mirrored = obstacle;
                return false;
            }
        }
        return true;
    }

    const char *plan_mirror_of(JoinRoute &route, const Lowering &lowering) const {
        if (lowering.removes_above() && has_key_that_may_fail(route))
            return "its key may fail on a row that another join removes";
        MirrorSpec &spec = route.spec;
        spec.labelled = labelled_columns(route, lowering);
        for (Node *column : each<Node>(spec.dimension->reltarget->exprs))
            if (same_column_in(lowering.rows().carried(), column) != nullptr)
                spec.carried = lappend(spec.carried, column);
        const JoinType type = route.step->type();
        spec.counts_matches = route.is_mirrored() &&
                              (route.other_clauses != NIL ||
                               (!route.is_unique && (type == JOIN_INNER || type == JOIN_LEFT)));
        spec.is_required = route.filters() && !route.excludes() && !lowering.may_lack_fact();
        route.mirror = plan_mirror(spec, route.share);
        if (route.mirror->refusal != nullptr)
            return route.mirror->refusal;
        return shards_ > 0 ? route.mirror->why_local : nullptr;
    }

    const Star &star_;
    PlannerInfo *root_;
    const Layout &wanted_;
    double rows_;
    int shards_ = 0;
    Routes *routes_ = NIL; // with every mirror that is not ruled out
};

} // namespace

Routes *choose_routes(const Star &star, const Layout &wanted) {
    return Chooser(star, wanted).choose();
}

List *lookup_conditions(const Routes *routes) {
    List *conditions = NIL;
    for (const JoinRoute *route : each<JoinRoute>(in_lookup_order(routes)))
        if (route->filters())
            conditions =
                lappend(conditions, route->excludes() ? make_notclause(route->mirror->matches)
                                                      : route->mirror->matches);
    return conditions;
}

} // namespace partials
