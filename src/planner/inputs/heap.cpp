#include "planner/inputs/heap.hpp"

#include "exec/fused/node.hpp"
#include "pg/walk.hpp"
#include "planner/fused_cost.hpp"
#include "planner/wide_values.hpp"

extern "C" {
#include "access/table.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/guc.h"
#include "utils/plancache.h"
#include "utils/rel.h"
}

namespace partials {

namespace {

bool enabled = true;

struct FusedPath {
    CustomPath base;
    List *keys;
    List *pieces;
};

bool is_plain_heap_scan(PlannerInfo *root, RelOptInfo *table) {
    if (!IS_SIMPLE_REL(table) || table->rtekind != RTE_RELATION || IS_DUMMY_REL(table) ||
        !bms_is_empty(table->lateral_relids))
        return false;
    const RangeTblEntry *entry = root->simple_rte_array[table->relid];
    if (entry->inh || entry->tablesample != nullptr)
        return false;
    Relation relation = table_open(entry->relid, NoLock);
    const bool is_heap = relation->rd_rel->relam == HEAP_TABLE_AM_OID;
    table_close(relation, NoLock);
    return is_heap;
}

// Batches change the order of evaluation, which a volatile function would notice.
bool can_evaluate(List *expressions, Index table) {
    return !contain_volatile_functions(as_node(expressions)) &&
           !any_node(as_node(expressions), [&](Node *node) {
               if (!IsA(node, Var))
                   return IsA(node, PlaceHolderVar) || IsA(node, CurrentOfExpr);
               const Var *column = castNode(Var, node);
               return static_cast<Index>(column->varno) != table || column->varattno <= 0;
           });
}

// Where nearly every row is its own group, only filtering can gain. The evaluator leaves little of
// that gain, and the estimate of how many rows pass it is usually a guess.
bool has_little_to_gain(const FusedRequest &request, const List *conditions) {
    if (request.keys == NIL || request.groups < 0.9 * request.table->rows || request.groups < 1000)
        return false;
    for (Expr *condition : each<Expr>(conditions))
        if (!fused::is_simple_condition(condition))
            return true;
    return false;
}

// A group of wide values takes kilobytes, and big-number work to emit, which only many rows repay.
bool has_costly_groups(const FusedRequest &request, const fused::Feeds &pieces) {
    constexpr double rows_to_repay = 150;
    constexpr double wide_group_bytes = 2048;
    return request.keys != NIL &&
           (request.table->rows < request.groups * rows_to_repay ||
            request.groups * wide_group_bytes > static_cast<double>(get_hash_memory_limit())) &&
           fused::expects_wide_values(request.root, pieces);
}

Plan *create_plan(PlannerInfo * /*root*/, RelOptInfo *table, CustomPath *path, List *target_list,
                  List *clauses, List * /*children*/) {
    const auto *fused = reinterpret_cast<FusedPath *>(path);
    // The server has put the clauses in security order.
    const fused::Task task{fused->keys, fused->pieces, extract_actual_clauses(clauses, false)};
    CustomScan *scan = fused::make_fused_scan(table->relid, task, path->path.pathtarget->exprs);
    scan->scan.plan.targetlist = target_list;
    return &scan->scan.plan;
}

void replan_on_change(bool value, void * /*extra*/) {
    if (value != enabled)
        ResetPlanCache();
}

const CustomPathMethods path_methods{fused::node_name, create_plan, nullptr};

} // namespace

Path *fused_scan_path(const FusedRequest &request, bool partial) {
    RelOptInfo *table = request.table;
    fused::Feeds pieces;
    if (!fused_scan_enabled() || !is_plain_heap_scan(request.root, table) ||
        !pieces.read(request.pieces))
        return nullptr;

    List *conditions = extract_actual_clauses(table->baserestrictinfo, false);
    List *expressions = list_concat_copy(conditions, request.keys);
    for (const FusedPiece *piece : each<FusedPiece>(request.pieces))
        expressions = lappend(expressions, piece->aggregate);
    if (!can_evaluate(expressions, table->relid) || has_little_to_gain(request, conditions) ||
        has_costly_groups(request, pieces))
        return nullptr;

    const bool parallel_safe =
        table->consider_parallel && is_parallel_safe(request.root, as_node(expressions));
    const int workers =
        partial && parallel_safe
            ? compute_parallel_worker(table, table->pages, -1, max_parallel_workers_per_gather)
            : 0;
    if (partial && workers <= 0)
        return nullptr;

    auto *fused = fused::make<FusedPath>();
    fused->keys = request.keys;
    fused->pieces = request.pieces;
    fused->base.methods = &path_methods;
    Path &path = fused->base.path;
    path.type = T_CustomPath;
    path.pathtype = T_CustomScan;
    path.parent = table;
    path.pathtarget = request.target;
    path.parallel_aware = partial;
    path.parallel_safe = parallel_safe;
    path.parallel_workers = workers;
    fused::cost_fused_scan(path, request, pieces);
    return &path;
}

bool fused_scan_enabled() {
    return enabled && knows_server_internals;
}

void register_fused_scan() {
    DefineCustomBoolVariable(
        "partials.fused_scan", "Lets the planner scan, filter and aggregate a table in one step.",
        nullptr, &enabled, true, PGC_USERSET, GUC_EXPLAIN, nullptr, replan_on_change, nullptr);
    fused::register_node();
}

} // namespace partials
