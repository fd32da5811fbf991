// The server decides which steps are legal and which clauses each one tests: it is asked to join
// stubs, in a copy of its planner. A dimension is one of the relations that it has planned already,
// so a whole arm of a snowflake keeps the plan that the server found for it.
#include <algorithm>
#include <tuple>

#include "planner/joins/star.hpp"

#include "pg/trees/planning.hpp"
#include "pg/trees/walk.hpp"
#include "planner/joins/columns.hpp"
#include "planner/joins/expansions.hpp"
#include "planner/joins/facts.hpp"
#include "planner/shard_sql/finished_values.hpp"
#include "planner/volatility.hpp"

extern "C" {
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "optimizer/joininfo.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
}

namespace partials {
namespace {

Relids tables_of(const PlannerInfo *root, const RelOptInfo *rel) {
    return bms_intersect(rel->relids, root->all_baserels);
}

// The relation with one path, which no foreign server, partition or worker has a part in.
RelOptInfo *stub_of(const RelOptInfo *rel, const Path *model) {
    RelOptInfo *stub = palloc_copy(*rel);
    Path *path = palloc_copy(*model);
    path->type = T_Path;
    path->pathtype = T_SeqScan;
    path->parent = stub;
    path->pathkeys = NIL;
    stub->pathlist = list_make1(path);
    stub->partial_pathlist = stub->unique_for_rels = stub->non_unique_for_rels = NIL;
    stub->serverid = InvalidOid;
    stub->fdwroutine = nullptr;
    stub->consider_parallel = stub->consider_partitionwise_join = false;
    set_cheapest(stub);
    return stub;
}

// Tables that only the fact relates to each other make nearly every pair of their rows.
bool multiplies_rows(PlannerInfo *root, const RelOptInfo *rel) {
    double largest = 0;
    for (const RelOptInfo *table : each<RelOptInfo>(base_relations(root, rel)))
        largest = std::max({largest, table->tuples, table->rows});
    return rel->rows > 2 * largest;
}

// Only the order of the server's searches keeps it from joining one side of a full join to others.
bool splits_full_join(const PlannerInfo *root, Relids tables) {
    for (const SpecialJoinInfo *join : each<SpecialJoinInfo>(root->join_info_list)) {
        Relids whole =
            bms_intersect(bms_union(join->syn_lefthand, join->syn_righthand), root->all_baserels);
        if (join->jointype == JOIN_FULL && bms_overlap(tables, whole) &&
            !bms_is_subset(whole, tables) && !bms_is_subset(tables, join->syn_lefthand) &&
            !bms_is_subset(tables, join->syn_righthand))
            return true;
    }
    return false;
}

bool may_fail(const Step &step) {
    for (const RestrictInfo *clause : each<RestrictInfo>(step.clauses))
        if (!is_safe_for_all_rows(clause->clause, maybe_unreached))
            return true;
    return !bms_is_empty(step.dimension->lateral_relids);
}

class Peeler {
public:
    Peeler(PlannerInfo *root, RelOptInfo *fact, const RelOptInfo *join)
        : root_(root), core_(stub_of(fact, fact->cheapest_total_path)),
          left_(bms_difference(tables_of(root, join), fact->relids)) {
        for (RelOptInfo *rel :
             each<RelOptInfo>(list_concat(base_relations(root, join), root->join_rel_list)))
            if (!IS_OTHER_REL(rel) && rel->cheapest_total_path != nullptr && is_left(rel))
                candidates_ = lappend(candidates_, rel);
    }

    bool is_done() const { return bms_is_empty(left_); }

    // Whole arms come first. What may fail comes last, where it meets the fewest rows.
    Step *next() {
        Step *best = nullptr;
        Rank best_rank;
        for (RelOptInfo *dimension : each<RelOptInfo>(candidates_)) {
            CHECK_FOR_INTERRUPTS();
            if (!is_left(dimension))
                continue;
            Rank rank{have_relevant_joinclause(root_, core_, dimension) ||
                          have_join_order_restriction(root_, core_, dimension),
                      !multiplies_rows(root_, dimension), true,
                      bms_num_members(tables_of(root_, dimension))};
            Step *step = best == nullptr || rank > best_rank ? step_to(dimension) : nullptr;
            std::get<2>(rank) = step != nullptr && !may_fail(*step);
            if (step != nullptr && (best == nullptr || rank > best_rank)) {
                best = step;
                best_rank = rank;
            }
        }
        return best != nullptr ? taken(best) : nullptr;
    }

    // A step to a set-returning function that a shard can join to its rows, or null.
    Step *next_expansion(const QueryLevel *fact) {
        for (RelOptInfo *table : each<RelOptInfo>(candidates_)) {
            if (!is_left(table) || !shards_have_set(fact, table))
                continue;
            if (Step *step = step_to(table); step != nullptr && only_expands(*step))
                return taken(step);
        }
        return nullptr;
    }

private:
    Step *taken(Step *step) {
        core_ = stub_of(step->joined, nth<Path>(step->joined->pathlist, 0));
        left_ = bms_difference(left_, step->dimension->relids);
        return step;
    }

    using Rank = std::tuple<bool, bool, bool, int>;

    bool is_left(const RelOptInfo *rel) const {
        return bms_is_subset(tables_of(root_, rel), left_);
    }

    // False where the server would have to make one side of a semi join unique, to join it early.
    bool find_kind(Step &step) const {
        Relids core = core_->relids;
        Relids dimension = step.dimension->relids;
        bool is_early = false;
        for (SpecialJoinInfo *join : each<SpecialJoinInfo>(root_->join_info_list)) {
            // A side that was made unique has had its semi join, and joins the rest as any other.
            if (join->jointype == JOIN_SEMI &&
                (bms_subset_compare(join->syn_righthand, dimension) == BMS_SUBSET1 ||
                 bms_subset_compare(join->syn_righthand, core) == BMS_SUBSET1))
                continue;
            const auto lies = [&](Relids left, Relids right) {
                return bms_is_subset(join->min_lefthand, left) &&
                       bms_is_subset(join->min_righthand, right);
            };
            if (lies(core, dimension) || lies(dimension, core)) {
                step.special = join;
                step.is_reversed = !lies(core, dimension);
                return true;
            }
            is_early = is_early ||
                       (join->jointype == JOIN_SEMI && (bms_equal(join->syn_righthand, core) ||
                                                        bms_equal(join->syn_righthand, dimension)));
        }
        step.special = makeNode(SpecialJoinInfo);
        step.special->jointype = JOIN_INNER;
        step.special->min_lefthand = step.special->syn_lefthand = core;
        step.special->min_righthand = step.special->syn_righthand = dimension;
        return !is_early;
    }

    Step *step_to(RelOptInfo *dimension) const {
        Step step{};
        step.dimension = dimension;
        Relids tables = bms_union(tables_of(root_, core_), tables_of(root_, dimension));
        if (!bms_is_subset(dimension->lateral_relids, core_->relids) ||
            splits_full_join(root_, tables) || !find_kind(step))
            return nullptr;
        // Estimates look up the server's other joins, but this one must be made anew.
        PlannerInfo *scratch = palloc_copy(*root_);
        scratch->join_rel_list = NIL;
        for (RelOptInfo *rel : each<RelOptInfo>(root_->join_rel_list))
            if (!IS_OTHER_REL(rel) && !bms_is_subset(tables, rel->relids))
                scratch->join_rel_list = lappend(scratch->join_rel_list, rel);
        scratch->join_rel_hash = nullptr;
        scratch->join_rel_level = nullptr;
        scratch->join_search_private = nullptr;
        step.joined =
            make_join_rel(scratch, core_, stub_of(dimension, dimension->cheapest_total_path));
        if (step.joined == nullptr || step.joined->pathlist == NIL)
            return nullptr;
        const Path *path = nth<Path>(step.joined->pathlist, 0);
        if (!IsA(path, HashPath) && !IsA(path, MergePath) && !IsA(path, NestPath))
            return nullptr;
        const auto *join = reinterpret_cast<const JoinPath *>(path);
        step.clauses = list_copy(join->joinrestrictinfo);
        // A lateral table has taken over the clauses that it can test itself.
        if (const ParamPathInfo *lateral = dimension->cheapest_total_path->param_info)
            step.clauses = list_concat_unique_ptr(step.clauses, lateral->ppi_clauses);
        return palloc_copy(step);
    }

    PlannerInfo *root_;
    RelOptInfo *core_;
    Relids left_; // the tables that are not joined yet
    List *candidates_ = NIL;
};

bool spans_steps(const Star &star, const Node *column) {
    Relids place = place_of(star.root, column);
    if (bms_is_subset(place, star.core->relids))
        return false;
    for (const Step *step : each<Step>(star.steps))
        if (bms_is_subset(place, step->dimension->relids))
            return false;
    return true;
}

// Such a placeholder is NULL in the rows that an outer join adds, which its expression may not be.
bool cannot_be_opened(const Star &star, const PlaceHolderInfo *place) {
    if (bms_is_empty(place->ph_needed) || !spans_steps(star, as_node(place->ph_var)))
        return false;
    // A lateral dimension takes its parameters from columns.
    for (const Step *step : each<Step>(star.steps))
        if (!bms_is_empty(step->dimension->lateral_relids) &&
            bms_overlap(place->ph_needed, step->dimension->relids))
            return true;
    return has_outer_joins(star.root) || !bms_is_empty(place->ph_lateral);
}

const char *refusal_of(const Star &star) {
    for (const Step *step : each<Step>(star.steps)) {
        if (has_volatile_call(star.root, extract_actual_clauses(step->clauses, false)))
            return psprintf("the condition of its join to \"%s\" is volatile; declare its "
                            "functions STABLE if they are",
                            names_in(star.root, step->dimension));
        if (!bms_is_empty(step->dimension->lateral_relids) &&
            is_volatile_relation(star.root, step->dimension))
            return psprintf("\"%s\" is lateral and volatile, so it must be computed for each row",
                            names_in(star.root, step->dimension));
    }
    for (const PlaceHolderInfo *place : each<PlaceHolderInfo>(star.root->placeholder_list))
        if (cannot_be_opened(star, place))
            return "a subquery in its join computes a value from several tables; compute that in "
                   "the outer query";
    return nullptr;
}

// The server tests these before it runs any part of the join, and so must we.
void lift_gates(Star &star) {
    if (star.steps == NIL)
        return;
    auto *last = static_cast<Step *>(llast(star.steps));
    for (RestrictInfo *clause : each<RestrictInfo>(last->clauses))
        if (clause->pseudoconstant)
            star.gates = lappend(star.gates, clause);
    last->clauses = list_difference_ptr(last->clauses, star.gates);
}

} // namespace

bool Step::tests_result(const RestrictInfo *clause) const {
    return IS_OUTER_JOIN(type()) && RINFO_IS_PUSHED_DOWN(clause, joined->relids);
}

bool Step::may_remove_facts() const {
    for (const RestrictInfo *clause : each<RestrictInfo>(clauses))
        if (tests_result(clause))
            return true;
    return type() != JOIN_FULL && (type() != JOIN_LEFT || is_reversed);
}

List *Star::columns_in(const void *expression) const {
    return pull_var_clause(as_node(opened(static_cast<const Expr *>(expression))),
                           PVC_RECURSE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS);
}

int Star::step_of(const Node *column) const {
    Relids place = place_of(root, column);
    for (int index = 0; index < list_length(steps); ++index)
        if (bms_overlap(place, nth<Step>(steps, index)->dimension->relids))
            return index;
    return -1;
}

Expr *Star::opened(const Expr *expression) const {
    if (root->placeholder_list == NIL)
        return as_expr(expression);
    return as_expr(replace_nodes(as_node(expression), [&](Node *node) -> Node * {
        if (!IsA(node, PlaceHolderVar))
            return nullptr;
        return spans_steps(*this, node) ? as_node(opened(castNode(PlaceHolderVar, node)->phexpr))
                                        : node;
    }));
}

Star find_star(const Input *input, Sets sets) {
    PlannerInfo *root = input->level->root;
    Star star{root, input->fact, input->fact->rel};
    star.first_tests = conditions_held_back(root, star.core);
    star.last_tests = castNode(List, within(input, as_node(input->level->conditions)));
    Peeler peeler(root, star.core, input->rel);
    while (Step *step = sets == Sets::on_shards ? peeler.next_expansion(star.fact) : nullptr) {
        star.expansions = lappend(star.expansions, step);
        star.core = step->joined;
    }
    while (!peeler.is_done()) {
        Step *step = peeler.next();
        if (step == nullptr) {
            star.refusal = "the other tables of its join cannot be joined to it one by one";
            return star;
        }
        star.steps = lappend(star.steps, step);
    }
    lift_gates(star);
    star.refusal = refusal_of(star);
    return star;
}

bool pairs_rows(const RestrictInfo *clause) {
    return clause->can_join &&
           (OidIsValid(clause->hashjoinoperator) || clause->mergeopfamilies != NIL);
}

const char *names_in(PlannerInfo *root, const RelOptInfo *rel) {
    StringInfoData names;
    initStringInfo(&names);
    for (const RelOptInfo *table : each<RelOptInfo>(base_relations(root, rel)))
        appendStringInfo(&names, "%s%s", names.len > 0 ? "+" : "",
                         planner_rt_fetch(table->relid, root)->eref->aliasname);
    return names.data;
}

} // namespace partials
