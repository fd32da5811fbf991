#include "pg/catalog/foreign.hpp"

#include "pg/list.hpp"

extern "C" {
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_proc.h"
#include "commands/defrem.h"
#include "common/base64.h"
#include "foreign/foreign.h"
#if PG_VERSION_NUM >= 180000
#include "libpq/libpq-be.h"
#endif
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

DefElem *find_option(const List *options, const char *name) {
    DefElem *found = nullptr;
    for (DefElem *option : each<DefElem>(options))
        if (strcmp(option->defname, name) == 0)
            found = option;
    return found;
}

} // namespace

bool is_postgres_fdw(Oid server) {
    const Oid handler = GetForeignDataWrapper(GetForeignServer(server)->fdwid)->fdwhandler;
    if (!OidIsValid(handler))
        return false;
    char *library = nullptr;
    char *symbol = nullptr;
    fmgr_symbol(handler, &library, &symbol);
    return library != nullptr && strcmp(symbol, "postgres_fdw_handler") == 0;
}

bool may_use_server(Oid server, Oid user) {
#if PG_VERSION_NUM >= 160000
    return object_aclcheck(ForeignServerRelationId, server, user, ACL_USAGE) == ACLCHECK_OK;
#else
    return pg_foreign_server_aclcheck(server, user, ACL_USAGE) == ACLCHECK_OK;
#endif
}

const char *option_text(const List *options, const char *name) {
    DefElem *option = find_option(options, name);
    return option != nullptr ? defGetString(option) : nullptr;
}

bool option_flag(const List *options, const char *name, bool otherwise) {
    DefElem *option = find_option(options, name);
    return option != nullptr ? defGetBoolean(option) : otherwise;
}

List *with_option(List *options, const char *name, const char *value) {
    return lappend(options, makeDefElem(pstrdup(name), as_node(makeString(pstrdup(value))), -1));
}

List *scram_passthrough_options() {
#if PG_VERSION_NUM >= 180000
    if (MyProcPort != nullptr && MyProcPort->has_scram_keys) {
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

const char *unambiguous_text(Oid type, Datum value) {
    Oid output = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &output, &is_varlena);
    if (DateStyle == USE_ISO_DATES && IntervalStyle == INTSTYLE_POSTGRES &&
        extra_float_digits > 0 && func_volatile(output) == PROVOLATILE_IMMUTABLE)
        return OidOutputFunctionCall(output, value);

    const int level = NewGUCNestLevel();
    const auto set = [](const char *name, const char *setting) {
        set_config_option(name, setting, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                          false);
    };
    set("DateStyle", "ISO");
    set("IntervalStyle", "postgres");
    set("extra_float_digits", "1");
    set("search_path", "pg_catalog");
    const char *text = OidOutputFunctionCall(output, value);
    AtEOXact_GUC(true, level);
    return text;
}

} // namespace partials
