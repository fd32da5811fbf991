#include "planner/verdicts.hpp"

#include "planner/settings.hpp"

extern "C" {
#include "catalog/pg_class.h"
#include "parser/parsetree.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

// Set while partials_explain plans. Queries that functions plan meanwhile are not its business.
struct Listener {
    const Query *query;
    List *verdicts;
};
Listener *listener = nullptr;

bool is_listened_to(const PlannerInfo *root) {
    while (root->parent_root != nullptr)
        root = root->parent_root;
    return listener != nullptr && listener->query == root->parse;
}

PlannerInfo *planner_of_cte(PlannerInfo *root, const RangeTblEntry *reference) {
    for (Index level = 0; level < reference->ctelevelsup; ++level)
        root = root->parent_root;
    for (int index = 0; index < list_length(root->cte_plan_ids); ++index)
        if (strcmp(nth<CommonTableExpr>(root->parse->cteList, index)->ctename,
                   reference->ctename) == 0)
            return nth<PlannerInfo>(root->glob->subroots,
                                    list_nth_int(root->cte_plan_ids, index) - 1);
    return nullptr;
}

List *foreign_tables_under(PlannerInfo *root, const RelOptInfo *rel);

// Those of a subquery, unless it aggregates them itself and has had its own verdicts.
List *foreign_tables_of_query(PlannerInfo *root) {
    List *tables = NIL;
    if (root == nullptr || is_aggregating(root->parse))
        return NIL;
    for (int index = 1; index < root->simple_rel_array_size; ++index) {
        const RelOptInfo *rel = root->simple_rel_array[index];
        if (rel != nullptr && rel->reloptkind == RELOPT_BASEREL)
            tables = list_concat(tables, foreign_tables_under(root, rel));
    }
    return tables;
}

// The OIDs of the foreign tables whose rows a table, subquery or join reads.
List *foreign_tables_under(PlannerInfo *root, const RelOptInfo *rel) {
    List *tables = NIL;
    for (RelOptInfo *base : each<RelOptInfo>(base_relations(root, rel)))
        for (const RelOptInfo *leaf : each<RelOptInfo>(leaf_relations(root, base))) {
            const RangeTblEntry *entry = planner_rt_fetch(leaf->relid, root);
            if (OidIsValid(leaf->serverid))
                tables = lappend_oid(tables, entry->relid);
            else if (entry->rtekind == RTE_SUBQUERY)
                tables = list_concat(tables, foreign_tables_of_query(leaf->subroot));
            else if (entry->rtekind == RTE_CTE && !entry->self_reference)
                tables = list_concat(tables, foreign_tables_of_query(planner_of_cte(root, entry)));
        }
    return tables;
}

// Why an input that reads foreign tables is not itself one shard.
const char *reason_for_shape(const Input *input) {
    PlannerInfo *root = input->level->root;
    if (!IS_JOIN_REL(input->rel))
        return input->rel->rtekind == RTE_CTE
                   ? "it is read through a materialized WITH query"
                   : "it is read through a subquery that does more than filter and project, or a "
                     "security barrier that keeps a condition out";
    for (const RelOptInfo *table : each<RelOptInfo>(base_relations(root, input->rel))) {
        const RangeTblEntry *entry = planner_rt_fetch(table->relid, root);
        if (foreign_tables_under(root, table) != NIL)
            continue;
        return entry->rtekind == RTE_RELATION
                   ? psprintf("it is part of a join to local table \"%s\"",
                              get_rel_name(entry->relid))
                   : psprintf("it is part of a join to \"%s\", which is computed locally",
                              entry->eref->aliasname);
    }
    return "it is part of a join that does not pair each partition, by its key, with an unpruned "
           "one on the same server";
}

const char *refusal_of(const Input *input, const Terms &terms) {
    for (const Refusal *refusal : each<Refusal>(terms.refusals))
        if (refusal->input == input)
            return refusal->reason;
    return nullptr;
}

void report(const PlannerInfo *root, Oid table, const char *reason) {
    if (is_listened_to(root))
        listener->verdicts = lappend(listener->verdicts, palloc_copy(Verdict{table, reason}));
    else if (pushdown_setting() == Pushdown::require)
        ereport(
            ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot push the aggregation down to \"%s\": %s", get_rel_name(table), reason),
            errdetail("partials.pushdown is \"require\", and this shard would send its rows."),
            errhint("partials_explain() gives the reason for each shard. "
                    "Set partials.pushdown to \"on\" to let rows be pulled."));
}

} // namespace

bool verdicts_are_wanted() {
    return listener != nullptr || pushdown_setting() == Pushdown::require;
}

void report_pulled_shards(const QueryLevel *level, const Terms &terms, const char *reason) {
    for (const Input *input : each<Input>(leaf_inputs(level))) {
        PlannerInfo *root = input->level->root;
        const List *tables = foreign_tables_under(root, input->rel);
        if (tables == NIL)
            continue;
        const char *own = input->is_foreign() ? refusal_of(input, terms) : reason_for_shape(input);
        if (own == nullptr && reason == nullptr)
            continue;
        for (int index = 0; index < list_length(tables); ++index)
            report(root, list_nth_oid(tables, index), own != nullptr ? own : reason);
    }
}

PlannedStmt *plan_with_verdicts(Query *query, const char *text, List **verdicts) {
    Listener *const outer = listener;
    Listener *const own = palloc_copy(Listener{query, NIL});
    PlannedStmt *volatile plan = nullptr;
    listener = own;
    PG_TRY();
    { plan = pg_plan_query(query, text, CURSOR_OPT_PARALLEL_OK, nullptr); }
    PG_FINALLY();
    { listener = outer; }
    PG_END_TRY();
    *verdicts = own->verdicts;
    return plan;
}

} // namespace partials
