#include "exec/direct/endpoint.hpp"

#include "pg/list.hpp"

extern "C" {
#include "catalog/pg_foreign_server.h"
#include "commands/defrem.h"
#include "common/base64.h"
#include "foreign/foreign.h"
#include "libpq-fe.h"
#if PG_VERSION_NUM >= 180000
#include "libpq/libpq-be.h"
#endif
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/syscache.h"
}

namespace partials::direct {
namespace {

bool may_use(Oid server, Oid user) {
#if PG_VERSION_NUM >= 160000
    return object_aclcheck(ForeignServerRelationId, server, user, ACL_USAGE) == ACLCHECK_OK;
#else
    return pg_foreign_server_aclcheck(server, user, ACL_USAGE) == ACLCHECK_OK;
#endif
}

bool has_mapping(Oid server, Oid user) {
    return SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(user),
                                 ObjectIdGetDatum(server)) ||
           SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(InvalidOid),
                                 ObjectIdGetDatum(server));
}

// The last one wins, as in libpq.
DefElem *find_option(const List *options, const char *name) {
    DefElem *found = nullptr;
    for (DefElem *option : each<DefElem>(options))
        if (strcmp(option->defname, name) == 0)
            found = option;
    return found;
}

bool flag(const List *options, const char *name, bool otherwise) {
    DefElem *option = find_option(options, name);
    return option != nullptr ? defGetBoolean(option) : otherwise;
}

// Tells libpq's options from postgres_fdw's own. Like postgres_fdw, it withholds the debugging
// options and OAuth, whose tokens would be the coordinator's.
bool is_connection_option(const char *name) {
    static const PQconninfoOption *known = nullptr;
    if (known == nullptr)
        known = PQconninfoParse("", nullptr);
    if (known == nullptr)
        ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
    for (const PQconninfoOption *option = known; option->keyword != nullptr; ++option)
        if (strcmp(option->keyword, name) == 0)
            return strchr(option->dispchar, 'D') == nullptr && strstr(name, "oauth_") != name;
    return false;
}

// Options that let the client's own SCRAM login stand in for a password, where that is asked for.
List *scram_passthrough([[maybe_unused]] const List *options) {
#if PG_VERSION_NUM >= 180000
    if (MyProcPort != nullptr && MyProcPort->has_scram_keys &&
        flag(options, "use_scram_passthrough", false)) {
        auto base64 = [](const uint8 *key) {
            const int size = pg_b64_enc_len(SCRAM_MAX_KEY_LEN);
            char *text = static_cast<char *>(palloc0(size + 1));
            if (pg_b64_encode(key, SCRAM_MAX_KEY_LEN, text, size) < 0)
                elog(ERROR, "could not encode a SCRAM key");
            return text;
        };
        List *keys = with_option(NIL, "scram_client_key", base64(MyProcPort->scram_ClientKey));
        keys = with_option(keys, "scram_server_key", base64(MyProcPort->scram_ServerKey));
        return with_option(keys, "require_auth", "scram-sha-256");
    }
#endif
    return NIL;
}

} // namespace

List *with_option(List *options, const char *name, const char *value) {
    return lappend(options, makeDefElem(pstrdup(name), as_node(makeString(pstrdup(value))), -1));
}

const char *resolve_endpoint(Oid server, Oid user, Endpoint *endpoint) {
    if (!may_use(server, user))
        return psprintf("role \"%s\" lacks USAGE on the server", GetUserNameFromId(user, false));
    if (!has_mapping(server, user))
        return psprintf("role \"%s\" has no user mapping", GetUserNameFromId(user, false));

    const UserMapping *mapping = GetUserMapping(user, server);
    const List *options = list_concat_copy(GetForeignServer(server)->options, mapping->options);
    const List *scram_keys = scram_passthrough(options);

    endpoint->server = server;
    endpoint->mapping = mapping->umid;
    endpoint->keep_connection = flag(options, "keep_connections", true);
    endpoint->must_use_password = !superuser_arg(user) && scram_keys == NIL &&
                                  flag(mapping->options, "password_required", true);

    // Otherwise libpq would look in the coordinator's own password file and environment.
    DefElem *password = find_option(options, "password");
    if (endpoint->must_use_password && (password == nullptr || *defGetString(password) == '\0'))
        return "a password is required in the user mapping of a non-superuser";

    List *parameters = NIL;
    for (DefElem *option : each<DefElem>(options))
        if (is_connection_option(option->defname))
            parameters = lappend(parameters, option);
    parameters = with_option(parameters, "fallback_application_name", "partials");
    parameters = with_option(parameters, "client_encoding", GetDatabaseEncodingName());
    endpoint->options = list_concat(parameters, scram_keys);
    return nullptr;
}

} // namespace partials::direct
