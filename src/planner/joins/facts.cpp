#include <algorithm>

#include "planner/joins/facts.hpp"

#include "pg/trees/walk.hpp"
#include "planner/colocation/joins.hpp"
#include "planner/conditions.hpp"
#include "planner/costs/policy.hpp"
#include "planner/joins/columns.hpp"
#include "planner/volatility.hpp"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
}

namespace partials {
namespace {

// How much more a row counts if it has to be fetched, and if an aggregate reads its table.
constexpr double weight_of_foreign_row = 20;
constexpr double weight_of_aggregated_row = 4;

// A table that is spread over shards is taken to be larger than any that is not.
constexpr double weight_of_sharding = 1e12;

bool is_aggregated(PlannerInfo *root, const RelOptInfo *rel) {
    Node *results = as_node(list_make2(root->processed_tlist, root->parse->havingQual));
    return any_node(results, [&](Node *node) {
        return IsA(node, Aggref) && bms_overlap(pull_varnos(root, node), rel->relids);
    });
}

// Zero if no input could be a shard or a fused scan.
double weight_of(const QueryLevel *level) {
    const List *inputs = scanned_inputs(level);
    const bool aggregated = is_aggregated(level->root, level->rel);
    double weight = 0;
    for (const Input *input : each<Input>(inputs)) {
        const double rows = std::max(input->rel->tuples, input->rel->rows);
        if (!input->is_foreign()) {
            weight += IS_SIMPLE_REL(input->rel) && input->rel->rtekind == RTE_RELATION ? rows : 0;
            continue;
        }
        const bool is_alone = input->rel == level->rel;
        const bool is_large = !is_alone || (aggregated && !has_statistics(input));
        weight += rows * (is_large ? weight_of_sharding : weight_of_foreign_row);
    }
    return weight * (aggregated ? weight_of_aggregated_row : 1);
}

List *held_back_in(PlannerInfo *root, const RelOptInfo *table) {
    List *held = NIL;
    Index first_level = 0;
    for (const RestrictInfo *condition :
         each<RestrictInfo>(in_server_order(root, table->baserestrictinfo))) {
        Node *test = as_node(condition->clause);
        if (has_volatile_call(root, test))
            return NIL;
        const bool waits = held != NIL && (condition->security_level > first_level
                                               ? contain_leaked_vars(test)
                                               : may_fail_on_a_row(condition->clause));
        if (condition->pseudoconstant || (!waits && !contain_subplans(test)))
            continue;
        first_level = held == NIL ? condition->security_level : first_level;
        held = lappend(held, test);
    }
    return held;
}

// True if a table's conditions might as well be tested after the shards' join.
bool can_wait_for(const PlannerInfo *root, const RelOptInfo *join, const RelOptInfo *table) {
    for (const SpecialJoinInfo *special : each<SpecialJoinInfo>(root->join_info_list))
        if (bms_overlap(table->relids, special->syn_righthand) ||
            (special->jointype == JOIN_FULL && bms_overlap(table->relids, special->syn_lefthand)))
            return false;
    for (const RestrictInfo *clause : each<RestrictInfo>(table->joininfo))
        if (bms_is_subset(clause->required_relids, join->relids) &&
            may_fail_on_a_row(clause->clause))
            return false;
    return true;
}

// An expression of the aggregate's query, as the fact's own query would have it; or null.
Expr *below_joins(const QueryLevel *level, const Expr *expression) {
    level = outermost(level);
    if (level->join == nullptr)
        return as_expr(expression);
    const Expr *above = below_joins(level->join->level, expression);
    return above != nullptr
               ? over_fact(level->root, level->rel, translate_for_join(level->join, above))
               : nullptr;
}

} // namespace

QueryLevel *fact_of_join(const Input *join) {
    PlannerInfo *root = join->level->root;
    QueryLevel *heaviest = nullptr;
    double most = 0;
    for (RelOptInfo *table : each<RelOptInfo>(base_relations(root, join->rel))) {
        if (!bms_is_empty(table->lateral_relids))
            continue;
        QueryLevel *level = find_fact_inputs(join, table, NIL);
        if (const double weight = weight_of(level); weight > most) {
            heaviest = level;
            most = weight;
        }
    }
    RelOptInfo *together =
        heaviest != nullptr ? largest_join_on_shards(root, heaviest->rel) : nullptr;
    return together != nullptr ? find_fact_inputs(join, together, NIL) : heaviest;
}

List *conditions_held_back(PlannerInfo *root, RelOptInfo *fact) {
    if (root->glob->subplans == NIL || !has_foreign_leaf(root, fact))
        return NIL;
    List *held = NIL;
    for (const RelOptInfo *table : each<RelOptInfo>(base_relations(root, fact)))
        if (table == fact || can_wait_for(root, fact, table))
            held = list_concat(held, held_back_in(root, table));
    return held;
}

List *keys_added_for(const Input *input) {
    List *sets = NIL;
    for (const List *added : each<List>(outermost(input->level)->added_keys)) {
        List *set = NIL;
        for (const Expr *key : each<Expr>(added))
            set = lappend(set, translate_for_scan(input, key));
        sets = lappend(sets, set);
    }
    return sets;
}

Expr *translate_through_joins(const Input *input, const Expr *expression) {
    const Expr *own = below_joins(input->level, expression);
    return own != nullptr ? translate_for_scan(input, own) : nullptr;
}

} // namespace partials
