#include "pg/foreign.hpp"

extern "C" {
#include "catalog/pg_proc.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
}

namespace partials {

bool is_postgres_fdw(Oid server) {
    const Oid handler = GetForeignDataWrapper(GetForeignServer(server)->fdwid)->fdwhandler;
    if (!OidIsValid(handler))
        return false;
    char *library = nullptr;
    char *symbol = nullptr;
    fmgr_symbol(handler, &library, &symbol);
    return library != nullptr && strcmp(symbol, "postgres_fdw_handler") == 0;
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
