#include "planner/volatility.hpp"

#include "pg/walk.hpp"

extern "C" {
#include "optimizer/optimizer.h"
}

namespace partials {
namespace {

bool lies_within(const PlannerInfo *inner, const PlannerInfo *outer) {
    while (inner != nullptr && inner != outer)
        inner = inner->parent_root;
    return inner != nullptr;
}

// Its own subqueries have been replaced by plans and parameters too.
bool is_volatile_subquery(const PlannerGlobal *all, const SubPlan *plan) {
    const PlannerInfo *subquery = nth<PlannerInfo>(all->subroots, plan->plan_id - 1);
    for (const PlannerInfo *part : each<PlannerInfo>(all->subroots))
        if (lies_within(part, subquery) && contain_volatile_functions(as_node(part->parse)))
            return true;
    return false;
}

} // namespace

bool has_volatile_call(const PlannerInfo *root, const void *expressions) {
    return contain_volatile_functions(as_node(expressions)) ||
           any_node(as_node(expressions), [&](Node *node) {
               return IsA(node, SubPlan) &&
                      is_volatile_subquery(root->glob, castNode(SubPlan, node));
           });
}

} // namespace partials
