#include <algorithm>

#include "planner/joins/mirrorable.hpp"

#include "pg/trees/expressions.hpp"
#include "planner/costs/estimate.hpp"
#include "planner/joins/partial_rows.hpp"
#include "planner/volatility.hpp"

extern "C" {
#include "optimizer/optimizer.h"
#include "optimizer/planmain.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

// Values are carried only if the keys seem to be unique. A mirror that finds otherwise is given up.
constexpr double least_share_of_distinct_keys = 0.95;

// Given f.k = a.k AND f.k = b.k, the server may compare b.k with a.k.
Expr *key_of_fact(const Star &star, const RestrictInfo *clause, const Expr *side) {
    const auto computed = [&](const Expr *value) {
        Expr *key = over_fact(star.root, star.core, value);
        return key != nullptr && PartialRows(star, NIL).can_compute(key) ? key : nullptr;
    };
    Expr *key = computed(side);
    if (clause->parent_ec != nullptr)
        for (const EquivalenceMember *member :
             each<EquivalenceMember>(clause->parent_ec->ec_members))
            if (key == nullptr && !member->em_is_child && !member->em_is_const &&
                type_of(member->em_expr) == type_of(side))
                key = computed(member->em_expr);
    return key;
}

// False unless the clause is an equality of the fact's key and the dimension's.
bool add_key(const Star &star, JoinRoute &route, const RestrictInfo *clause) {
    if (!clause->can_join || !OidIsValid(clause->hashjoinoperator) ||
        route.step->tests_result(clause))
        return false;
    MirrorSpec &spec = route.spec;
    const OpExpr *test = castNode(OpExpr, clause->clause);
    const bool is_fact_first = bms_is_subset(clause->right_relids, spec.dimension->relids);
    if (!is_fact_first && !bms_is_subset(clause->left_relids, spec.dimension->relids))
        return false;
    Expr *key = key_of_fact(star, clause, nth<Expr>(test->args, is_fact_first ? 0 : 1));
    const Oid equality = is_fact_first ? test->opno : get_commutator(test->opno);
    if (key == nullptr || !OidIsValid(equality))
        return false;
    spec.fact_keys = lappend(spec.fact_keys, key);
    spec.dimension_keys = lappend(spec.dimension_keys, list_nth(test->args, is_fact_first ? 1 : 0));
    spec.operators = lappend_oid(spec.operators, equality);
    spec.collations = lappend_oid(spec.collations, test->inputcollid);
    return true;
}

// The server's estimate for the join tells nothing of this where unmatched rows are kept.
double share_matching(const JoinRoute &route, const RelOptInfo *before) {
    const Step &step = *route.step;
    if (step.is_reversed)
        return std::min(1.0, step.dimension->rows / std::max(step.dimension->tuples, 1.0));
    if (step.type() == JOIN_LEFT)
        return 1;
    const double kept = step.joined->rows / std::max(before->rows, 1.0);
    const double matched = step.type() == JOIN_ANTI ? std::max(1 - kept, 0.0) : kept;
    const double passing_others =
        clauselist_selectivity(route.spec.root, route.other_clauses, 0, JOIN_INNER, step.special);
    return matched < passing_others ? matched / passing_others : 1;
}

const char *obstacle(const Star &star, int index, const JoinRoute &route) {
    if (route.step->type() == JOIN_FULL)
        return "a full join keeps the rows of both sides";
    for (int earlier = 0; earlier < index; ++earlier)
        if (nth<Step>(star.steps, earlier)->is_reversed ||
            nth<Step>(star.steps, earlier)->adds_rows_without_fact())
            return "it is joined to rows that may lack the fact";
    if (route.step->is_reversed && chooses_rows_freely(star.root, route.step->dimension))
        return "it would be computed twice, and may choose other rows the second time";
    return route.spec.fact_keys == NIL ? "its join has no equality with the fact that can be hashed"
                                       : nullptr;
}

} // namespace

JoinRoute *mirrored_if_possible(const Star &star, int index) {
    const Step *step = nth<Step>(star.steps, index);
    const RelOptInfo *before = index > 0 ? nth<Step>(star.steps, index - 1)->joined : star.core;
    JoinRoute *route = palloc_copy(JoinRoute{step});
    route->spec.root = star.root;
    route->spec.dimension = step->dimension;
    List *equalities = NIL;
    for (RestrictInfo *clause : each<RestrictInfo>(step->clauses)) {
        List *&kind = add_key(star, *route, clause) ? equalities : route->other_clauses;
        kind = lappend(kind, clause);
    }
    route->share = share_matching(*route, before);
    route->why_not_mirrored = obstacle(star, index, *route);
    if (route->why_not_mirrored != nullptr)
        return route;

    route->kind = step->is_reversed ? JoinRoute::Kind::sifted : JoinRoute::Kind::mirrored;
    RelOptInfo *dimension = palloc_copy(*step->dimension); // in which the server keeps its proofs
    dimension->unique_for_rels = dimension->non_unique_for_rels = NIL;
    route->is_unique = innerrel_is_unique(star.root, step->joined->relids, before->relids,
                                          dimension, JOIN_INNER, equalities, false);
    const bool has_values_of_match =
        step->type() == JOIN_INNER || (step->type() == JOIN_LEFT && route->other_clauses == NIL);
    route->can_carry = star.may_carry && !step->is_reversed && has_values_of_match &&
                       (route->is_unique ||
                        estimate_groups(star.root, route->spec.dimension_keys, dimension->rows) >=
                            least_share_of_distinct_keys * dimension->rows);
    return route;
}

} // namespace partials
