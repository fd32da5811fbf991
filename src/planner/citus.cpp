// Citus 14 goes wrong in two ways over our aggregates, so it is given an equivalent query to plan.
//
// It splits an aggregate by its name alone. To it avg(s) is sum(s) / count(s), which divides by the
// number of states, and its forms of min(s), max(s) and most sums fail. So those are written as
// avg_of(combine(s)) and the like, for which it gathers the rows on the coordinator.
//
// When it decides whether to gather rows, it overlooks aggregates in the arguments of window
// functions, and later crashes on them. So such an aggregate is repeated as a junk output.
//
// Citus insists on being loaded first, so our planner hook runs before its own. But without
// preloading, Citus already has a session's first query when partials_load_library brings us in.
// It plans a simple query from the tree that the server's planner has worked on, which can still be
// changed. It plans others from a copy that is out of our reach, and those have to be refused.
#include <algorithm>
#include <array>
#include <string_view>

#include "planner/citus.hpp"

#include "pg/extension.hpp"
#include "pg/walk.hpp"
#include "plan/rights.hpp"

extern "C" {
#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/planner.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
}

namespace partials {
namespace {

planner_hook_type next_planner = nullptr;
create_upper_paths_hook_type next_upper_paths = nullptr;

// Those of our names that are in Citus's AggregateNames.
constexpr std::array<std::string_view, 4> split_names{"avg", "sum", "min", "max"};

// True for our aggregates, except that a sum of numeric sums is right and saves sending the rows.
bool needs_rows(Node *node) {
    if (!IsA(node, Aggref))
        return false;
    const auto *call = castNode(Aggref, node);
    if (call->aggfnoid < FirstNormalObjectId || !OidIsValid(extension_oid()) ||
        getExtensionOfObject(ProcedureRelationId, call->aggfnoid) != extension_oid())
        return false;
    return call->aggtype != NUMERICOID || call->aggorder != NIL ||
           strcmp(get_func_name(call->aggfnoid), "sum") != 0;
}

bool splits_wrongly(Node *node) {
    return needs_rows(node) &&
           std::ranges::count(split_names, get_func_name(castNode(Aggref, node)->aggfnoid)) != 0;
}

template <typename Test>
Aggref *first_aggregate(Node *expression, Test test) {
    Aggref *found = nullptr;
    any_node(expression, [&](Node *node) {
        if (IsA(node, Aggref) && test(node))
            found = castNode(Aggref, node);
        return found != nullptr;
    });
    return found;
}

Aggref *aggregate_under_window(const Query *query) {
    Aggref *found = nullptr;
    any_node(as_node(query->targetList), [&](Node *node) {
        if (IsA(node, WindowFunc))
            found = first_aggregate(node, needs_rows);
        return found != nullptr;
    });
    return found;
}

// Not from aggargtypes, which Citus leaves as it was when it splits an aggregate.
Oid argument_type(const Aggref *call) {
    return call->args == NIL ? InvalidOid
                             : exprType(as_node(nth<TargetEntry>(call->args, 0)->expr));
}

// NAME(s) as NAME_of(combine(s)), with the same FILTER and ORDER BY.
Node *through_combine(const Aggref *call) {
    require_execute(list_make1_oid(call->aggfnoid));
    const Oid state = argument_type(call);
    const Oid finish =
        extension_function(psprintf("%s_of", get_func_name(call->aggfnoid)), {state});
    Aggref *merge = palloc_copy(*call);
    merge->aggfnoid = extension_function("combine", {state});
    merge->aggtype = state;
    return as_node(makeFuncExpr(finish, call->aggtype, list_make1(merge), InvalidOid, InvalidOid,
                                COERCE_EXPLICIT_CALL));
}

void expose_aggregate_under_window(Query *query) {
    if (const Aggref *call = aggregate_under_window(query)) {
        const auto position = static_cast<AttrNumber>(list_length(query->targetList) + 1);
        query->targetList = lappend(
            query->targetList, makeTargetEntry(as_expr(deep_copy(call)), position, nullptr, true));
    }
}

// A copy of a query or an expression that Citus plans correctly.
Node *rewrite(Node *node, void *unused = nullptr) {
    if (node == nullptr)
        return nullptr;
    const auto recurse = as_callback<MutatorCallback>(rewrite);
    if (IsA(node, Query)) {
        Query *query = query_tree_mutator(castNode(Query, node), recurse, unused, 0);
        expose_aggregate_under_window(query);
        return as_node(query);
    }
    Node *copy = expression_tree_mutator(node, recurse, unused);
    return splits_wrongly(copy) ? through_combine(castNode(Aggref, copy)) : copy;
}

// Like any_node, but also looks into subqueries and at range table entries.
template <typename Test>
bool any_node_in_query(Query *query, Test test) {
    struct Walk {
        static bool visit(Node *node, void *test) {
            if (node == nullptr)
                return false;
            if ((*static_cast<Test *>(test))(node))
                return true;
            const auto recurse = as_callback<WalkerCallback>(visit);
            if (IsA(node, Query))
                return query_tree_walker(castNode(Query, node), recurse, test,
                                         QTW_EXAMINE_RTES_BEFORE);
            return !IsA(node, RangeTblEntry) && expression_tree_walker(node, recurse, test);
        }
    };
    return Walk::visit(as_node(query), &test);
}

bool is_citus_table(Node *node) {
    if (!IsA(node, RangeTblEntry) || castNode(RangeTblEntry, node)->rtekind != RTE_RELATION)
        return false;
    const Oid tables = get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);
    if (!OidIsValid(tables))
        return false;
    const Oid index =
        get_relname_relid("pg_dist_partition_logical_relid_index", PG_CATALOG_NAMESPACE);
    ScanKeyData key;
    ScanKeyInit(&key, get_attnum(tables, "logicalrelid"), BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(castNode(RangeTblEntry, node)->relid));
    Relation catalog = table_open(tables, AccessShareLock);
    SysScanDesc scan = systable_beginscan(catalog, index, true, nullptr, 1, &key);
    const bool found = systable_getnext(scan) != nullptr;
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return found;
}

Query *safe_for_citus(Query *query) {
    if (!any_node_in_query(query, needs_rows) || !any_node_in_query(query, is_citus_table))
        return query;
    return castNode(Query, rewrite(as_node(query)));
}

// How many calls of plan_query are under way. Only a query whose planning began before the
// library was loaded is planned with none.
int planning_depth = 0;

PlannedStmt *plan_query(Query *query, const char *text, int options, ParamListInfo parameters) {
    PlannedStmt *volatile plan = nullptr;
    ++planning_depth;
    PG_TRY();
    { plan = next_planner(safe_for_citus(query), text, options, parameters); }
    PG_FINALLY();
    { --planning_depth; }
    PG_END_TRY();
    return plan;
}

// The aggregate of a missed query that Citus may yet split wrongly, and the state that it takes.
Oid endangered_aggregate = InvalidOid;
Oid endangered_state = InvalidOid;

[[noreturn]] void refuse(Oid aggregate, const char *alternative) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("Citus cannot compute %s in this query", format_procedure(aggregate)),
            errdetail("Citus began to plan the query before partials was loaded."),
            errhint("%s, run the query again in this session, or add partials to "
                    "shared_preload_libraries after citus.",
                    alternative));
}

Node *outputs_of(const Query *query) {
    return as_node(list_make2(query->targetList, query->havingQual));
}

// For a SELECT from one table, Citus certainly does not turn to its copy.
bool reads_one_table(const PlannerInfo *root) {
    const Query *query = root->parse;
    int sources = 0;
    for (const RangeTblEntry *entry : each<RangeTblEntry>(query->rtable))
        sources += entry->inFromCl ? 1 : 0;
    return root->parent_root == nullptr && !query->hasSubLinks && query->cteList == NIL &&
           sources == 1 && nth<RangeTblEntry>(query->rtable, 0)->rtekind == RTE_RELATION;
}

// The server's paths are made by now, so only Citus sees the change.
void rewrite_missed_query(const PlannerInfo *root) {
    Query *query = root->parse;
    endangered_aggregate = InvalidOid;
    if (const Aggref *call = first_aggregate(outputs_of(query), splits_wrongly)) {
        endangered_aggregate = call->aggfnoid;
        endangered_state = argument_type(call);
    }
    // After a crash it would be too late to refuse.
    const Aggref *hidden = aggregate_under_window(query);
    if (hidden != nullptr && !reads_one_table(root) && any_node_in_query(query, is_citus_table))
        refuse(hidden->aggfnoid,
               "Aggregate in a subquery and apply the window function outside it");

    query->targetList = castNode(List, rewrite(as_node(query->targetList)));
    query->havingQual = rewrite(query->havingQual);
    expose_aggregate_under_window(query);
}

// Last of all, Citus has the server plan a query over the rows that workers send.
bool is_rows_from_workers(Node *node) {
    return IsA(node, FuncExpr) && strcmp(get_func_name(castNode(FuncExpr, node)->funcid),
                                         "citus_extradata_container") == 0;
}

// If that query aggregates, then either all its aggregates are whole or all have been split.
void refuse_if_split(const Query *over_workers) {
    const auto takes_states = [](Node *call) {
        return argument_type(castNode(Aggref, call)) == endangered_state;
    };
    if (OidIsValid(endangered_aggregate) &&
        first_aggregate(outputs_of(over_workers), takes_states) == nullptr)
        refuse(endangered_aggregate,
               psprintf("Write %s_of(combine(...))", get_func_name(endangered_aggregate)));
}

// Citus splits only a statement's own SELECT. Any other it either sends whole to the workers or
// plans afresh, through plan_query.
bool may_be_split(const PlannerInfo *root) {
    const PlannerInfo *parent = root->parent_root;
    return root->agginfos != NIL &&
           (parent == nullptr ||
            (parent->parent_root == nullptr && parent->parse->commandType == CMD_INSERT));
}

void plan_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
                      RelOptInfo *output, void *extra) {
    if (next_upper_paths != nullptr)
        next_upper_paths(root, stage, input, output, extra);
    if (planning_depth > 0 || stage != UPPERREL_FINAL || !may_be_split(root))
        return;
    if (any_node_in_query(root->parse, is_rows_from_workers))
        refuse_if_split(root->parse);
    else
        rewrite_missed_query(root);
}

} // namespace

void register_citus_hooks() {
    // Citus refuses to load once the planner's hook is set, as it is by now. So if it is not here
    // yet, it never will be.
    if (GetConfigOption("citus.version", true, false) == nullptr)
        return;
    next_planner = planner_hook;
    planner_hook = plan_query;
    next_upper_paths = create_upper_paths_hook;
    create_upper_paths_hook = plan_upper_paths;
}

} // namespace partials

extern "C" {

// A planner support function that answers no request. To ask it, the planner loads the library.
PG_FUNCTION_INFO_V1(partials_load_library);
Datum partials_load_library(FunctionCallInfo /*fcinfo*/) {
    PG_RETURN_POINTER(nullptr);
}
}
