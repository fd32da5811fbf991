#include "pg/catalog/extension.hpp"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace partials {
namespace {

struct Installation {
    Oid extension = InvalidOid;
    Oid schema = InvalidOid;
};

Installation read_installation() {
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
                CStringGetDatum("partials"));
    Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(catalog, ExtensionNameIndexId, true, nullptr, 1, &key);
    Installation found;
    if (HeapTuple row = systable_getnext(scan)) {
        const auto *extension = reinterpret_cast<Form_pg_extension>(GETSTRUCT(row));
        found = {extension->oid, extension->extnamespace};
    }
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return found;
}

// pg_extension sends no invalidations before 18, but whatever creates, moves or drops this
// extension also changes functions.
uint64 function_changes = 1;

void count_function_change(Datum /*argument*/, int /*cache*/, uint32 /*hash*/) {
    ++function_changes;
}

Installation installation() {
    static Installation cached;
    static uint64 cached_at = 0;
    static bool listening = false;
    if (!listening) {
        CacheRegisterSyscacheCallback(PROCOID, count_function_change, 0);
        listening = true;
    }
    if (cached_at != function_changes) {
        const uint64 reading_at = function_changes;
        cached = read_installation();
        cached_at = reading_at;
    }
    return cached;
}

Oid required(Oid object, const char *name) {
    if (!OidIsValid(object))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("\"%s\" of extension \"partials\" is missing", name),
                errdetail("The installed SQL objects do not match the loaded library."),
                errhint("Run ALTER EXTENSION partials UPDATE."));
    return object;
}

} // namespace

Oid extension_oid() {
    return installation().extension;
}

Oid extension_schema() {
    return installation().schema;
}

Oid extension_table(const char *name) {
    return required(get_relname_relid(name, extension_schema()), name);
}

Oid extension_function(const char *name, std::initializer_list<Oid> argument_types) {
    return required(find_function(extension_schema(), name, argument_types), name);
}

Oid newer_extension_function(const char *name, std::initializer_list<Oid> argument_types) {
    // Until the update, the name is free for anyone to take.
    const Oid function = find_function(extension_schema(), name, argument_types);
    return getExtensionOfObject(ProcedureRelationId, function) == extension_oid() ? function
                                                                                  : InvalidOid;
}

Oid find_function(Oid schema, const char *name, std::initializer_list<Oid> argument_types) {
    const oidvector *types =
        buildoidvector(argument_types.begin(), static_cast<int>(argument_types.size()));
    return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
                           PointerGetDatum(types), ObjectIdGetDatum(schema));
}

} // namespace partials
