// postgres_fdw does not tell which connections a transaction has used, so that is inferred.
// Whatever changes a foreign table (a routed row, COPY, TRUNCATE) holds a lock on it that says so,
// for just as long as the change lasts. Plain reads take the same lock as ours do, so they are
// noted as their statements start.
#include "exec/direct/transport.hpp"

#include "pg/catalog/foreign.hpp"
#include "pg/catalog/locks.hpp"
#include "pg/trees/plan_walk.hpp"
#include "plan/postgres_fdw.hpp"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_inherits.h"
#include "executor/executor.h"
#include "foreign/fdwapi.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
}

namespace partials::direct {
namespace {

ExecutorStart_hook_type next_executor_start = nullptr;
object_access_hook_type next_object_access = nullptr;

// Of the present transaction.
bool has_used_foreign_table = false;
List *bound_servers = NIL;

bool holds_lock_on_foreign_table(LOCKMODE weakest) {
    Relation catalog = table_open(ForeignTableRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, nullptr, 0, nullptr);
    bool found = false;
    for (HeapTuple row = nullptr; !found && (row = systable_getnext(scan)) != nullptr;) {
        const auto *table = reinterpret_cast<Form_pg_foreign_table>(GETSTRUCT(row));
        found = holds_lock(table->ftrelid, weakest) && is_postgres_fdw(table->ftserver);
    }
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return found;
}

// True if the plan has a postgres_fdw scan that is not a shard's query.
bool scans_foreign_table(const Plan *plan) {
    bool found = false;
    for_each_plan_node(plan, [&](const Plan *node) {
        const auto *scan = reinterpret_cast<const ForeignScan *>(node);
        ShardQuery query{};
        found = found || (IsA(node, ForeignScan) && !shard_query_of(scan, &query) &&
                          is_postgres_fdw(scan->fs_server));
    });
    return found;
}

bool reads_foreign_table(const PlannedStmt *statement) {
    if (!names_foreign_table(statement))
        return false;
    for (const Plan *subplan : each<Plan>(statement->subplans))
        if (scans_foreign_table(subplan))
            return true;
    return scans_foreign_table(statement->planTree);
}

// A partition is not locked until a row is routed to it.
bool may_route_to_foreign_table(const PlannedStmt *statement) {
    for (int i = 0; i < list_length(statement->resultRelations); ++i) {
        const RangeTblEntry *target =
            rt_fetch(list_nth_int(statement->resultRelations, i), statement->rtable);
        if (target->relkind != RELKIND_PARTITIONED_TABLE)
            continue;
        const List *partitions = find_all_inheritors(target->relid, NoLock, nullptr);
        for (int j = 0; j < list_length(partitions); ++j) {
            const Oid partition = list_nth_oid(partitions, j);
            if (get_rel_relkind(partition) == RELKIND_FOREIGN_TABLE &&
                is_postgres_fdw(GetForeignServerIdByRelId(partition)))
                return true;
        }
    }
    return false;
}

void on_executor_start(QueryDesc *query, int eflags) {
    if (!has_used_foreign_table && (eflags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
        has_used_foreign_table = reads_foreign_table(query->plannedstmt);
    (next_executor_start != nullptr ? next_executor_start : standard_ExecutorStart)(query, eflags);
}

// A dropped table's changes stay in the remote transaction, but its lock can no longer be found.
void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int part, void *argument) {
    if (access == OAT_DROP && catalog == RelationRelationId &&
        get_rel_relkind(object) == RELKIND_FOREIGN_TABLE)
        has_used_foreign_table = true;
    if (next_object_access != nullptr)
        next_object_access(access, catalog, object, part, argument);
}

void on_transaction_event(XactEvent event, void * /*argument*/) {
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PARALLEL_PRE_COMMIT ||
        event == XACT_EVENT_PRE_PREPARE)
        return;
    has_used_foreign_table = false;
    bound_servers = NIL;
}

} // namespace

const char *why_statement_needs_postgres_fdw(const PlannedStmt *statement) {
    if (IsolationUsesXactSnapshot())
        return "the transaction's isolation level is above READ COMMITTED";
    if (reads_foreign_table(statement) || may_route_to_foreign_table(statement))
        return "the statement uses a foreign table through postgres_fdw";
    if (has_used_foreign_table || holds_lock_on_foreign_table(RowShareLock))
        return "the transaction has used a foreign table through postgres_fdw";
    return nullptr;
}

void bind_to_postgres_fdw(Oid server) {
    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    bound_servers = list_append_unique_oid(bound_servers, server);
    MemoryContextSwitchTo(caller);
}

bool is_bound_to_postgres_fdw(Oid server) {
    return list_member_oid(bound_servers, server);
}

void note_late_plan(const Plan *plan) {
    has_used_foreign_table = has_used_foreign_table || scans_foreign_table(plan);
}

void watch_postgres_fdw() {
    next_executor_start = ExecutorStart_hook;
    ExecutorStart_hook = on_executor_start;
    next_object_access = object_access_hook;
    object_access_hook = on_object_access;
    RegisterXactCallback(on_transaction_event, nullptr);
    // A library loaded in mid-transaction has missed the statements so far.
    has_used_foreign_table = IsTransactionBlock() && holds_lock_on_foreign_table(AccessShareLock);
}

} // namespace partials::direct
