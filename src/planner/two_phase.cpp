// The planner's steps. They run once the server has made its own paths for an aggregation:
//
//   inputs/levels.cpp       finds the partitions, children, arms and joins that are read
//   merge/merge.cpp         splits each aggregate, and so lays out the rows that inputs send
//   inputs/first_phase.cpp  asks each input for an offer
//   costs/policy.cpp        says whether the offers are worth taking
//   merge/merge_paths.cpp   merges what the inputs send
//
// If a shard takes part, the plan replaces the server's: without statistics a foreign table looks
// tiny, and costs would not tell the two apart. A plan over local tables competes on cost.
#include "planner/two_phase.hpp"

#include "exec/presenter.hpp"
#include "pg/catalog/extension.hpp"
#include "plan/rights.hpp"
#include "planner/costs/policy.hpp"
#include "planner/inputs/first_phase.hpp"
#include "planner/many_groups/paths.hpp"
#include "planner/merge/fallback_path.hpp"
#include "planner/merge/merge_paths.hpp"
#include "planner/missed/hearing.hpp"
#include "planner/paths.hpp"
#include "planner/requests/extremes.hpp"
#include "planner/settings.hpp"
#include "planner/subplans.hpp"

extern "C" {
#include "commands/extension.h"
#include "miscadmin.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "utils/regproc.h"
}

namespace partials {
namespace {

struct Outcome {
    const char *reason = nullptr; // why no input takes part
    Terms terms{};
    bool is_left_to_postgres_fdw = false;
};

// What the query itself calls, wherever that will now happen.
List *functions_called(const Grouping &grouping, const Terms &terms) {
    return add_functions_in(
        list_copy(terms.functions),
        as_node(list_make2(grouping.result->reltarget->exprs, grouping.having)));
}

// It is left to the server to refuse, or not, what the user may not call.
const char *missing_right(const List *called, const Merge &merge) {
    const Oid function = first_forbidden(add_functions_in(
        list_copy(called),
        as_node(list_make3(merge.layout.sources(), merge.target->exprs, merge.having))));
    return OidIsValid(function) ? psprintf("the user may not execute %s; grant EXECUTE on it",
                                           format_procedure(function))
                                : nullptr;
}

List *presented(const Grouping &grouping, const Merge &merge, const Request &request,
                const Terms &terms, const List *merges, List *called) {
    List *paths = NIL;
    const bool can_fall_back = !request.is_chosen && terms.is_fused;
    for (Path *path : each<Path>(merges)) {
        Path *fallback = can_fall_back ? fallback_path(grouping, merge.layout, path) : nullptr;
        if (!request.is_chosen && fallback == nullptr &&
            !groups_are_known(grouping, merge.layout, terms))
            continue;
        paths = lappend(
            paths, presenter_path(grouping.result, {path, request.gates, called, terms.subqueries,
                                                    terms.routes, fallback}));
    }
    return paths;
}

List *presented_paths(const Grouping &grouping, const Merge &merge, const Request &request,
                      const FirstPhase &first, List *called) {
    const Paging *paging = first.is_paged() ? request.paging : nullptr;
    return presented(grouping, merge, request, first.terms(),
                     merge_paths(grouping, merge, first.path(), paging), called);
}

Outcome plan(const Grouping &grouping) {
    const QueryLevel *level = grouping.level;
    RelOptInfo *result = grouping.result;
    const int shard_count = list_length(foreign_inputs(level));
    const bool spares_shards = pairing_spares_shards(level);
    if (const char *reason = shard_count == 0 && !spares_shards ? no_local_gain(grouping) : nullptr)
        return {reason};
    if (shard_count > 0 && pushdown_setting() == Pushdown::off)
        return {"partials.pushdown is off"};
    // The extension's objects are incomplete while it is created, updated or upgraded.
    if (!OidIsValid(extension_oid()) || creating_extension || IsBinaryUpgrade)
        return {"the extension is not installed in this database"};
    if (grouping.has_sets && grouping_sets_models(grouping) == NIL)
        return {"another extension has planned the grouping sets"};
    if (const char *reason = too_many_aggregates(grouping))
        return {reason};
    if (const char *reason = why_subplans_cannot_be_repeated(level->root))
        return {reason};
    const Merge merge = plan_merge(grouping);
    if (merge.refusal != nullptr)
        return {merge.refusal};
    if (const char *reason = too_many_branches(grouping, merge.layout))
        return {reason};

    // A gate over each shard would keep them from running at the same time.
    Request request{merge.layout, extract_actual_clauses(level->rel->baserestrictinfo, true),
                    shard_count, false};
    // Over local tables alone, the server's own paths are there for pages and for index probes.
    const Paging *paging = shard_count > 0 ? paging_of(grouping) : nullptr;
    request.paging = paging != nullptr && !paging->is_optional ? paging : nullptr;
    request.shortlist = shard_count > 0 ? shortlist_of(grouping) : nullptr;
    request.extremes = shard_count > 0 ? extremes_of(merge) : NIL;
    const FirstPhase offered(level, request);
    const Terms &terms = offered.terms();
    if (const char *reason = cannot_stream(terms.shards, request.paging))
        return {reason, terms};
    if (const char *reason = cannot_probe(terms.shards, grouping, merge.layout))
        return {reason, terms};
    if (const char *reason = little_reduction(terms.shards, merge.layout))
        return {reason, terms};
    const bool replaces = terms.shards != NIL || spares_shards;
    if (!replaces && (level->is_paired || !fused_scan_enabled()))
        return {nullptr, terms};
    const List *for_many =
        shard_count == 0 && !replaces ? many_groups_paths(grouping, merge, request) : NIL;
    const bool merges = replaces || terms.is_fused || merge.layout.has_values();
    if (!merges && for_many == NIL)
        return {nullptr, terms};
    if (Path *whole = replaces ? better_whole_pushdown(grouping, merge.layout) : nullptr) {
        if (pushes_regardless())
            result->pathlist = list_make1(whole);
        return {.is_left_to_postgres_fdw = true};
    }
    List *called = functions_called(grouping, terms);
    if (const char *reason = missing_right(called, merge))
        return {reason, terms};

    request.is_chosen = replaces;
    const FirstPhase first = terms.lacks_init_plans ? FirstPhase(level, request) : offered;
    List *paths = merges ? presented_paths(grouping, merge, request, first, called) : NIL;
    paths = list_concat(paths,
                        presented(grouping, merge, request, {.is_fused = true}, for_many, called));
    if (replaces && paging != nullptr && paging->is_optional) {
        // A stream may be kept only for its order, so the other path must claim none.
        Path *whole = cheapest_of(paths);
        request.paging = paging;
        const FirstPhase stream(level, request);
        if (cannot_stream(stream.terms().shards, paging) == nullptr && stream.is_paged()) {
            whole->pathkeys = NIL;
            paths = lcons(whole, presented_paths(grouping, merge, request, stream, called));
        }
    }
    if (paths == NIL && !replaces)
        return {"the number of groups is only a guess, and there is no plan to fall back on; run "
                "ANALYZE",
                terms};
    if (replaces) {
        result->pathlist = result->partial_pathlist = NIL;
        result->fdwroutine = nullptr; // or its aggregation would return, with ORDER BY or LIMIT
    }
    for (Path *path : each<Path>(paths))
        add_path(result, path);
    return {nullptr, terms};
}

} // namespace

void plan_in_two_phases(const Grouping &grouping) {
    const Outcome outcome = plan(grouping);
    if (pushdown_setting() != Pushdown::off)
        discourage_generic_plan(grouping.level);
    if (!verdicts_are_wanted())
        return;
    if (!outcome.is_left_to_postgres_fdw)
        pass_verdicts(grouping, outcome.terms, outcome.reason);
    else if (Hearing *hearing = current_hearing())
        hearing->add(NIL, true);
}

} // namespace partials
