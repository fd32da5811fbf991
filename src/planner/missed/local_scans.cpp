#include "planner/missed/local_scans.hpp"

#include "exec/fused/cells/answers.hpp"
#include "exec/fused/node.hpp"
#include "exec/presenter.hpp"
#include "index/reader.hpp"
#include "pg/executor/access_method.hpp"
#include "pg/trees/node_kinds.hpp"
#include "pg/trees/plan_walk.hpp"
#include "pg/trees/walk.hpp"
#include "planner/settings.hpp"

extern "C" {
#include "access/genam.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
}

namespace partials {
namespace {

bool is_table_scan(const Plan *node) {
    return IsA(node, SeqScan) || IsA(node, SampleScan) || IsA(node, IndexScan) ||
           IsA(node, IndexOnlyScan) || IsA(node, BitmapHeapScan) || IsA(node, TidScan) ||
           IsA(node, TidRangeScan);
}

// The first column that the task reads outside the index's keys and measures, or null.
const Var *missing_column(const fused::Contents &contents, const fused::Task &task) {
    List *expressions = list_concat_copy(task.keys, task.conditions);
    for (const Piece *piece : each<Piece>(task.pieces))
        expressions = lappend(expressions, as_aggregate(*piece));
    const Var *missing = nullptr;
    const auto look = [&](const auto &self, Node *node) -> bool {
        if (is_expression(node) &&
            (contents.key_of(as_expr(node)) || contents.measure_of(as_expr(node))))
            return false;
        if (IsA(node, Var))
            missing = castNode(Var, node);
        return missing != nullptr ||
               any_child(node, [&](Node *child) { return self(self, child); });
    };
    if (expressions != NIL)
        look(look, as_node(expressions));
    return missing;
}

struct Shortfall {
    int nearness; // to being used
    const char *reason;
};

Shortfall shortfall_of(const LocalScan &scan, const RelOptInfo *table, Relation summary_index) {
    const fused::Task &task = *scan.task;
    const char *name = RelationGetRelationName(summary_index);
    const fused::Contents contents(summary_index, scan.node->scanrelid);
    if (!predicate_implied_by(const_cast<List *>(contents.predicate()), task.conditions, false))
        return {1, psprintf("the query's conditions do not imply those of index \"%s\"", name)};
    fused::Feeds feeds;
    feeds.lower(task.pieces);
    if (!fused::Answers(contents, task.conditions, task.keys, feeds).is_complete()) {
        const Var *column = missing_column(contents, task);
        if (column == nullptr)
            return {2, psprintf("index \"%s\" cannot compute one of the query's expressions; "
                                "create one that has it",
                                name)};
        return {2, psprintf("index \"%s\" lacks column \"%s\"; create one that has it", name,
                            get_attname(scan.table, column->varattno, false))};
    }
    if (index::statistics_of(summary_index).totals.ranges == 0)
        return {3, psprintf("index \"%s\" has summarized nothing%s", name,
                            table->allvisfrac > 0.5
                                ? " of the vacuumed table; see partials_index_status()"
                                : "; run VACUUM")};
    return {4, psprintf("index \"%s\" is estimated to spare too little of the table; see "
                        "partials_index_status()",
                        name)};
}

} // namespace

List *local_scans(const PlannedStmt *plan) {
    List *scans = NIL;
    int spare_nodes = 0; // a fallback's come right after the node that holds it
    const auto add = [&](const Plan *node) {
        if (spare_nodes > 0) {
            --spare_nodes;
            return;
        }
        const std::optional<fused::Task> task = fused::task_in(node);
        if (task || is_table_scan(node)) {
            const auto *scan = reinterpret_cast<const Scan *>(node);
            const RangeTblEntry *entry = rt_fetch(scan->scanrelid, plan->rtable);
            scans = lappend(scans, palloc_copy(LocalScan{entry->relid, entry, scan, task}));
        } else {
            for_each_plan_node(fallback_in(node), [&](const Plan * /*part*/) { ++spare_nodes; });
        }
    };
    for_each_plan_node(plan->planTree, add);
    for (const Plan *subplan : each<Plan>(plan->subplans))
        for_each_plan_node(subplan, add);
    return scans;
}

const char *why_index_is_unused(const LocalScan &scan, const RelOptInfo *table) {
    if (!scan.task || OidIsValid(scan.task->summary_index))
        return nullptr;
    Shortfall nearest{};
    for (const IndexOptInfo *candidate : each<IndexOptInfo>(table->indexlist)) {
        if (candidate->hypothetical || !index::is_summary_method(candidate->relam))
            continue;
        if (!summary_index_enabled())
            return "partials.summary_index is off";
        if (!all_visible_holds_for_every_snapshot())
            return "old_snapshot_threshold is set; set it to -1";
        Relation summary_index = index_open(candidate->indexoid, NoLock);
        if (const Shortfall own = shortfall_of(scan, table, summary_index);
            own.nearness > nearest.nearness)
            nearest = own;
        index_close(summary_index, NoLock);
    }
    return nearest.reason;
}

} // namespace partials
