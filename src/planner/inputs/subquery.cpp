// A subquery that only filters, projects and appends: the first phase moves inside it.
#include "exec/presenter.hpp"
#include "pg/trees/walk.hpp"
#include "planner/inputs/first_phase.hpp"
#include "planner/paths.hpp"

extern "C" {
#include "nodes/makefuncs.h"
#include "optimizer/tlist.h"
}

namespace partials {
namespace {

// The server settles an AlternativeSubPlan within the query level that made it.
bool moves_a_choice_of_subplans(const Input *input, const Request &request) {
    return input->level->root->hasAlternativeSubPlans &&
           any_node(as_node(list_make2(request.layout.sources(), input->inside->conditions)),
                    [](Node *node) { return IsA(node, AlternativeSubPlan); });
}

} // namespace

Offer offer_from_subquery(const Input *input, const Request &request) {
    if (input->inside == nullptr || moves_a_choice_of_subplans(input, request))
        return {};
    const FirstPhase inside(input->inside, request);
    if (inside.terms().shards == NIL && !inside.terms().is_fused)
        return {NIL, {.refusals = inside.terms().refusals}};

    // The subquery now yields the layout, which its scan passes on by position.
    const Way way = inside.bare_way();
    Path *rows = way.serial;
    List *outputs = make_tlist_from_pathtarget(rows->pathtarget);
    PathTarget *target = create_empty_pathtarget();
    for (TargetEntry *column : each<TargetEntry>(outputs))
        add_column_to_pathtarget(
            target, as_expr(makeVarFromTargetEntry(static_cast<int>(input->rel->relid), column)),
            0);
    target->width = rows->pathtarget->width;
    RelOptInfo *rel = with_target(input->rel, target);
    rel->reloptkind = RELOPT_UPPER_REL; // or the scan might list the subquery's old columns
    rel->baserestrictinfo = own_gates(input, rel->baserestrictinfo, request);
    rel->consider_parallel = false;
    rel->rows = rows->rows;

    Path *scan = subquery_scan_path(input->level->root, rel, rows);
    // The server has charged these to its own paths for the subquery.
    for (const SubPlan *plan : each<SubPlan>(input->inside->root->init_plans)) {
        scan->startup_cost += plan->startup_cost + plan->per_call_cost;
        scan->total_cost += plan->startup_cost + plan->per_call_cost;
    }
    Offer offer = Offer::of(scan, way.is_stream);
    offer.terms.subqueries = list_make1(palloc_copy(SubqueryOutputs{input->inside->root, outputs}));
    offer.terms.add(inside.terms());
    return offer;
}

} // namespace partials
