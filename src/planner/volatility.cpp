#include "planner/volatility.hpp"

#include "pg/trees/relations.hpp"
#include "pg/trees/walk.hpp"
#include "planner/splits/split.hpp"

extern "C" {
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
}

namespace partials {
namespace {

bool lies_within(const PlannerInfo *inner, const PlannerInfo *outer) {
    while (inner != nullptr && inner != outer)
        inner = inner->parent_root;
    return inner != nullptr;
}

// The queries of a plan. Its own subqueries have been replaced by plans and parameters too.
Node *queries_of(const PlannerGlobal *all, const SubPlan *plan) {
    const PlannerInfo *subquery = nth<PlannerInfo>(all->subroots, plan->plan_id - 1);
    List *queries = NIL;
    for (const PlannerInfo *part : each<PlannerInfo>(all->subroots))
        if (lies_within(part, subquery))
            queries = lappend(queries, part->parse);
    return as_node(queries);
}

// Looks through expressions and their subqueries, planned or not.
struct Search {
    const PlannerGlobal *all;
    bool (*test)(const Node *);

    bool finds_in(Node *node) { return visit(node, this); }

    static bool visit(Node *node, void *context) {
        auto *search = static_cast<Search *>(context);
        const auto walker = as_callback<WalkerCallback>(visit);
        if (node == nullptr)
            return false;
        if (search->test(node) ||
            (IsA(node, SubPlan) && visit(queries_of(search->all, castNode(SubPlan, node)), search)))
            return true;
        return IsA(node, Query) ? query_tree_walker(castNode(Query, node), walker, search, 0)
                                : expression_tree_walker(node, walker, search);
    }
};

bool is_sample(const Node *node) {
    return IsA(node, TableSampleClause);
}

bool is_free_choice(const Node *node) {
    if (IsA(node, Aggref))
        return !ignores_order(reinterpret_cast<const Aggref *>(node));
    if (!IsA(node, Query))
        return false;
    const auto *query = reinterpret_cast<const Query *>(node);
    return query->limitCount != nullptr || query->limitOffset != nullptr || query->hasDistinctOn ||
           query->hasWindowFuncs;
}

// All that the server evaluates to make the relation's rows.
Node *definition_of(PlannerInfo *root, const RelOptInfo *rel) {
    List *parts = list_make1(rel->reltarget->exprs);
    for (const RelOptInfo *table : each<RelOptInfo>(base_relations(root, rel))) {
        const RangeTblEntry *entry = planner_rt_fetch(table->relid, root);
        // Citus keeps numbers of its own in a table's values_lists.
        List *values = entry->rtekind == RTE_VALUES ? entry->values_lists : NIL;
        parts = list_concat(parts, list_make5(entry->subquery, entry->functions, entry->tablefunc,
                                              values, entry->tablesample));
        for (const RestrictInfo *condition :
             each<RestrictInfo>(list_concat_copy(table->baserestrictinfo, table->joininfo)))
            if (bms_is_subset(condition->required_relids, rel->relids))
                parts = lappend(parts, condition->clause);
    }
    return as_node(parts);
}

} // namespace

bool has_volatile_call(const PlannerInfo *root, const void *expressions) {
    return contain_volatile_functions(as_node(expressions)) ||
           any_node(as_node(expressions), [&](Node *node) {
               return IsA(node, SubPlan) &&
                      contain_volatile_functions(queries_of(root->glob, castNode(SubPlan, node)));
           });
}

bool is_volatile_relation(PlannerInfo *root, const RelOptInfo *rel) {
    Node *definition = definition_of(root, rel);
    return has_volatile_call(root, definition) ||
           Search{root->glob, is_sample}.finds_in(definition);
}

bool chooses_rows_freely(PlannerInfo *root, const RelOptInfo *rel) {
    return Search{root->glob, is_free_choice}.finds_in(definition_of(root, rel));
}

bool reads_work_table(const PlannerInfo *root) {
    for (const RangeTblEntry *entry : each<RangeTblEntry>(root->parse->rtable))
        if (entry->rtekind == RTE_CTE && entry->self_reference)
            return true;
    return false;
}

} // namespace partials
