#include "planner/inputs/offer.hpp"

extern "C" {
#include "optimizer/optimizer.h"
}

namespace partials {

void Terms::add(const Terms &more) {
    shards = list_concat(shards, more.shards);
    refusals = list_concat(refusals, more.refusals);
    functions = list_concat_unique_oid(functions, more.functions);
    subqueries = list_concat(subqueries, more.subqueries);
    routes = list_concat(routes, more.routes);
    guesses_groups = guesses_groups || more.guesses_groups;
    is_fused = is_fused || more.is_fused;
    lacks_init_plans = lacks_init_plans || more.lacks_init_plans;
}

List *own_gates(const Input *input, const List *conditions, const Request &request) {
    List *own = NIL;
    for (RestrictInfo *gate : each<RestrictInfo>(conditions))
        if (gate->pseudoconstant &&
            (input->level->through != nullptr || !list_member(request.gates, gate->clause)))
            own = lappend(own, gate);
    return own;
}

Cost aggregate_cost_per_row(const Layout &layout) {
    return cpu_operator_cost * (list_length(layout.columns()) + 1);
}

} // namespace partials
