// Declarations are rows of a configuration table that only these functions write. They name their
// servers, because neither a dump nor pg_upgrade keeps a server's OID. An event trigger follows
// renames and drops, so that a name never comes to mean another server. In case one does anyway,
// as in a restore into another database, a row also records whose servers it was about.
#include "exec/direct/declarations.hpp"

#include "pg/catalog/extension.hpp"
#include "pg/catalog/extension_table.hpp"
#include "pg/catalog/foreign.hpp"
#include "pg/list.hpp"

extern "C" {
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_foreign_server.h"
#include "commands/event_trigger.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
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
ExtensionTable open_for_writing() {
    return {table_name, ExtensionTable::Access::write};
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

void record_owners(Declaration *declaration, const ForeignServer *server,
                   const ForeignServer *replica) {
    namestrcpy(&declaration->server_owner, GetUserNameFromId(server->owner, false));
    namestrcpy(&declaration->replica_owner, GetUserNameFromId(replica->owner, false));
}

void insert_declaration(ExtensionTable &table, const ForeignServer *server,
                        const ForeignServer *replica, int32 position) {
    Declaration row{};
    namestrcpy(&row.server, server->servername);
    namestrcpy(&row.replica, replica->servername);
    record_owners(&row, server, replica);
    const Datum values[] = {NameGetDatum(&row.server), Int32GetDatum(position),
                            NameGetDatum(&row.replica), NameGetDatum(&row.server_owner),
                            NameGetDatum(&row.replica_owner)};
    table.insert(values);
}

// Declaring a pair again keeps its place, and records the present owners.
void add_replica(const char *server_name, const char *replica_name) {
    ExtensionTable table = open_for_writing();
    const ForeignServer *server = declarable_server(server_name);
    const ForeignServer *replica = declarable_server(replica_name);
    if (server->serverid == replica->serverid)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("server \"%s\" cannot be its own replica", server_name),
                errhint("Create a second foreign server with the replica's address."));

    const List *rows = table.rows_named(index_name, server_name);
    if (HeapTuple old = find_replica(rows, replica_name)) {
        record_owners(declaration_in(old), server, replica);
        table.update(old);
    } else {
        const int32 last =
            rows == NIL ? 0 : declaration_in(static_cast<HeapTuple>(llast(rows)))->position;
        insert_declaration(table, server, replica, last + 1);
    }
    invalidate_plans(server);
    table.close();
}

void drop_replica(const char *server_name, const char *replica_name) {
    ExtensionTable table = open_for_writing();
    const ForeignServer *server = GetForeignServerByName(server_name, false);
    const ForeignServer *replica = GetForeignServerByName(replica_name, false);
    HeapTuple row = find_replica(table.rows_named(index_name, server_name), replica_name);
    if (row == nullptr)
        ereport(
            ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("server \"%s\" is not a replica of server \"%s\"", replica_name, server_name),
            errhint("The view partials_replicas lists the declared replicas."));
    require_ownership(server);
    if (is_active(declaration_in(row), server, replica))
        require_ownership(replica);
    table.remove(row);
    invalidate_plans(server);
    table.close();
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
    ExtensionTable table = open_for_writing();
    for (HeapTuple row : each<HeapTupleData>(table.rows())) {
        Declaration *declaration = declaration_in(row);
        const bool renamed = follow_rename(&declaration->server, rename) ||
                             follow_rename(&declaration->replica, rename);
        if (!server_exists(declaration->server) || !server_exists(declaration->replica))
            table.remove(row);
        else if (renamed)
            table.update(row);
    }
    table.close();
}

} // namespace

List *replicas_of(Oid server_oid) {
    if (!OidIsValid(extension_schema()))
        return NIL;
    const ForeignServer *server = GetForeignServer(server_oid);
    ExtensionTable table(table_name, ExtensionTable::Access::read);
    List *replicas = NIL;
    for (HeapTuple row : each<HeapTupleData>(table.rows_named(index_name, server->servername))) {
        const Declaration *declaration = declaration_in(row);
        const ForeignServer *replica = GetForeignServerByName(NameStr(declaration->replica), true);
        if (is_active(declaration, server, replica) && is_postgres_fdw(replica->serverid))
            replicas = lappend_oid(replicas, replica->serverid);
    }
    table.close();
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
