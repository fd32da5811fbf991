// Citus 14 is given an equivalent query to plan, for three reasons.
//
// It splits no aggregate with an internal state, and would gather every row on the coordinator.
//
// It knows other aggregates by name alone. To it avg(s) is sum(s) / count(s), which divides by the
// number of states, and its forms of min(s), max(s) and most sums fail. aggregates.cpp has what is
// written in the place of both kinds.
//
// When it decides whether to gather rows, it overlooks aggregates in the arguments of window
// functions, and later crashes on them. So such an aggregate is repeated as a junk output.
//
// Citus insists on being loaded first, so our planner hook runs before its own. But without
// preloading, Citus already has a session's first query when partials_load_library brings us in.
// It plans a simple query from the tree that the server's planner has worked on, which can still be
// changed. It plans others from a copy that is out of our reach, and those have to be refused.
#include "planner/citus/hooks.hpp"

#include "pg/trees/walk.hpp"
#include "planner/citus/aggregates.hpp"
#include "planner/citus/halves.hpp"
#include "planner/citus/tags.hpp"

extern "C" {
#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_namespace.h"
#include "nodes/makefuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/planner.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
}

namespace partials::citus {
namespace {

planner_hook_type next_planner = nullptr;
create_upper_paths_hook_type next_upper_paths = nullptr;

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

Node *outputs_of(const Query *query) {
    return as_node(list_make2(query->targetList, query->havingQual));
}

List *aggregates_under_windows(const Query *query) {
    List *found = NIL;
    const auto collect = [&](Node *node) {
        if (IsA(node, Aggref))
            found = list_append_unique(found, node);
        return false;
    };
    any_node(as_node(query->targetList),
             [&](Node *node) { return IsA(node, WindowFunc) && any_node(node, collect); });
    return found;
}

// Those that are not ours too, since a twin beside them no longer makes Citus gather the rows.
void expose_aggregates_under_windows(Query *query) {
    if (first_aggregate(outputs_of(query), needs_help) == nullptr)
        return;
    for (Node *call : each<Node>(aggregates_under_windows(query))) {
        if (is_twin(call))
            continue;
        const auto position = static_cast<AttrNumber>(list_length(query->targetList) + 1);
        query->targetList = lappend(
            query->targetList, makeTargetEntry(as_expr(deep_copy(call)), position, nullptr, true));
    }
}

// A copy of a query or an expression, with each aggregate in that form.
template <Form form>
Node *rewrite(Node *node, void *unused = nullptr) {
    if (node == nullptr)
        return nullptr;
    const auto recurse = as_callback<MutatorCallback>(rewrite<form>);
    if (!IsA(node, Query))
        return form(expression_tree_mutator(node, recurse, unused));
    Query *query = query_tree_mutator(castNode(Query, node), recurse, unused, 0);
    if (form != internal_form)
        expose_aggregates_under_windows(query);
    return as_node(query);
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

// Citus splits only a statement's own SELECT. Any other it either sends whole to the workers or
// plans afresh, through plan_query.
Query *to_be_split(const Query *written) {
    const auto split = [](Node *node) { return IsA(node, Aggref) ? split_form(node) : nullptr; };
    Query *query = palloc_copy(*written);
    query->targetList = castNode(List, replace_nodes(as_node(query->targetList), split));
    query->havingQual = replace_nodes(query->havingQual, split);
    query = castNode(Query, rewrite<gathered_form>(as_node(query)));
    tag_twins(query);
    return query;
}

// A query with no table of Citus's is local, or is what Citus has made for a shard or a subplan.
Query *for_citus(Query *query) {
    if (!any_node_in_query(query, [](Node *node) { return needs_help(node) || calls_twin(node); }))
        return query;
    if (any_node_in_query(query, is_citus_table))
        return to_be_split(query);
    if (!any_node_in_query(query, calls_twin))
        return query;
    omit_repeats(query);
    return castNode(Query, rewrite<internal_form>(as_node(query)));
}

// How many calls of plan_query are under way. Only a query whose planning began before the
// library was loaded is planned with none.
int planning_depth = 0;

PlannedStmt *plan_query(Query *query, const char *text, int options, ParamListInfo parameters) {
    PlannedStmt *volatile plan = nullptr;
    ++planning_depth;
    PG_TRY();
    { plan = next_planner(for_citus(query), text, options, parameters); }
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

// For a SELECT from one table, Citus certainly does not turn to its copy.
bool reads_one_table(const PlannerInfo *root) {
    const Query *query = root->parse;
    int sources = 0;
    for (const RangeTblEntry *entry : each<RangeTblEntry>(query->rtable))
        sources += entry->inFromCl ? 1 : 0;
    return root->parent_root == nullptr && !query->hasSubLinks && query->cteList == NIL &&
           sources == 1 && nth<RangeTblEntry>(query->rtable, 0)->rtekind == RTE_RELATION;
}

// The server's paths are made by now, so only Citus sees the change. It has no twins, so that
// refuse_if_split can tell a wrong split from none.
void rewrite_missed_query(const PlannerInfo *root) {
    Query *query = root->parse;
    endangered_aggregate = InvalidOid;
    if (const Aggref *call = first_aggregate(outputs_of(query), splits_wrongly)) {
        endangered_aggregate = call->aggfnoid;
        endangered_state = argument_type(call);
    }
    // After a crash it would be too late to refuse.
    const Aggref *hidden = first_aggregate(as_node(aggregates_under_windows(query)), needs_help);
    if (hidden != nullptr && !reads_one_table(root) && any_node_in_query(query, is_citus_table))
        refuse(hidden->aggfnoid,
               "Aggregate in a subquery and apply the window function outside it");

    query->targetList = castNode(List, rewrite<gathered_form>(as_node(query->targetList)));
    query->havingQual = rewrite<gathered_form>(query->havingQual);
    expose_aggregates_under_windows(query);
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

bool discards_plan(const PlannerInfo *root) {
    if (next_planner == nullptr)
        return false;
    // Subqueries that are already planned have left their parents' trees.
    for (const PlannerInfo *planned : each<PlannerInfo>(root->glob->subroots))
        if (planned != nullptr && any_node_in_query(planned->parse, is_citus_table))
            return true;
    for (const PlannerInfo *level = root; level != nullptr; level = level->parent_root)
        if (any_node_in_query(level->parse, is_citus_table))
            return true;
    return false;
}

void register_hooks() {
    // Citus refuses to load once the planner's hook is set, as it is by now. So if it is not here
    // yet, it never will be.
    if (GetConfigOption("citus.version", true, false) == nullptr)
        return;
    next_planner = planner_hook;
    planner_hook = plan_query;
    next_upper_paths = create_upper_paths_hook;
    create_upper_paths_hook = plan_upper_paths;
}

} // namespace partials::citus

extern "C" {

// A planner support function that answers no request. To ask it, the planner loads the library.
PG_FUNCTION_INFO_V1(partials_load_library);
Datum partials_load_library(FunctionCallInfo /*fcinfo*/) {
    PG_RETURN_POINTER(nullptr);
}

// A tag has done its work once Citus has split the query.
PG_FUNCTION_INFO_V1(partials_tag_support);
Datum partials_tag_support(PG_FUNCTION_ARGS) {
    using namespace partials::citus;
    Node *request = reinterpret_cast<Node *>(PG_GETARG_POINTER(0));
    if (!IsA(request, SupportRequestSimplify))
        PG_RETURN_POINTER(nullptr);
    const auto *simplify = castNode(SupportRequestSimplify, request);
    if (simplify->root == nullptr || discards_plan(simplify->root))
        PG_RETURN_POINTER(nullptr);
    PG_RETURN_POINTER(untagged(simplify->fcall, simplify->root->parse));
}
}
