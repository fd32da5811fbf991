// An ordinary table: it gets a fused scan where that is cheaper than its usual plan. The scan
// reads through one of its summary indexes where that is cheaper still.
#include "exec/fused/node.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"
#include "planner/conditions.hpp"
#include "planner/costs/estimate.hpp"
#include "planner/costs/fused_cost.hpp"
#include "planner/costs/merge_cost.hpp"
#include "planner/costs/wide_values.hpp"
#include "planner/inputs/offer.hpp"
#include "planner/inputs/summary_index.hpp"
#include "planner/joins/facts.hpp"
#include "planner/mirrors/registry.hpp"
#include "planner/paths.hpp"
#include "planner/settings.hpp"
#include "planner/subplans.hpp"
#include "planner/volatility.hpp"

extern "C" {
#include "access/table.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/rel.h"
}

namespace partials {
namespace {

struct FusedPath {
    CustomPath base;
    fused::Scan scan;
};

Plan *make_plan(PlannerInfo *root, RelOptInfo *table, CustomPath *path, List *target_list,
                List * /*clauses*/, List * /*children*/) {
    fused::Scan scan = reinterpret_cast<FusedPath *>(path)->scan;
    scan.task = with_subplans_chosen(root, table, scan.task,
                                     fused::share_of_each_process(path->path.parallel_workers));
    CustomScan *plan = fused::make_fused_scan(
        table->relid, scan.task, fused::stakes_of(path->path, scan), path->path.pathtarget->exprs);
    plan->scan.plan.targetlist = target_list;
    return &plan->scan.plan;
}

const CustomPathMethods path_methods{fused::node_name, make_plan, nullptr};

bool is_local_table(const Input *input) {
    return IS_SIMPLE_REL(input->rel) && input->rel->rtekind == RTE_RELATION &&
           !input->is_foreign() && input->fact == nullptr;
}

// Why the table's pages cannot simply be read in turn, or null.
const char *no_plain_heap_scan(PlannerInfo *root, RelOptInfo *table) {
    const RangeTblEntry *entry = root->simple_rte_array[table->relid];
    if (!bms_is_empty(table->lateral_relids))
        return "the table is read laterally";
    if (entry->inh)
        return "the table is read together with its children";
    if (entry->tablesample != nullptr)
        return "the table is sampled";
    Relation relation = table_open(entry->relid, NoLock);
    const bool is_heap = relation->rd_rel->relam == HEAP_TABLE_AM_OID;
    table_close(relation, NoLock);
    return is_heap ? nullptr : "the table's access method is not heap";
}

fused::Scan scan_for(const Input *input, const Layout &layout, const List *columns) {
    PlannerInfo *root = input->level->root;
    const auto own = [&](const Expr *expression) { return translate_for_scan(input, expression); };
    fused::Task task{};
    task.conditions = list_concat(
        extract_actual_clauses(in_server_order(root, input->rel->baserestrictinfo), false),
        outer_conditions(input));
    List *keys = NIL;
    List *values = NIL;
    for (const Column *column : each<Column>(columns)) {
        if (column->role == Column::Role::key)
            keys = lappend(keys, own(column->source));
        else if (column->role == Column::Role::value)
            values = lappend(values, own(column->source));
        else
            task.pieces = lappend(task.pieces, palloc_copy(column->piece->rewritten(own)));
    }
    task.keys = list_concat_copy(keys, values);
    RelOptInfo *table = after_lookups(input);
    double groups = estimate_groups_of_values(root, keys, values, table->rows);
    if (const List *added = keys_added_for(input))
        groups = std::max(groups, estimate_independent_groups(root, task.keys, added, table->rows));
    return {root, table, task, layout, groups};
}

Node *expressions_of(const fused::Task &task) {
    List *expressions = list_concat_copy(task.conditions, task.keys);
    for (const Piece *piece : each<Piece>(task.pieces))
        expressions = lappend(expressions, as_aggregate(*piece));
    return as_node(expressions);
}

const char *beyond_ordinary_columns(Node *expressions, Index table) {
    const char *reason = nullptr;
    any_node(expressions, [&](Node *node) {
        const Var *column = IsA(node, Var) ? castNode(Var, node) : nullptr;
        if (IsA(node, PlaceHolderVar) || IsA(node, CurrentOfExpr) ||
            (column != nullptr && static_cast<Index>(column->varno) != table))
            reason = "an expression reads a value from outside the table";
        else if (column != nullptr && column->varattno == 0)
            reason = "an expression reads a whole row; name its columns";
        else if (column != nullptr && column->varattno < 0)
            reason = "an expression reads a system column";
        return reason != nullptr;
    });
    return reason;
}

// Where nearly every row is its own group, only filtering can gain. The evaluator leaves little of
// that gain, and the estimate of how many rows pass it is usually a guess.
bool has_little_to_gain(const fused::Scan &scan) {
    if (scan.task.keys == NIL || scan.groups < 0.9 * scan.table->rows || scan.groups < 1000)
        return false;
    for (Expr *condition : each<Expr>(scan.task.conditions))
        if (!fused::is_simple_condition(condition))
            return true;
    return false;
}

// A group of wide values takes kilobytes, and big-number work to emit, which only many rows repay.
bool has_costly_groups(const fused::Scan &scan, const fused::Feeds &feeds) {
    constexpr double rows_to_repay = 150;
    constexpr double wide_group_bytes = 2048;
    return scan.task.keys != NIL &&
           (scan.table->rows < scan.groups * rows_to_repay ||
            scan.groups * wide_group_bytes > static_cast<double>(get_hash_memory_limit())) &&
           fused::expects_wide_values(scan.root, feeds);
}

// From the stand-ins of the scan's columns to its own names for them.
fused::Criteria over_outputs(fused::Criteria criteria, const List *columns, const List *names) {
    const auto name_of = [&](Node *node) -> Node * {
        for (int index = 0; index < list_length(columns); ++index)
            if (equal(node, nth<Column>(columns, index)->stand_in))
                return nth<Node>(names, index);
        return nullptr;
    };
    criteria.having = castNode(List, replace_nodes(as_node(criteria.having), name_of));
    criteria.sort_keys = castNode(List, replace_nodes(as_node(criteria.sort_keys), name_of));
    return criteria;
}

// Widens a branch's rows to the whole layout.
Path *with_null_columns(PlannerInfo *root, Path *path, const Layout &layout, int branch) {
    if (layout.branch_count() == 1)
        return path;
    PathTarget *target = create_empty_pathtarget();
    int next = 0;
    for (const Column *column : each<Column>(layout.columns()))
        add_column_to_pathtarget(target,
                                 column->is_in(branch) ? nth<Expr>(path->pathtarget->exprs, next++)
                                                       : null_like(column->stand_in),
                                 0);
    target->width = path->pathtarget->width;
    return &create_projection_path(root, path->parent, path, target)->path;
}

// What the table's rows would cost in an Agg node, which groups by all the values at once.
Cost usual_cost(const Input *input, const Layout &layout) {
    const Path *usual = input->rel->cheapest_total_path;
    List *expressions = list_copy(input->level->conditions);
    QualCost calls{};
    for (const Column *column : each<Column>(layout.columns())) {
        if (column->groups()) {
            calls.per_tuple += cpu_operator_cost;
            expressions = lappend(expressions, column->source);
        } else {
            const Aggref *call = castNode(Aggref, column->source);
            expressions = lappend(lappend(expressions, call->args), call->aggfilter);
            add_function_cost(input->level->root, fused::AggregateDefinition(call).transition,
                              nullptr, &calls);
        }
    }
    QualCost cost;
    cost_qual_eval(&cost, expressions, input->level->root);
    // The groups of several branches multiply each other, so that hardly two rows share one.
    const Cost per_branch = layout.branch_count() > 1 ? 2 * cpu_tuple_cost : 0;
    return usual->total_cost + cost.startup +
           usual->rows * (cost.per_tuple + calls.per_tuple + cpu_operator_cost +
                          layout.branch_count() * per_branch);
}

void choose_index(fused::Scan &scan, const fused::Feeds &feeds) {
    const auto path_with = [&](const fused::IndexUse &use) {
        fused::Scan trial = scan;
        trial.use = use;
        Path path{};
        fused::cost_fused_scan(path, trial, feeds);
        return path;
    };
    for (const fused::IndexUse *use : each<fused::IndexUse>(summary_index_uses(scan, feeds))) {
        Path candidate = path_with(*use);
        Path best = path_with(scan.use);
        if (compare_path_costs(&candidate, &best, TOTAL_COST) < 0)
            scan.use = *use;
    }
    scan.task.summary_index = scan.use.index;
}

// Plans the scan of one branch. Returns why there is none, or null.
const char *plan_branch(const Input *input, const Request &request, int branch, Way &way) {
    const Layout &layout = request.layout;
    const List *columns = layout.columns_in(branch);
    fused::Scan scan = scan_for(input, layout, columns);
    RelOptInfo *table = scan.table;
    fused::Feeds feeds;
    if (!feeds.lower(scan.task.pieces))
        return "the fused scan cannot compute one of the aggregates";
    Node *expressions = expressions_of(scan.task);
    // Batches change the order of evaluation, which a volatile function would notice.
    if (has_volatile_call(scan.root, expressions))
        return "a condition calls a volatile function; declare it STABLE if it is";
    if (const char *reason = beyond_ordinary_columns(expressions, table->relid))
        return reason;
    if (has_little_to_gain(scan))
        return "statistics predict little reduction: nearly each row is a group; if that is wrong, "
               "run ANALYZE";
    if (has_costly_groups(scan, feeds))
        return "statistics predict too many groups for values of so many digits; round them";
    // A key's stand-in will not do as its name. It may be of an outer query, where the same numbers
    // mean another column, and `key > 0` in HAVING would be taken for a like condition of the scan.
    PathTarget *outputs = by_position(stand_in_target(scan.root, columns));
    if (request.whole != nullptr) {
        if (!fused::can_be_whole(scan.task.keys, feeds))
            return "the fused scan cannot merge such groups itself";
        scan.whole = *request.whole;
        scan.task.is_whole = true;
        scan.task.criteria = over_outputs(request.whole->criteria, columns, outputs->exprs);
    }
    choose_index(scan, feeds);

    Node *evaluated = as_node(list_make2(expressions, scan.task.criteria.expressions()));
    const bool parallel_safe = table->consider_parallel && with_mirrors_announced(scan.root, [&] {
                                   return is_parallel_safe(scan.root, evaluated);
                               });
    const auto path_for = [&](int workers) {
        FusedPath *fused = palloc_copy(FusedPath{{}, scan});
        fused->base.methods = &path_methods;
        Path &path = fused->base.path;
        path.type = T_CustomPath;
        path.pathtype = T_CustomScan;
        path.parent = table;
        path.pathtarget = outputs;
        path.parallel_aware = workers > 0;
        path.parallel_safe = parallel_safe;
        path.parallel_workers = workers;
        fused::cost_fused_scan(path, scan, feeds);
        return with_null_columns(scan.root, &path, layout, branch);
    };
    const double pages = table->pages * scan.use.page_share + scan.use.pages;
    const int workers =
        parallel_safe ? compute_parallel_worker(table, pages, -1, max_parallel_workers_per_gather)
                      : 0;
    way = {path_for(0), workers > 0 ? path_for(workers) : nullptr};
    return nullptr;
}

} // namespace

bool might_fuse(const Input *input, Cost cost) {
    return is_local_table(input) && fewest_pages_to_read(input->rel) * seq_page_cost < cost;
}

Offer offer_from_heap(const Input *input, const Request &request) {
    if (!is_local_table(input))
        return {};
    constexpr const char *is_dearer = "the table's usual plan is cheaper";
    const Layout &layout = request.layout;
    Cost budget = usual_cost(input, layout);
    if (layout.needs_sorting())
        return Offer::refusal(input, "the fused scan does not look for first rows");
    if (!fused_scan_enabled())
        return Offer::refusal(input, "partials.fused_scan is off");
    if (!might_fuse(input, budget))
        return Offer::refusal(input, is_dearer);
    if (const char *reason = no_plain_heap_scan(input->level->root, input->rel))
        return Offer::refusal(input, reason);

    // Each branch scans the table anew.
    Offer offer{NIL, {.is_fused = true}};
    for (int branch = 0; branch < layout.branch_count(); ++branch) {
        Way way{};
        if (const char *reason = plan_branch(input, request, branch, way))
            return Offer::refusal(input, reason);
        if ((budget -= way.serial->total_cost) < 0 && !request.fuses_at_any_cost)
            return Offer::refusal(input, is_dearer);
        offer.ways = lappend(offer.ways, palloc_copy(way));
    }
    return offer;
}

} // namespace partials
