// Declarations are rows of a configuration table that only these functions write. They name their
// servers, because neither a dump nor pg_upgrade keeps a server's OID. An event trigger follows
// renames and drops, so that a name never comes to mean another server. In case one does anyway,
// as in a restore into another database, a row also records whose servers it was about.
#include "exec/direct/declarations.hpp"

#include "pg/extension.hpp"
#include "pg/foreign.hpp"
#include "pg/list.hpp"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_foreign_server.h"
#include "commands/event_trigger.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/syscache.h"
}

namespace partials::direct {
namespace {

constexpr const char *table_name = "partials_replica_declarations";
constexpr const char *index_name = "partials_replica_declarations_pkey";

// A row as it is stored: every column has a fixed width and is NOT NULL.
struct Declaration {
    NameData server;
    int32 position;
    NameData replica;
    NameData server_owner;
    NameData replica_owner;
};

Declaration *declaration_in(HeapTuple row) {
    return reinterpret_cast<Declaration *>(GETSTRUCT(row));
}

bool is_named(const NameData &name, const char *text) {
    return strcmp(NameStr(name), text) == 0;
}

// Copies of one server's rows by position, or with null, of all rows. Like a catalog's, they are
// the latest committed ones, whatever the transaction's snapshot.
List *rows_of(Relation table, const char *server) {
    NameData name;
    namestrcpy(&name, server != nullptr ? server : "");
    ScanKeyData key;
    ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_NAMEEQ, NameGetDatum(&name));
    Relation index = index_open(extension_table(index_name), AccessShareLock);
    SysScanDesc scan =
        systable_beginscan_ordered(table, index, nullptr, server != nullptr ? 1 : 0, &key);
    List *rows = NIL;
    while (HeapTuple row = systable_getnext_ordered(scan, ForwardScanDirection))
        rows = lappend(rows, heap_copytuple(row));
    systable_endscan_ordered(scan);
    index_close(index, AccessShareLock);
    return rows;
}

// The view partials_replicas shows the same rule.
bool is_active(const Declaration *declaration, const ForeignServer *server,
               const ForeignServer *replica) {
    if (server == nullptr || replica == nullptr)
        return false;
    return server->owner == replica->owner ||
           (is_named(declaration->server_owner, GetUserNameFromId(server->owner, false)) &&
            is_named(declaration->replica_owner, GetUserNameFromId(replica->owner, false)));
}

// Writers take turns, and look servers up only afterwards, so that none misses a rename or drop.
Relation open_for_writing() {
    return table_open(extension_table(table_name), ShareRowExclusiveLock);
}

void finish_writing(Relation table) {
    table_close(table, NoLock);
    CommandCounterIncrement();
}

// Every session's cached plans are dropped when a foreign server changes.
void invalidate_plans(const ForeignServer *server) {
    Relation catalog = table_open(ForeignServerRelationId, AccessShareLock);
    HeapTuple row = SearchSysCacheCopy1(FOREIGNSERVEROID, ObjectIdGetDatum(server->serverid));
    if (row != nullptr)
        CacheInvalidateHeapTuple(catalog, row, nullptr);
    table_close(catalog, AccessShareLock);
}

const char *name_argument(FunctionCallInfo fcinfo, int index) {
    if (PG_ARGISNULL(index))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("%s must not be null", index == 0 ? "server" : "replica"),
                errhint("Pass the name of a foreign server."));
    return NameStr(*PG_GETARG_NAME(index));
}

bool is_owned(const ForeignServer *server) {
    return server != nullptr && has_privs_of_role(GetUserId(), server->owner);
}

void require_ownership(const ForeignServer *server) {
    if (!is_owned(server))
        aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_FOREIGN_SERVER, server->servername);
}

const ForeignServer *declarable_server(const char *name) {
    const ForeignServer *server = GetForeignServerByName(name, false);
    require_ownership(server);
    if (!is_postgres_fdw(server->serverid))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("server \"%s\" is not a postgres_fdw server", name),
                errdetail("Its foreign-data wrapper is \"%s\".",
                          GetForeignDataWrapper(server->fdwid)->fdwname),
                errhint("Only postgres_fdw servers can have or be replicas."));
    return server;
}

HeapTuple find_replica(const List *rows, const char *replica) {
    for (HeapTuple row : each<HeapTupleData>(rows))
        if (is_named(declaration_in(row)->replica, replica))
            return row;
    return nullptr;
}

HeapTuple new_row(Relation table, const ForeignServer *server, const ForeignServer *replica,
                  int32 position) {
    const auto name = [](const char *text) {
        return DirectFunctionCall1(namein, CStringGetDatum(text));
    };
    Datum values[] = {name(server->servername), Int32GetDatum(position), name(replica->servername),
                      name(GetUserNameFromId(server->owner, false)),
                      name(GetUserNameFromId(replica->owner, false))};
    bool nulls[lengthof(values)] = {};
    return heap_form_tuple(RelationGetDescr(table), values, nulls);
}

// Declaring a pair again keeps its place, and records the present owners.
void add_replica(const char *server_name, const char *replica_name) {
    Relation table = open_for_writing();
    const ForeignServer *server = declarable_server(server_name);
    const ForeignServer *replica = declarable_server(replica_name);
    if (server->serverid == replica->serverid)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("server \"%s\" cannot be its own replica", server_name),
                errhint("Create a second foreign server with the replica's address."));

    const List *rows = rows_of(table, server_name);
    if (HeapTuple old = find_replica(rows, replica_name)) {
        CatalogTupleUpdate(table, &old->t_self,
                           new_row(table, server, replica, declaration_in(old)->position));
    } else {
        const int32 last =
            rows == NIL ? 0 : declaration_in(static_cast<HeapTuple>(llast(rows)))->position;
        CatalogTupleInsert(table, new_row(table, server, replica, last + 1));
    }
    invalidate_plans(server);
    finish_writing(table);
}

void drop_replica(const char *server_name, const char *replica_name) {
    Relation table = open_for_writing();
    const ForeignServer *server = GetForeignServerByName(server_name, false);
    const ForeignServer *replica = GetForeignServerByName(replica_name, false);
    HeapTuple row = find_replica(rows_of(table, server_name), replica_name);
    if (row == nullptr)
        ereport(
            ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("server \"%s\" is not a replica of server \"%s\"", replica_name, server_name),
            errhint("The view partials_replicas lists the declared replicas."));
    require_ownership(server);
    if (is_active(declaration_in(row), server, replica))
        require_ownership(replica);
    CatalogTupleDelete(table, &row->t_self);
    invalidate_plans(server);
    finish_writing(table);
}

bool follow_rename(NameData *name, const RenameStmt *rename) {
    if (rename == nullptr || !is_named(*name, strVal(rename->object)))
        return false;
    namestrcpy(name, rename->newname);
    return true;
}

bool server_exists(const NameData &name) {
    return OidIsValid(get_foreign_server_oid(NameStr(name), true));
}

// Brings the rows up to date with a command that may have renamed or dropped servers.
void follow_servers(Node *command) {
    const RenameStmt *rename = IsA(command, RenameStmt) ? castNode(RenameStmt, command) : nullptr;
    Relation table = open_for_writing();
    for (HeapTuple row : each<HeapTupleData>(rows_of(table, nullptr))) {
        Declaration *declaration = declaration_in(row);
        const bool renamed = follow_rename(&declaration->server, rename) ||
                             follow_rename(&declaration->replica, rename);
        if (!server_exists(declaration->server) || !server_exists(declaration->replica))
            CatalogTupleDelete(table, &row->t_self);
        else if (renamed)
            CatalogTupleUpdate(table, &row->t_self, row);
    }
    finish_writing(table);
}

} // namespace

List *replicas_of(Oid server_oid) {
    if (!OidIsValid(extension_schema()))
        return NIL;
    const ForeignServer *server = GetForeignServer(server_oid);
    Relation table = table_open(extension_table(table_name), AccessShareLock);
    List *replicas = NIL;
    for (HeapTuple row : each<HeapTupleData>(rows_of(table, server->servername))) {
        const Declaration *declaration = declaration_in(row);
        const ForeignServer *replica = GetForeignServerByName(NameStr(declaration->replica), true);
        if (is_active(declaration, server, replica) && is_postgres_fdw(replica->serverid))
            replicas = lappend_oid(replicas, replica->serverid);
    }
    table_close(table, AccessShareLock);
    return replicas;
}

extern "C" {

PG_FUNCTION_INFO_V1(partials_add_replica);
Datum partials_add_replica(PG_FUNCTION_ARGS) {
    PreventCommandIfReadOnly("partials_add_replica()");
    const char *server = name_argument(fcinfo, 0);
    add_replica(server, name_argument(fcinfo, 1));
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(partials_drop_replica);
Datum partials_drop_replica(PG_FUNCTION_ARGS) {
    PreventCommandIfReadOnly("partials_drop_replica()");
    const char *server = name_argument(fcinfo, 0);
    drop_replica(server, name_argument(fcinfo, 1));
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(partials_follow_servers);
Datum partials_follow_servers(PG_FUNCTION_ARGS) {
    if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("partials_follow_servers() can only be called as an event trigger"));
    follow_servers(reinterpret_cast<EventTriggerData *>(fcinfo->context)->parsetree);
    PG_RETURN_VOID();
}
}

} // namespace partials::direct
