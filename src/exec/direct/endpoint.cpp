#include "exec/direct/endpoint.hpp"

#include "pg/catalog/foreign.hpp"
#include "pg/list.hpp"

extern "C" {
#include "foreign/foreign.h"
#include "libpq-fe.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/syscache.h"
}

namespace partials::direct {
namespace {

bool has_mapping(Oid server, Oid user) {
    return SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(user),
                                 ObjectIdGetDatum(server)) ||
           SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(InvalidOid),
                                 ObjectIdGetDatum(server));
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

} // namespace

const char *resolve_endpoint(Oid server, Oid user, Endpoint *endpoint) {
    if (!may_use_server(server, user))
        return psprintf("role \"%s\" lacks USAGE on the server", GetUserNameFromId(user, false));
    if (!has_mapping(server, user))
        return psprintf("role \"%s\" has no user mapping", GetUserNameFromId(user, false));

    const UserMapping *mapping = GetUserMapping(user, server);
    const List *options = list_concat_copy(GetForeignServer(server)->options, mapping->options);
    const List *scram_keys =
        option_flag(options, "use_scram_passthrough", false) ? scram_passthrough_options() : NIL;

    endpoint->server = server;
    endpoint->mapping = mapping->umid;
    endpoint->keep_connection = option_flag(options, "keep_connections", true);
    endpoint->must_use_password = !superuser_arg(user) && scram_keys == NIL &&
                                  option_flag(mapping->options, "password_required", true);

    // Otherwise libpq would look in the coordinator's own password file and environment.
    const char *password = option_text(options, "password");
    if (endpoint->must_use_password && (password == nullptr || *password == '\0'))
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
