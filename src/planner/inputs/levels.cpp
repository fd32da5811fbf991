#include "planner/inputs/levels.hpp"

#include "pg/trees/planning.hpp"
#include "pg/trees/walk.hpp"
#include "planner/colocation/joins.hpp"
#include "planner/conditions.hpp"
#include "planner/inputs/unions.hpp"
#include "planner/joins/facts.hpp"
#include "planner/splits/row_counts.hpp"
#include "planner/splits/split.hpp"
#include "planner/volatility.hpp"

extern "C" {
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planner.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
}

namespace partials {
namespace {

// What it does besides filtering and projecting, or null. Its ORDER BY, LIMIT and OFFSET aside.
const char *further_work(const PlannerInfo *root) {
    const Query *query = root->parse;
    if (is_aggregating(query))
        return "aggregates";
    if (query->hasWindowFuncs)
        return "has a window function";
    if (query->hasTargetSRFs)
        return "returns a set from its select list; move that function to FROM";
    if (query->distinctClause != NIL)
        return "has DISTINCT";
    if (query->rowMarks != NIL)
        return "locks rows";
    return has_volatile_call(root, root->processed_tlist)
               ? "selects a volatile function; declare that STABLE if it is"
               : nullptr;
}

bool is_subquery(const RelOptInfo *rel) {
    return IS_SIMPLE_REL(rel) && rel->rtekind == RTE_SUBQUERY && rel->subroot != nullptr;
}

Node *results_of(const PlannerInfo *root) {
    return as_node(list_make2(root->processed_tlist, root->parse->havingQual));
}

// SQL promises no such thing, but queries do count on a subquery's order to choose a row.
bool heeds_order(const QueryLevel *level) {
    level = outermost(level);
    return level->root->parse->hasDistinctOn || any_node(results_of(level->root), [](Node *node) {
               return IsA(node, Aggref) && !ignores_order(castNode(Aggref, node));
           });
}

bool reads_whole_row(Node *expression) {
    return any_node(expression, [](Node *node) {
        return IsA(node, Var) && castNode(Var, node)->varattno <= 0;
    });
}

// What is read of an input. The server also asks for a row that is only counted.
Node *columns_read(const Input *input) {
    Node *asked = as_node(input->rel->reltarget->exprs);
    const PlannerInfo *root = input->level->root;
    if (input->level->through != nullptr || !reads_whole_row(asked))
        return asked;
    return within(input, as_node(pull_var_clause(with_rows_counted(root, results_of(root)),
                                                 PVC_RECURSE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
                                                     PVC_INCLUDE_PLACEHOLDERS)));
}

// The conditions that the server could not move into a subquery.
List *conditions_kept_outside(const Input *subquery) {
    return extract_actual_clauses(
        in_server_order(subquery->level->root, subquery->rel->baserestrictinfo), false);
}

// The path's input, if all that it does is to order or project that.
const Path *reordered_input(const Path *path) {
    if (IsA(path, SortPath) || IsA(path, IncrementalSortPath))
        return reinterpret_cast<const SortPath *>(path)->subpath;
    if (IsA(path, GatherMergePath))
        return reinterpret_cast<const GatherMergePath *>(path)->subpath;
    return IsA(path, ProjectionPath) ? reinterpret_cast<const ProjectionPath *>(path)->subpath
                                     : nullptr;
}

// The scan, join or set operation that makes a plain subquery's rows.
RelOptInfo *source_of_rows(PlannerInfo *subquery) {
    const Path *rows = fetch_upper_rel(subquery, UPPERREL_FINAL, nullptr)->cheapest_total_path;
    while (IS_UPPER_REL(rows->parent) && reordered_input(rows) != nullptr)
        rows = reordered_input(rows);
    return rows->parent;
}

Node *with_columns(Node *expression, const List *columns) {
    return replace_nodes(expression, [&](Node *node) {
        return IsA(node, Var) ? deep_copy(nth<Node>(columns, castNode(Var, node)->varattno - 1))
                              : nullptr;
    });
}

// An expression over a subquery's outputs, rewritten over what it reads.
Node *into_subquery(const PlannerInfo *subquery, Node *expression) {
    List *outputs = NIL;
    for (const TargetEntry *output : each<TargetEntry>(subquery->parse->targetList))
        outputs = lappend(outputs, output->expr);
    return with_columns(expression, outputs);
}

QueryLevel *find_level(PlannerInfo *root, RelOptInfo *rel, const Input *through);
Node *without_placeholders(const PlannerInfo *root, Node *expression);

void add_input(QueryLevel *level, RelOptInfo *rel, List *union_columns) {
    Input *input = palloc_copy(Input{level, rel, union_columns, nullptr});
    if (is_subquery(rel) && obstacle_in_subquery(input) == nullptr)
        input->inside = find_level(rel->subroot, source_of_rows(rel->subroot), input);
    else if (rel->reloptkind == RELOPT_JOINREL &&
             (!input->is_foreign() || join_tests_subquery(level->root, rel)))
        input->fact = fact_of_join(input);
    level->inputs = lappend(level->inputs, input);
}

QueryLevel *with_leaves(QueryLevel *level) {
    for (RelOptInfo *leaf : each<RelOptInfo>(leaf_relations(level->root, level->rel)))
        add_input(level, leaf, NIL);
    return level;
}

// Null for a subquery whose rows come from some step other than a scan, join or UNION ALL.
QueryLevel *find_level(PlannerInfo *root, RelOptInfo *rel, const Input *through) {
    check_stack_depth();
    admit_table_zero(root);
    RelOptInfo *paired = IS_JOIN_REL(rel) ? join_by_partition(root, rel) : nullptr;
    QueryLevel *level = palloc_copy(
        QueryLevel{root, paired != nullptr ? paired : rel, through, NIL, NIL, paired != nullptr});
    if (through != nullptr) {
        List *outside = list_concat(conditions_kept_outside(through), outer_conditions(through));
        // A placeholder names relations by their numbers in its own query.
        Node *plain = without_placeholders(through->level->root, as_node(outside));
        level->conditions = castNode(List, into_subquery(root, plain));
    }
    if (through != nullptr && IS_UPPER_REL(rel)) {
        for (const UnionArm *arm : each<UnionArm>(union_arms(root)))
            add_input(level, arm->rel, arm->columns);
        return level->inputs != NIL ? level : nullptr;
    }
    const bool is_tested_above =
        contain_subplans(as_node(level->conditions)) && has_foreign_leaf(root, level->rel);
    if (!is_tested_above && conditions_held_back(root, level->rel) == NIL)
        return with_leaves(level);
    Input *tested = palloc_copy(Input{level, level->rel, NIL, nullptr});
    tested->fact = find_fact_inputs(tested, level->rel, NIL);
    level->inputs = list_make1(tested);
    return level;
}

// Without outer joins a placeholder only tells grouping sets' keys apart, which the merge does.
Node *without_placeholders(const PlannerInfo *root, Node *expression) {
    if (root->join_info_list != NIL)
        return expression;
    return replace_nodes(expression, [&](Node *node) {
        return IsA(node, PlaceHolderVar)
                   ? without_placeholders(root, as_node(castNode(PlaceHolderVar, node)->phexpr))
                   : nullptr;
    });
}

// The arm of a UNION ALL may have a collation of its own, but the query's decides the groups.
Expr *with_collation_of(const Expr *original, Node *translated) {
    const Oid collation = exprCollation(as_node(original));
    if (exprCollation(translated) == collation)
        return as_expr(translated);
    return as_expr(makeRelabelType(as_expr(translated), exprType(translated),
                                   exprTypmod(translated), collation, COERCE_IMPLICIT_CAST));
}

} // namespace

QueryLevel *find_inputs(PlannerInfo *root, RelOptInfo *rel) {
    return find_level(root, rel, nullptr);
}

QueryLevel *find_fact_inputs(const Input *join, RelOptInfo *fact, List *conditions) {
    return with_leaves(
        palloc_copy(QueryLevel{join->level->root, fact, nullptr, conditions, NIL, false, join}));
}

const QueryLevel *outermost(const QueryLevel *level) {
    return level->through != nullptr ? outermost(level->through->level) : level;
}

List *leaf_inputs(const QueryLevel *level) {
    List *found = NIL;
    for (Input *input : each<Input>(level->inputs))
        found = input->inside != nullptr ? list_concat(found, leaf_inputs(input->inside))
                                         : lappend(found, input);
    return found;
}

List *scanned_inputs(const QueryLevel *level) {
    List *found = NIL;
    for (Input *input : each<Input>(leaf_inputs(level)))
        found = input->fact != nullptr ? list_concat(found, scanned_inputs(input->fact))
                                       : lappend(found, input);
    return found;
}

List *foreign_inputs(const QueryLevel *level) {
    List *found = NIL;
    for (Input *input : each<Input>(scanned_inputs(level)))
        if (input->is_foreign())
            found = lappend(found, input);
    return found;
}

const char *obstacle_in_subquery(const Input *input) {
    const RelOptInfo *rel = input->rel;
    Query *query = rel->subroot->parse;
    if (const char *work = further_work(rel->subroot))
        return work;
    if (limit_needed(query))
        return query->limitCount != nullptr ? "has a LIMIT" : "has an OFFSET";
    if (query->sortClause != NIL && heeds_order(input->level))
        return "sorts rows whose order may matter; drop its ORDER BY if any order will do";
    const List *kept = conditions_kept_outside(input);
    if (kept != NIL && query->setOperations == nullptr &&
        planner_rt_fetch(rel->relid, input->level->root)->security_barrier)
        return "is a security barrier, and keeps out a condition that is not leakproof";
    Node *used =
        as_node(list_make3(const_cast<List *>(kept), columns_read(input), outer_conditions(input)));
    if (has_volatile_call(input->level->root, used))
        return "is tested by a volatile function; declare that STABLE if it is";
    return reads_whole_row(used) ? "is read as a whole row; name its columns" : nullptr;
}

bool awaits_offset(const Input *input) {
    if (!is_subquery(input->rel) || further_work(input->rel->subroot) != nullptr)
        return false;
    const Query *query = input->rel->subroot->parse;
    return query->limitCount == nullptr && any_node(query->limitOffset, [](Node *node) {
               return IsA(node, Param) && castNode(Param, node)->paramkind == PARAM_EXTERN;
           });
}

Node *translate(const QueryLevel *level, const Node *expression) {
    if (level->through == nullptr || expression == nullptr)
        return as_node(expression);
    if (IsA(expression, List)) {
        List *translated = NIL;
        for (const Node *member : each<Node>(reinterpret_cast<const List *>(expression)))
            translated = lappend(translated, translate(level, member));
        return as_node(translated);
    }
    return into_subquery(level->root,
                         as_node(translate_for_scan(level->through, as_expr(expression))));
}

Node *translate(const Input *input, const Node *expression) {
    return within(input, translate(input->level, expression));
}

Node *within(const Input *input, const Node *expression) {
    const QueryLevel *level = input->level;
    Node *translated = as_node(expression);
    if (input->rel != level->rel && IS_UPPER_REL(level->rel))
        return with_columns(translated, input->union_columns);
    if (bms_is_subset(level->rel->relids, input->rel->relids))
        return translated;
    return for_descendant(level->root, translated, input->rel, level->rel);
}

List *outer_conditions(const Input *input) {
    return castNode(List, without_placeholders(input->level->root,
                                               within(input, as_node(input->level->conditions))));
}

Expr *translate_for_scan(const Input *input, const Expr *expression) {
    return with_collation_of(
        expression,
        without_placeholders(input->level->root, translate(input, as_node(expression))));
}

Expr *translate_for_join(const Input *input, const Expr *expression) {
    return with_collation_of(expression, translate(input, as_node(expression)));
}

} // namespace partials
