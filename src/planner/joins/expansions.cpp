#include "planner/joins/expansions.hpp"

#include "planner/conditions.hpp"
#include "planner/joins/hand_made.hpp"
#include "planner/paths.hpp"
#include "planner/shard_sql/finished_values.hpp"
#include "planner/shard_sql/sets.hpp"

extern "C" {
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

// NIL for anything but functions that read other tables.
List *lateral_calls(PlannerInfo *root, const RelOptInfo *table) {
    if (!IS_SIMPLE_REL(table) || table->rtekind != RTE_FUNCTION ||
        bms_is_empty(table->lateral_relids))
        return NIL;
    List *calls = NIL;
    for (const RangeTblFunction *function :
         each<RangeTblFunction>(planner_rt_fetch(table->relid, root)->functions))
        calls = lappend(calls, function->funcexpr);
    return calls;
}

// As the server would join the functions to the whole table.
Path *expanded_rows(const Star &star, List *scans) {
    Path *rows = append_path(star.root, star.fact->rel, scans);
    for (const Step *step : each<Step>(star.expansions)) {
        Path *set = step->dimension->cheapest_total_path;
        rows = hand_made_join(star.root,
                              {step->type(), rows, set,
                               list_difference_ptr(step->clauses, set->param_info->ppi_clauses)},
                              step->joined, rows->rows * set->rows);
    }
    return rows;
}

} // namespace

bool shards_have_set(const QueryLevel *fact, const RelOptInfo *table) {
    const List *calls = lateral_calls(fact->root, table);
    const List *shards = calls != NIL ? foreign_inputs(fact) : NIL;
    for (const Node *call : each<Node>(calls))
        if (!is_portable_set(call))
            return false;
    return shards != NIL && list_difference_ptr(shards, fact->inputs) == NIL;
}

bool only_expands(const Step &step) {
    for (const RestrictInfo *clause : each<RestrictInfo>(step.clauses))
        if (step.tests_result(clause))
            return false;
    return !step.is_reversed && (step.type() == JOIN_INNER || step.type() == JOIN_LEFT);
}

bool expansion_may_fail(PlannerInfo *root, const Step &step) {
    List *computed = conditions_of_set(root, step);
    for (const FuncExpr *set : each<FuncExpr>(lateral_calls(root, step.dimension))) {
        if (may_refuse_arguments(set))
            return true;
        computed = list_concat(computed, set->args);
    }
    for (const Expr *part : each<Expr>(computed))
        if (!is_safe_for_all_rows(part, maybe_unreached))
            return true;
    return false;
}

void expand_fact(const Star &star, QueryLevel *fact) {
    if (star.expansions == NIL)
        return;
    for (const Step *step : each<Step>(star.expansions))
        fact->expansions =
            lappend(fact->expansions,
                    palloc_copy(Expansion{step->dimension->relid, step->type() == JOIN_LEFT,
                                          conditions_of_set(star.root, *step)}));
    List *shards = foreign_inputs(fact);
    List *scans = NIL;
    for (const Input *input : each<Input>(list_difference_ptr(fact->inputs, shards)))
        scans = lappend(scans, input->rel->cheapest_total_path);
    if (scans == NIL)
        return;
    RelOptInfo *rest = palloc_copy(*star.core);
    rest->cheapest_total_path = expanded_rows(star, scans);
    rest->pathlist = list_make1(rest->cheapest_total_path);
    fact->inputs = lappend(shards, palloc_copy(Input{fact, rest, NIL, nullptr}));
}

List *columns_read_of_set(const Step &step) {
    List *tests = extract_actual_clauses(step.dimension->baserestrictinfo, false);
    return list_concat_copy(step.dimension->reltarget->exprs,
                            pull_var_clause(as_node(tests), PVC_INCLUDE_PLACEHOLDERS));
}

FuncExpr *lone_set_of(PlannerInfo *root, const Step &step) {
    const List *calls = lateral_calls(root, step.dimension);
    if (list_length(calls) != 1 || !IsA(linitial(calls), FuncExpr) || step.type() != JOIN_INNER)
        return nullptr;
    auto *set = nth<FuncExpr>(calls, 0);
    for (const Node *column : each<Node>(columns_read_of_set(step)))
        if (!IsA(column, Var) || reinterpret_cast<const Var *>(column)->varattno != 1)
            return nullptr;
    return set->funcretset && !type_is_rowtype(set->funcresulttype) ? set : nullptr;
}

List *conditions_of_set(PlannerInfo *root, const Step &step) {
    List *conditions = NIL;
    for (const RestrictInfo *condition : each<RestrictInfo>(in_server_order(
             root, list_concat_copy(step.dimension->baserestrictinfo, step.clauses))))
        conditions = lappend(conditions, condition->clause);
    return conditions;
}

} // namespace partials
