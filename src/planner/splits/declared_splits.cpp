// Declarations hold names, not OIDs, so that they survive a dump and pg_upgrade. They also hold the
// owners' names: an aggregate that someone else later creates under the same name inherits nothing.
#include <array>

#include "planner/splits/declared_splits.hpp"

#include "pg/catalog/extension.hpp"
#include "pg/catalog/extension_table.hpp"
#include "pg/list.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"
}

namespace partials {
namespace {

constexpr const char *table_name = "partials_splits";

// Its columns, all of them text and never NULL.
enum Field { aggregate_signature, aggregate_owner, merge_schema, merge_name, merge_owner, fields };
using Declaration = std::array<const char *, fields>;

const char *signature_of(Oid function) {
    const int level = NewGUCNestLevel();
    set_config_option("quote_all_identifiers", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
                      true, 0, false);
    const char *signature = format_procedure_qualified(function);
    AtEOXact_GUC(true, level);
    return signature;
}

Oid owner_of(Oid function) {
    return GetSysCacheOid1(PROCOID, Anum_pg_proc_proowner, ObjectIdGetDatum(function));
}

const char *owner_name_of(Oid function) {
    return GetUserNameFromId(owner_of(function), false);
}

// A restore without owners hands everything to the superuser who runs it.
bool is_still_owned_by(Oid function, const char *owner) {
    return superuser_arg(owner_of(function)) || strcmp(owner_name_of(function), owner) == 0;
}

bool is_plain_aggregate(Oid function) {
    HeapTuple row = SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(function));
    return row != nullptr &&
           reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(row))->aggkind == AGGKIND_NORMAL;
}

// The aggregate of that name which takes and returns what `aggregate` returns, or InvalidOid.
Oid merge_named(Oid schema, const char *name, Oid aggregate) {
    const Oid result = get_func_rettype(aggregate);
    const Oid merge = find_function(schema, name, {result});
    return is_plain_aggregate(merge) && get_func_rettype(merge) == result ? merge : InvalidOid;
}

// The row of the aggregate's declaration, or null.
HeapTuple find_declaration(const ExtensionTable &table, Oid aggregate) {
    const char *wanted = signature_of(aggregate);
    for (HeapTuple row : each<HeapTupleData>(table.rows()))
        if (strcmp(table.text_in(row, aggregate_signature), wanted) == 0)
            return row;
    return nullptr;
}

void require_plain_aggregate(Oid function) {
    if (get_func_name(function) == nullptr)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
                errmsg("aggregate with OID %u does not exist", function));
    if (!is_plain_aggregate(function))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("%s is not an ordinary aggregate", format_procedure(function)),
                errdetail("Functions and ordered-set aggregates cannot be part of a split."),
                errhint("Name an aggregate with its argument types, as in 'tdigest(tdigest)'."));
}

// Replaces the aggregate's declaration, or with null removes it. True if it had one.
bool store_declaration(const char *command, Oid aggregate, const Declaration *replacement) {
    PreventCommandIfReadOnly(command);
    if (!has_privs_of_role(GetUserId(), owner_of(aggregate)))
        aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_AGGREGATE, get_func_name(aggregate));
    ExtensionTable table(table_name, ExtensionTable::Access::write);
    HeapTuple previous_row = find_declaration(table, aggregate);
    if (previous_row != nullptr)
        table.remove(previous_row);
    if (replacement != nullptr) {
        std::array<Datum, fields> values{};
        for (int field = 0; field < fields; ++field)
            values[field] = CStringGetTextDatum((*replacement)[field]);
        table.insert(values.data());
    }
    table.invalidate_plans();
    table.close();
    return previous_row != nullptr;
}

} // namespace

Oid declared_splits_table() {
    return extension_table(table_name);
}

Oid declared_merge_of(Oid aggregate) {
    ExtensionTable table(table_name, ExtensionTable::Access::read);
    HeapTuple row = find_declaration(table, aggregate);
    Declaration declared{};
    for (int field = 0; row != nullptr && field < fields; ++field)
        declared[field] = table.text_in(row, field);
    table.close();
    if (row == nullptr || !is_plain_aggregate(aggregate))
        return InvalidOid;
    const Oid merge = merge_named(get_namespace_oid(declared[merge_schema], true),
                                  declared[merge_name], aggregate);
    const bool holds = OidIsValid(merge) && is_still_owned_by(merge, declared[merge_owner]) &&
                       is_still_owned_by(aggregate, declared[aggregate_owner]);
    return holds ? merge : InvalidOid;
}

extern "C" {

PG_FUNCTION_INFO_V1(partials_declare_split);
Datum partials_declare_split(PG_FUNCTION_ARGS) {
    const Oid aggregate = PG_GETARG_OID(0);
    const Oid merge = PG_GETARG_OID(1);
    require_plain_aggregate(aggregate);
    require_plain_aggregate(merge);
    const Oid schema = get_func_namespace(merge);
    if (merge_named(schema, get_func_name(merge), aggregate) != merge)
        ereport(
            ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("%s cannot merge the results of %s", format_procedure(merge),
                   format_procedure(aggregate)),
            errdetail("A merging aggregate takes one argument of type %s and returns that type.",
                      format_type_be(get_func_rettype(aggregate))),
            errhint("Declare the aggregate that builds a sketch, and read the sketch with a "
                    "function in the query."));
    const Declaration declaration{signature_of(aggregate), owner_name_of(aggregate),
                                  get_namespace_name(schema), get_func_name(merge),
                                  owner_name_of(merge)};
    store_declaration("partials_declare_split()", aggregate, &declaration);
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(partials_drop_split);
Datum partials_drop_split(PG_FUNCTION_ARGS) {
    const Oid aggregate = PG_GETARG_OID(0);
    require_plain_aggregate(aggregate);
    if (!store_declaration("partials_drop_split()", aggregate, nullptr))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("no split is declared for %s", format_procedure(aggregate)),
                errhint("The table partials_splits lists the declarations."));
    PG_RETURN_VOID();
}
}

} // namespace partials
