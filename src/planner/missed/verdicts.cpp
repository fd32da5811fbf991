#include <algorithm>
#include <limits>

#include "planner/missed/verdicts.hpp"

#include "pg/catalog/extension.hpp"
#include "planner/joins/star.hpp"
#include "planner/missed/hearing.hpp"
#include "planner/paths.hpp"
#include "planner/settings.hpp"

extern "C" {
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
}

namespace partials {
namespace {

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

// The tables that send their rows to a query's DISTINCT, and so to any aggregate above that.
struct DistinctVerdicts {
    List *verdicts;
};

// They are kept in an upper relation over range table entry 0, which the server never asks for.
void *&distinct_verdicts_of(PlannerInfo *root) {
    return fetch_upper_rel(root, UPPERREL_DISTINCT, bms_make_singleton(0))->fdw_private;
}

// Makes a Verdict for each table whose rows a table, subquery or join reads. It has a reason if a
// DISTINCT on the way has given one.
class TableFinder {
public:
    List *under(PlannerInfo *root, const RelOptInfo *rel) {
        check_stack_depth();
        List *tables = NIL;
        for (RelOptInfo *base : each<RelOptInfo>(base_relations(root, rel)))
            for (RelOptInfo *leaf : each<RelOptInfo>(leaf_relations(root, base))) {
                const RangeTblEntry *entry = planner_rt_fetch(leaf->relid, root);
                if (entry->rtekind == RTE_RELATION)
                    tables =
                        lappend(tables, palloc_copy(Verdict{entry->relid, root, leaf, nullptr}));
                else if (entry->rtekind == RTE_SUBQUERY)
                    tables = list_concat(tables, of_query(leaf->subroot));
                else if (entry->rtekind == RTE_CTE && !entry->self_reference)
                    tables = list_concat(tables, of_query(planner_of_cte(root, entry)));
            }
        return tables;
    }

private:
    // Those of a subquery, unless it aggregates them itself and has had its own verdicts.
    List *of_query(PlannerInfo *root) {
        if (root == nullptr || is_aggregating(root->parse) || list_member_ptr(seen_, root))
            return NIL;
        seen_ = lappend(seen_, root);
        if (const auto *distinct = static_cast<DistinctVerdicts *>(distinct_verdicts_of(root)))
            return list_copy(distinct->verdicts);
        List *tables = NIL;
        for (int index = 1; index < root->simple_rel_array_size; ++index) {
            const RelOptInfo *rel = root->simple_rel_array[index];
            if (rel != nullptr && rel->reloptkind == RELOPT_BASEREL)
                tables = list_concat(tables, under(root, rel));
        }
        return tables;
    }

    List *seen_ = NIL; // a chain of WITH queries may reach the first in very many ways
};

bool is_table(const Input *input) {
    return IS_SIMPLE_REL(input->rel) && input->rel->rtekind == RTE_RELATION;
}

bool is_query(const Input *input) {
    return IS_SIMPLE_REL(input->rel) &&
           (input->rel->subroot != nullptr || input->rel->rtekind == RTE_CTE);
}

const char *reason_for_subquery(const Input *input) {
    if (awaits_offset(input))
        return "it is read through a subquery whose OFFSET is a parameter, and only a plan made "
               "for the value 0 can aggregate inside that";
    if (input->rel->rtekind == RTE_CTE)
        return "it is read through a materialized WITH query; write AS NOT MATERIALIZED";
    const char *obstacle = obstacle_in_subquery(input);
    return psprintf("it is read through a subquery that %s",
                    obstacle != nullptr ? obstacle : "has a set operation other than UNION ALL");
}

const char *reason_for_dimension(PlannerInfo *root, RelOptInfo *table, const RelOptInfo *fact) {
    const char *name = names_in(root, fact);
    if (table->rtekind == RTE_CTE)
        return "it is read through a materialized WITH query, which can only be a join's "
               "dimension; "
               "write AS NOT MATERIALIZED";
    if (table->part_scheme == nullptr || !has_foreign_leaf(root, table))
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

// Each of thousands of partitions may have one, so they are listed by their first table.
class Refusals {
public:
    explicit Refusals(const List *refusals) {
        for (Refusal *refusal : each<Refusal>(refusals)) {
            const int table = first_table(refusal->input);
            while (list_length(by_table_) <= table)
                by_table_ = lappend(by_table_, NIL);
            lfirst(list_nth_cell(by_table_, table)) = lappend(nth<List>(by_table_, table), refusal);
        }
    }

    // A join's fact is asked anew with each set of routes, so its inputs are known by their tables.
    // Of the kinds of input that refuse a local table, the fused scan comes last.
    const char *reason_of(const Input *input) const {
        const int table = first_table(input);
        if (table >= list_length(by_table_))
            return nullptr;
        const char *reason = nullptr;
        for (const Refusal *refusal : each<Refusal>(nth<List>(by_table_, table)))
            if (refusal->input->level->root == input->level->root &&
                bms_equal(refusal->input->rel->relids, input->rel->relids)) {
                reason = refusal->reason;
                if (input->is_foreign() || input->fact != nullptr)
                    break;
            }
        return reason;
    }

private:
    static int first_table(const Input *input) {
        return std::max(bms_next_member(input->rel->relids, -1), 0);
    }

    List *by_table_ = NIL; // a List of Refusal for each
};

// DISTINCT is no aggregate. And the plan cache makes a generic plan just to compare its cost with
// that of the plans for known values, which it then goes on using.
bool may_pull_rows(const PlannerInfo *top, const Input *input) {
    return !is_aggregating(top->parse) ||
           (awaits_offset(input) && plan_cache_mode != PLAN_CACHE_MODE_FORCE_GENERIC_PLAN);
}

class Reporter {
public:
    Reporter(const PlannerInfo *top, const Terms &terms, bool enforces)
        : top_(top), terms_(terms), refusals_(terms.refusals), enforces_(enforces) {}

    // `reason`, if given, holds for all the level's tables.
    void report_level(const QueryLevel *level, const char *reason) {
        for (const Input *input : each<Input>(leaf_inputs(level))) {
            const bool is_asked = input->is_foreign() || input->fact != nullptr || is_table(input);
            const char *own = is_asked ? refusals_.reason_of(input) : nullptr;
            own = own != nullptr ? own : reason;
            if (input->fact != nullptr)
                report_join(input, own);
            else if (!is_asked)
                report_shape(input);
            else if (own != nullptr || !input->is_foreign())
                report(input, input->rel,
                       own != nullptr ? own : "the server's own plan is estimated to be cheaper");
        }
    }

    List *verdicts() const { return verdicts_; }

private:
    // An input that is neither a table, nor a shard, nor a join with a fact.
    void report_shape(const Input *input) {
        if (!IS_JOIN_REL(input->rel)) {
            if (is_query(input))
                report(input, input->rel, reason_for_subquery(input));
            return;
        }
        for (RelOptInfo *table : each<RelOptInfo>(base_relations(input->level->root, input->rel)))
            report(input, table, reason_for_join(input, table));
    }

    static const char *reason_for_join(const Input *join, RelOptInfo *table) {
        if (join->rel->reloptkind == RELOPT_OTHER_JOINREL)
            return OidIsValid(table->serverid)
                       ? "it is part of a join that pairs it with a partition on another server"
                       : "it is part of a join that is made partition by partition";
        if (!bms_is_empty(table->lateral_relids))
            return "it is part of a join that reads it laterally";
        for (const Input *part : each<Input>(leaf_inputs(find_fact_inputs(join, table, NIL))))
            if (is_query(part))
                return reason_for_subquery(part);
        return "it is part of a join in which no table is expected to have rows";
    }

    void report_join(const Input *join, const char *reason) {
        PlannerInfo *root = join->level->root;
        const RelOptInfo *fact = join->fact->rel;
        report_level(join->fact, reason);
        const bool is_pushed = reason == nullptr && terms_.routes != NIL;
        for (RelOptInfo *table : each<RelOptInfo>(base_relations(root, join->rel))) {
            if (bms_overlap(table->relids, fact->relids))
                continue;
            const bool is_expected = is_pushed && OidIsValid(table->serverid);
            const char *why = reason_for_dimension(root, table, fact);
            for (Verdict *verdict : each<Verdict>(finder_.under(root, table))) {
                verdict->is_notable = verdict->is_on_shard() && !is_expected;
                pass(verdict, why, is_expected || may_pull_rows(top_, join));
            }
        }
    }

    void report(const Input *input, const RelOptInfo *rel, const char *reason) {
        for (Verdict *verdict : each<Verdict>(finder_.under(input->level->root, rel)))
            pass(verdict, reason, may_pull_rows(top_, input));
    }

    void pass(Verdict *verdict, const char *reason, bool is_allowed) {
        if (verdict->reason == nullptr)
            verdict->reason = reason;
        verdicts_ = lappend(verdicts_, verdict);
        if (enforces_ && verdict->is_on_shard() && !is_allowed)
            ereport(
                ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot push the aggregation down to \"%s\": %s",
                       get_rel_name(verdict->table), verdict->reason),
                errdetail("partials.pushdown is \"require\", and this shard would send its rows."),
                errhint("partials_explain() gives the reason for each shard. "
                        "Set partials.pushdown to \"on\" to let rows be pulled."));
    }

    const PlannerInfo *top_;
    const Terms &terms_;
    Refusals refusals_;
    bool enforces_;
    TableFinder finder_;
    List *verdicts_ = NIL;
};

// A few rows that an index finds in a large table are no loss.
struct LocalSize {
    double pages = 0;
    Cost cost = 0;

    void add(const RelOptInfo *table) {
        pages += table->pages;
        cost += table->cheapest_total_path != nullptr ? table->cheapest_total_path->total_cost : 0;
    }

    bool is_large() const {
        return pages >= large_input_pages && cost >= large_input_pages * seq_page_cost;
    }
};

// A quick test for the commonest query, which should not pay for verdicts.
bool reads_only_small_tables(const PlannerInfo *root) {
    LocalSize size;
    for (int index = 1; index < root->simple_rel_array_size; ++index) {
        const RelOptInfo *rel = root->simple_rel_array[index];
        if (rel == nullptr)
            continue;
        if (OidIsValid(rel->serverid) || rel->rtekind == RTE_SUBQUERY || rel->rtekind == RTE_CTE)
            return false;
        size.add(rel);
    }
    return !size.is_large();
}

void overlook_small_tables(const Grouping &grouping, const List *verdicts) {
    LocalSize size;
    for (const Verdict *verdict : each<Verdict>(verdicts))
        if (!verdict->is_on_shard() && verdict->is_notable)
            size.add(verdict->rel);
    if (size.is_large() && !IsA(cheapest_of(grouping.result->pathlist), MinMaxAggPath))
        return;
    for (Verdict *verdict : each<Verdict>(verdicts))
        verdict->is_notable = verdict->is_notable && verdict->is_on_shard();
}

} // namespace

// The plan's range table is a shallow copy, so an entry is known by its names. The server finds an
// extreme in an index with a copy of the whole query.
bool Verdict::is_about(const RangeTblEntry *scanned) const {
    for (const MinMaxAggInfo *extreme : each<MinMaxAggInfo>(root->minmax_aggs))
        for (const RangeTblEntry *entry : each<RangeTblEntry>(extreme->subroot->parse->rtable))
            if (entry->eref == scanned->eref)
                return true;
    return planner_rt_fetch(rel->relid, root)->eref == scanned->eref;
}

Cost Verdict::most_cost() const {
    Cost cost = std::numeric_limits<Cost>::infinity();
    for (PlannerInfo *query = root; query != nullptr; query = query->parent_root)
        if (const Path *path = fetch_upper_rel(query, UPPERREL_FINAL, nullptr)->cheapest_total_path)
            cost = std::min(cost, path->total_cost);
    return cost;
}

void pass_verdicts(const Grouping &grouping, const Terms &terms, const char *reason) {
    PlannerInfo *root = grouping.level->root;
    Hearing *hearing = current_hearing();
    const bool is_asked = hearing != nullptr && hearing->is_asked;
    if ((!is_asked && reads_only_small_tables(root)) || !OidIsValid(extension_oid()))
        return;
    Reporter reporter(root, terms, !is_asked && pushdown_setting() == Pushdown::require);
    reporter.report_level(grouping.level, reason);
    if (!is_aggregating(root->parse))
        distinct_verdicts_of(root) = palloc_copy(DistinctVerdicts{reporter.verdicts()});
    if (hearing == nullptr)
        return;
    overlook_small_tables(grouping, reporter.verdicts());
    hearing->add(reporter.verdicts(), terms.shards != NIL);
}

void discourage_generic_plan(const QueryLevel *level) {
    Hearing *hearing = current_hearing();
    if (hearing == nullptr || plan_cache_mode != PLAN_CACHE_MODE_AUTO)
        return;
    for (const Input *input : each<Input>(scanned_inputs(level))) {
        if (!awaits_offset(input))
            continue;
        for (const Verdict *verdict :
             each<Verdict>(TableFinder().under(input->level->root, input->rel)))
            hearing->needs_values = hearing->needs_values || verdict->is_on_shard();
    }
}

} // namespace partials
