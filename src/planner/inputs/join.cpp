// A join: its fact sends partial rows, and those are joined to the dimensions. See joins/.
#include "exec/fused/expressions/formula.hpp"
#include "planner/costs/estimate.hpp"
#include "planner/costs/policy.hpp"
#include "planner/inputs/first_phase.hpp"
#include "planner/inputs/rows.hpp"
#include "planner/joins/chain.hpp"
#include "planner/joins/choice.hpp"
#include "planner/joins/expansions.hpp"
#include "planner/joins/repeats.hpp"
#include "planner/shard_sql/finished_pieces.hpp"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/restrictinfo.h"
}

namespace partials {
namespace {

const char *name_of(const JoinRoute &route) {
    if (route.kind == JoinRoute::Kind::sifted)
        return "mirrored, then group first";
    return route.is_mirrored() ? "mirrored" : "group first";
}

bool has_subquery_test(const Star &star) {
    return star.first_tests != NIL || contain_subplans(as_node(star.last_tests));
}

List *route_texts(const Star &star, const Routes *routes) {
    List *texts = NIL;
    for (const Step *step : each<Step>(star.expansions))
        texts =
            lappend(texts, psprintf("%s (on the shards)", names_in(star.root, step->dimension)));
    if (has_subquery_test(star))
        texts = lappend(texts, pstrdup("a subquery (group first)"));
    for (const JoinRoute *route : each<JoinRoute>(routes))
        texts = lappend(texts, psprintf("%s (%s)", names_in(star.root, route->step->dimension),
                                        name_of(*route)));
    return texts;
}

const char *why_keyed(const Star &star, const Routes *routes) {
    for (const JoinRoute *route : each<JoinRoute>(routes))
        if (route->why_not_mirrored != nullptr)
            return psprintf("shards must also group by what their join to \"%s\" reads, which is "
                            "not mirrored because %s",
                            names_in(star.root, route->step->dimension), route->why_not_mirrored);
    return has_subquery_test(star)
               ? "shards must also group by what a subquery in WHERE reads; write it as a join or "
                 "as NOT EXISTS to have it mirrored"
               : nullptr;
}

// True if `test` holds for a join of the server's plan that has the fact on its inner side.
template <typename Test>
bool any_join_to(const RelOptInfo *fact, const Path *path, Test test) {
    if (IsA(path, ProjectionPath))
        return any_join_to(fact, reinterpret_cast<const ProjectionPath *>(path)->subpath, test);
    if (IsA(path, GatherPath))
        return any_join_to(fact, reinterpret_cast<const GatherPath *>(path)->subpath, test);
    if (!IsA(path, HashPath) && !IsA(path, MergePath) && !IsA(path, NestPath))
        return false;
    const auto *join = reinterpret_cast<const JoinPath *>(path);
    if (!bms_overlap(join->innerjoinpath->parent->relids, fact->relids))
        return any_join_to(fact, join->outerjoinpath, test);
    return test(join) || any_join_to(fact, join->innerjoinpath, test);
}

// It is costed as if some row had no match, but where all have one it hardly reads the fact.
bool stops_at_first_match(const JoinPath *join) {
    return IsA(join, NestPath) && (join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI);
}

bool probes(const JoinPath *join) {
    return join->innerjoinpath->param_info != nullptr;
}

bool merges_without_sort(const JoinPath *join) {
    return IsA(join, MergePath) && reinterpret_cast<const MergePath *>(join)->innersortkeys == NIL;
}

// The server prices an index as if it were on disk, and few keys may be fewer than it thinks.
bool beats_usual_plan(const Input *input, const Layout &wanted, const Path *rows) {
    constexpr double gain_over_probes = 4;
    constexpr double gain_over_index_order = 1.5;
    const RelOptInfo *fact = input->fact->rel;
    const Path *usual = input->rel->cheapest_total_path;
    const double gain = any_join_to(fact, usual, probes)                ? gain_over_probes
                        : any_join_to(fact, usual, merges_without_sort) ? gain_over_index_order
                                                                        : 1;
    return !any_join_to(fact, usual, stops_at_first_match) &&
           gain * rows->total_cost <=
               usual->total_cost + usual->rows * aggregate_cost_per_row(wanted);
}

bool calls_server(const fused::Formula &formula) {
    for (const fused::Formula *operand : each<fused::Formula>(formula.operands))
        if (calls_server(*operand))
            return true;
    return formula.kind == fused::Formula::Kind::server;
}

// The server prices md5() as it does an addition, so costs hide what is spent on rows that only the
// join above removes.
bool wastes_calls(const Input *input, const Routes *routes, const Layout &asked) {
    constexpr double most_rows_per_joined_row = 4;
    double rows = input->fact->rel->rows;
    for (const JoinRoute *route : each<JoinRoute>(routes))
        rows *= route->share_passing();
    if (rows <= most_rows_per_joined_row * input->rel->rows)
        return false;
    for (const Column *column : each<Column>(asked.columns())) {
        if (column->groups())
            continue;
        for (const TargetEntry *argument :
             each<TargetEntry>(castNode(Aggref, column->source)->args))
            if (calls_server(fused::formula_of(argument->expr)))
                return true;
    }
    return false;
}

// Only a mirror's keys could lead the shards to the same index.
bool is_better_probed(const Input *input, const Routes *routes, const List *shards) {
    for (const JoinRoute *route : each<JoinRoute>(routes))
        if (route->filters() && !route->excludes())
            return false;
    for (const AskedShard *shard : each<AskedShard>(shards))
        if (must_be_asked(shard->input))
            return false;
    return shards != NIL && any_join_to(input->fact->rel, input->rel->cheapest_total_path, probes);
}

bool guesses_groups(const Star &star, const PartialRows &rows) {
    List *keys = list_copy(rows.estimated_keys());
    for (int branch = 0; branch < rows.layout().branch_count(); ++branch)
        keys = list_concat(keys, rows.values_in(branch));
    return has_guess(star.root, keys);
}

Path *rows_of_layout(const Input *input, const Layout &wanted, const Star &star,
                     const Routes *routes, const Lowering &lowering, Path *first) {
    Path *rows = joined_path(star, routes, lowering, first);
    if (rows == nullptr)
        return nullptr;
    if (lowering.repeats_rows())
        rows = repeated_and_aggregated(star.root, wanted, rows, input->rel->rows);
    List *mirrors = NIL;
    for (const JoinRoute *route : each<JoinRoute>(routes))
        if (route->has_mirror())
            mirrors = lappend(mirrors, const_cast<Mirror *>(route->mirror));
    if (mirrors != NIL)
        rows = with_mirrors(
            star.root, mirrors, rows,
            aggregated_rows(input->level, list_make1(const_cast<Input *>(input)), wanted));
    return gated_path(star, rows);
}

Offer offer_from_star(const Input *input, const Request &request, const Star &star) {
    if (star.refusal != nullptr)
        return Offer::refusal(input, star.refusal);
    const Layout &wanted = request.layout;
    const Routes *routes = choose_routes(star, wanted);
    const Lowering lowering = Lowering::of(star, routes, wanted);
    if (lowering.refusal() != nullptr)
        return Offer::refusal(input, lowering.refusal());

    QueryLevel *fact = find_fact_inputs(input, input->fact->rel, lookup_conditions(routes));
    fact->held_back = star.first_tests;
    fact->gates = extract_actual_clauses(star.gates, true);
    fact->added_keys = lowering.rows().added_keys();
    expand_fact(star, fact);
    const FirstPhase first(fact, {lowering.rows().layout(),
                                  input->level->through == nullptr ? request.gates : NIL,
                                  request.shard_count, request.is_chosen});
    Terms terms = first.terms();
    const bool asks_all_shards = list_length(terms.shards) == list_length(foreign_inputs(fact));
    if (!asks_all_shards && lowering.rows().carried() != NIL) {
        Star uncarried = star;
        uncarried.may_carry = false;
        return offer_from_star(input, request, uncarried);
    }
    // The server's own join is better than one above plain rows that are grouped twice.
    if ((terms.shards == NIL && !terms.is_fused) || (star.expansions != NIL && !asks_all_shards))
        return {NIL, {.refusals = terms.refusals}};
    // A join that is made here does not yield the columns that its own conditions read.
    if (star.first_tests != NIL && IS_JOIN_REL(fact->rel) &&
        list_length(terms.shards) < list_length(fact->inputs))
        return Offer::refusal(input,
                              "a subquery filters a join of which some partitions are joined "
                              "here; write it as EXISTS or NOT EXISTS");
    if (is_better_probed(input, routes, terms.shards))
        return Offer::refusal(input, "the server's plan looks up a few keys in the shard's index, "
                                     "and its join cannot send them as a mirror");
    Path *rows = rows_of_layout(input, wanted, star, routes, lowering, first.path());
    if (rows == nullptr)
        return Offer::refusal(input, "the server has no way to join partial rows on its condition");

    if (terms.shards == NIL && !beats_usual_plan(input, wanted, rows))
        return Offer::refusal(input, "the join's usual plan is cheaper");
    if (terms.shards == NIL && wastes_calls(input, routes, lowering.rows().layout()))
        return Offer::refusal(input, "an aggregate's argument would be computed for many rows "
                                     "that the join removes");
    for (AskedShard *shard : each<AskedShard>(terms.shards))
        if (shard->why_keyed == nullptr)
            shard->why_keyed = why_keyed(star, routes);
    terms.routes = list_concat(route_texts(star, routes), terms.routes);
    terms.guesses_groups = terms.guesses_groups || guesses_groups(star, lowering.rows());
    Offer offer{Offer::of(rows).ways, terms};
    if (needs_row_for_no_rows(wanted))
        offer.ways =
            lappend(offer.ways, palloc_copy(Way{aggregated_rows(input->level, NIL, wanted)}));
    return offer;
}

} // namespace

Offer offer_from_join(const Input *input, const Request &request) {
    if (input->fact == nullptr)
        return {};
    if (request.layout.first_rows() != nullptr)
        return Offer::refusal(input,
                              "DISTINCT ON reads a join; apply it in a subquery, and join that");
    const Star star = find_star(input, Sets::on_shards);
    const Offer offer = offer_from_star(input, request, star);
    return offer.ways != NIL || star.expansions == NIL
               ? offer
               : offer_from_star(input, request, find_star(input, Sets::here));
}

} // namespace partials
