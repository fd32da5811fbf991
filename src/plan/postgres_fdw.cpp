// postgres_fdw's executor runs whatever SQL its plan holds: asynchronously, in the session's remote
// transaction and under the right user mapping. Only the making of that plan is replaced here.
#include <algorithm>

#include "plan/postgres_fdw.hpp"

#include "pg/catalog/foreign.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/relations.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "foreign/fdwapi.h"
#include "lib/stringinfo.h"
#include "libpq-fe.h"
#include "miscadmin.h"
#include "optimizer/planmain.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/float.h"
#include "utils/guc.h"
}

namespace partials {
namespace {

// The members of fdw_private. postgres_fdw ignores the last, which marks a scan as ours.
enum Private { private_sql, private_columns, private_fetch_size, private_label, private_mark };

constexpr int largest_fetch = 10000;
constexpr int smallest_fetch = 100;
constexpr const char *aggregate_label = "Aggregate on ";

// How postgres_fdw's notes on a table or join, in RelOptInfo.fdw_private, begin.
struct TableNotes {
    bool can_push;
    List *sent_conditions; // RestrictInfo
    List *kept_conditions;
};

// How its state of a running scan, in ForeignScanState.fdw_state, begins.
struct ScanNotes {
    Relation table;
    TupleDesc shape;
    void *input_functions;
    char *sql;
    List *columns;
    PGconn *libpq;
    AsyncRequest **pending;
};

struct ShardPath {
    ForeignPath path;
    ShardScan scan;
    int fetch_size;
    bool asynchronous;
    const char *label;
};

// A table's options come after its server's, and so override them.
List *shard_options(PlannerInfo *root, const RelOptInfo *rel) {
    List *options = GetForeignServer(rel->serverid)->options;
    for (const RelOptInfo *table : each<RelOptInfo>(base_relations(root, rel)))
        options = list_concat(
            options, GetForeignTable(planner_rt_fetch(table->relid, root)->relid)->options);
    return options;
}

// One fetch of a stream brings the rows that are wanted, and has the shard read no less than one of
// postgres_fdw's own would.
int fetch_size_of(const ShardScan &scan, const char *option) {
    const int fitting = std::clamp(scan.rows_in_memory, smallest_fetch, largest_fetch);
    int size = scan.stream ? smallest_fetch : fitting;
    if (option != nullptr)
        parse_int(option, &size, 0, nullptr);
    if (!scan.stream)
        return size;
    const double wanted = std::min<double>(1.1 * scan.stream->rows_wanted + 2, fitting);
    return static_cast<int>(std::max(wanted, size / std::max(scan.stream->rows_per_group, 1.0)));
}

// EXPLAIN replaces each number by the name of that range table entry.
const char *label_of(PlannerInfo *root, const RelOptInfo *rel) {
    StringInfoData label;
    initStringInfo(&label);
    for (const RelOptInfo *table : each<RelOptInfo>(base_relations(root, rel)))
        appendStringInfo(&label, "%s(%u)", label.len == 0 ? aggregate_label : ", ", table->relid);
    return label.data;
}

ForeignScan *make_scan(PlannerInfo * /*root*/, RelOptInfo * /*rel*/, Oid /*table*/,
                       ForeignPath *path, List * /*target*/, List * /*conditions*/,
                       Plan * /*outer*/) {
    const auto *shard = reinterpret_cast<const ShardPath *>(path);
    List *columns = NIL;
    for (int column = 1; column <= list_length(shard->scan.answer); ++column)
        columns = lappend_int(columns, column);
    List *members =
        list_make5(makeString(pstrdup(shard->scan.sql)), columns, makeInteger(shard->fetch_size),
                   makeString(pstrdup(shard->label)), makeString(pstrdup("partials")));
    return make_foreignscan(make_tlist_from_pathtarget(path->path.pathtarget), NIL, 0,
                            shard->scan.parameters, members,
                            add_to_flat_tlist(NIL, shard->scan.answer), NIL, nullptr);
}

bool is_asynchronous(ForeignPath *path) {
    return reinterpret_cast<const ShardPath *>(path)->asynchronous;
}

// Null unless the scan is postgres_fdw's and has that member.
const char *private_text(const ForeignScan *scan, Private member) {
    if (scan->operation != CMD_SELECT || list_length(scan->fdw_private) <= member ||
        postgres_fdw_refusal(GetForeignServer(scan->fs_server)) != nullptr)
        return nullptr;
    return strVal(list_nth(scan->fdw_private, member));
}

} // namespace

const char *postgres_fdw_refusal(const ForeignServer *server) {
    if (!is_postgres_fdw(server->serverid))
        return psprintf("server \"%s\" does not use postgres_fdw", server->servername);
    return knows_server_internals
               ? nullptr
               : "this version of postgres_fdw is newer than partials knows; upgrade partials";
}

bool postgres_fdw_sends(const RelOptInfo *rel, const RestrictInfo *condition) {
    const auto *notes = static_cast<const TableNotes *>(rel->fdw_private);
    if (notes == nullptr || IS_SIMPLE_REL(rel))
        return notes != nullptr && list_member_ptr(notes->sent_conditions, condition);
    const Path *path = rel->cheapest_total_path;
    if (IsA(path, ProjectionPath))
        path = reinterpret_cast<const ProjectionPath *>(path)->subpath;
    return IsA(path, ForeignPath) && !list_member(notes->kept_conditions, condition);
}

bool postgres_fdw_may_misspell(List *expressions) {
    if (DateStyle == USE_ISO_DATES && IntervalStyle == INTSTYLE_POSTGRES && extra_float_digits > 0)
        return false;
    return any_node(as_node(expressions), [](Node *node) {
        return IsA(node, Const) && !is_integer_type(castNode(Const, node)->consttype);
    });
}

ScanConnection connection_of(const ForeignScanState *scan) {
    const auto *notes = static_cast<const ScanNotes *>(scan->fdw_state);
    return {PQsocket(notes->libpq), notes->pending};
}

Path *shard_scan_path(PlannerInfo *root, RelOptInfo *rel, const ShardScan &scan) {
    rel->fdwroutine = palloc_copy(*rel->fdwroutine);
    rel->fdwroutine->GetForeignPlan = make_scan;
    rel->fdwroutine->IsForeignPathAsyncCapable = is_asynchronous;

    auto *shard = reinterpret_cast<ShardPath *>(palloc0(sizeof(ShardPath)));
    Path *path = &shard->path.path;
    path->type = T_ForeignPath;
    path->pathtype = T_ForeignScan;
    path->parent = rel;
    path->pathtarget = rel->reltarget;
    // The server would look here for system columns, which a scan of no table cannot fill.
    rel->reltarget = create_empty_pathtarget();

    shard->scan = scan;
    shard->label = label_of(root, rel);
    const List *options = shard_options(root, rel);
    shard->asynchronous = !scan.stream && option_flag(options, "async_capable", true);
    shard->fetch_size = fetch_size_of(scan, option_text(options, "fetch_size"));
    return path;
}

bool shard_query_of(const ForeignScan *scan, ShardQuery *query) {
    if (private_text(scan, private_mark) == nullptr)
        return false;
    *query = {strVal(list_nth(scan->fdw_private, private_sql)), scan->fdw_exprs,
              scan->fdw_scan_tlist};
    return true;
}

std::optional<int> own_fetch_size_of(const ForeignScan *scan) {
    if (list_length(scan->fdw_private) <= private_mark)
        return std::nullopt;
    return intVal(list_nth(scan->fdw_private, private_fetch_size));
}

bool shard_aggregates(const ForeignScan *scan) {
    const char *label = private_text(scan, private_label);
    return label != nullptr && strncmp(label, aggregate_label, strlen(aggregate_label)) == 0;
}

const char *remote_sql_of(const ForeignScan *scan) {
    return private_text(scan, private_sql);
}

} // namespace partials
