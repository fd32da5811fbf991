#include "planner/verdicts.hpp"

#include "planner/joins/star.hpp"
#include "planner/settings.hpp"

extern "C" {
#include "catalog/pg_class.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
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

// The shards that send their rows to a query's DISTINCT, and so to any aggregate above that.
struct DistinctVerdicts {
    List *verdicts;
};

// They are kept in an upper relation over range table entry 0, which the server never asks for.
void *&distinct_verdicts_of(PlannerInfo *root) {
    return fetch_upper_rel(root, UPPERREL_DISTINCT, bms_make_singleton(0))->fdw_private;
}

List *foreign_tables_under(PlannerInfo *root, const RelOptInfo *rel);

// Those of a subquery, unless it aggregates them itself and has had its own verdicts.
List *foreign_tables_of_query(PlannerInfo *root) {
    List *tables = NIL;
    if (root == nullptr || is_aggregating(root->parse))
        return NIL;
    if (const auto *distinct = static_cast<DistinctVerdicts *>(distinct_verdicts_of(root)))
        return distinct->verdicts;
    for (int index = 1; index < root->simple_rel_array_size; ++index) {
        const RelOptInfo *rel = root->simple_rel_array[index];
        if (rel != nullptr && rel->reloptkind == RELOPT_BASEREL)
            tables = list_concat(tables, foreign_tables_under(root, rel));
    }
    return tables;
}

// A Verdict for each foreign table whose rows a table, subquery or join reads. It has a reason if a
// DISTINCT on the way has given one.
List *foreign_tables_under(PlannerInfo *root, const RelOptInfo *rel) {
    List *tables = NIL;
    for (RelOptInfo *base : each<RelOptInfo>(base_relations(root, rel)))
        for (const RelOptInfo *leaf : each<RelOptInfo>(leaf_relations(root, base))) {
            const RangeTblEntry *entry = planner_rt_fetch(leaf->relid, root);
            if (OidIsValid(leaf->serverid))
                tables = lappend(tables, palloc_copy(Verdict{entry->relid, nullptr}));
            else if (entry->rtekind == RTE_SUBQUERY)
                tables = list_concat(tables, foreign_tables_of_query(leaf->subroot));
            else if (entry->rtekind == RTE_CTE && !entry->self_reference)
                tables = list_concat(tables, foreign_tables_of_query(planner_of_cte(root, entry)));
        }
    return tables;
}

// Why an input that reads foreign tables is not itself one shard.
const char *reason_for_shape(const Input *input) {
    if (awaits_offset(input))
        return "it is read through a subquery whose OFFSET is a parameter, and only a plan made "
               "for the value 0 can aggregate inside that";
    if (!IS_JOIN_REL(input->rel))
        return input->rel->rtekind == RTE_CTE
                   ? "it is read through a materialized WITH query"
                   : "it is read through a subquery that does more than filter and project, or a "
                     "security barrier that keeps a condition out";
    if (input->rel->reloptkind == RELOPT_OTHER_JOINREL)
        return "it is part of a join that pairs it with a partition on another server";
    return "it is part of a join that reads it through a materialized WITH query, laterally, or "
           "through a subquery that does more than filter and project";
}

const char *reason_for_dimension(PlannerInfo *root, const RelOptInfo *table,
                                 const RelOptInfo *fact) {
    const char *name = names_in(root, fact);
    if (table->rtekind == RTE_CTE)
        return "it is read through a materialized WITH query, which can only be a join's dimension";
    if (table->part_scheme == nullptr)
        return psprintf("it is a dimension of the join to \"%s\", and is read whole", name);
    if (table->part_scheme == fact->part_scheme &&
        (reads_whole_rows(table) || reads_whole_rows(fact)))
        return psprintf("its join to \"%s\" cannot pair partitions whose whole rows are read; "
                        "name their columns",
                        name);
    return psprintf("its join to \"%s\" does not pair each partition, by its key, with an unpruned "
                    "one on the same server",
                    name);
}

// A join's fact is asked anew with each set of routes, so its inputs are known by their tables.
const char *refusal_of(const Input *input, const Terms &terms) {
    for (const Refusal *refusal : each<Refusal>(terms.refusals))
        if (refusal->input->level->root == input->level->root &&
            bms_equal(refusal->input->rel->relids, input->rel->relids))
            return refusal->reason;
    return nullptr;
}

// DISTINCT is no aggregate. And the plan cache makes a generic plan just to compare its cost with
// that of the plans for known values, which it then goes on using.
bool may_pull_rows(const PlannerInfo *top, const Input *input) {
    return !is_aggregating(top->parse) ||
           (awaits_offset(input) && plan_cache_mode != PLAN_CACHE_MODE_FORCE_GENERIC_PLAN);
}

class Reporter {
public:
    Reporter(const PlannerInfo *top, const Terms &terms) : top_(top), terms_(terms) {}

    // `reason`, if given, holds for all the level's shards.
    void report_level(const QueryLevel *level, const char *reason) {
        for (const Input *input : each<Input>(leaf_inputs(level))) {
            const bool is_asked = input->is_foreign() || input->fact != nullptr;
            const char *own = is_asked ? refusal_of(input, terms_) : reason_for_shape(input);
            own = own != nullptr ? own : reason;
            if (input->fact != nullptr)
                report_join(input, own);
            else if (own != nullptr)
                report(input->level->root, input->rel, own, may_pull_rows(top_, input));
        }
    }

    List *verdicts() const { return verdicts_; }

private:
    void report_join(const Input *join, const char *reason) {
        PlannerInfo *root = join->level->root;
        const RelOptInfo *fact = join->fact->rel;
        report_level(join->fact, reason);
        const bool is_pushed = reason == nullptr && terms_.routes != NIL;
        for (const RelOptInfo *table : each<RelOptInfo>(base_relations(root, join->rel))) {
            if (bms_overlap(table->relids, fact->relids))
                continue;
            const bool is_lone = OidIsValid(table->serverid);
            report(root, table, reason_for_dimension(root, table, fact),
                   (is_lone && is_pushed) || may_pull_rows(top_, join));
        }
    }

    void report(PlannerInfo *root, const RelOptInfo *rel, const char *reason, bool is_allowed) {
        for (Verdict *verdict : each<Verdict>(foreign_tables_under(root, rel))) {
            if (verdict->reason == nullptr)
                verdict->reason = reason;
            verdicts_ = lappend(verdicts_, verdict);
            if (is_listened_to(top_))
                listener->verdicts = lappend(listener->verdicts, verdict);
            else if (pushdown_setting() == Pushdown::require && !is_allowed)
                refuse_query(*verdict);
        }
    }

    static void refuse_query(const Verdict &verdict) {
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot push the aggregation down to \"%s\": %s",
                       get_rel_name(verdict.table), verdict.reason),
                errdetail("partials.pushdown is \"require\", and this shard would send its rows."),
                errhint("partials_explain() gives the reason for each shard. "
                        "Set partials.pushdown to \"on\" to let rows be pulled."));
    }

    const PlannerInfo *top_;
    const Terms &terms_;
    List *verdicts_ = NIL;
};

} // namespace

bool verdicts_are_wanted() {
    return listener != nullptr || pushdown_setting() == Pushdown::require;
}

void report_pulled_shards(const QueryLevel *level, const Terms &terms, const char *reason) {
    Reporter reporter(level->root, terms);
    reporter.report_level(level, reason);
    if (!is_aggregating(level->root->parse))
        distinct_verdicts_of(level->root) = palloc_copy(DistinctVerdicts{reporter.verdicts()});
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
