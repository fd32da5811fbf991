#include <initializer_list>

#include "planner/shard_sql/ordering.hpp"

#include "pg/trees/expressions.hpp"
#include "planner/shard_sql/expressions/portable.hpp"

extern "C" {
#include "catalog/pg_collation.h"
#include "catalog/pg_database.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
}

namespace partials {
namespace {

// The first of these columns of our pg_database row that this version has and that is not NULL.
const char *database_property(std::initializer_list<const char *> names, const char *otherwise) {
    HeapTuple row = SearchSysCacheCopy1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
    for (const char *name : names) {
        const AttrNumber column = get_attnum(DatabaseRelationId, name);
        bool is_null = column == InvalidAttrNumber;
        const Datum value = is_null ? 0 : SysCacheGetAttr(DATABASEOID, row, column, &is_null);
        if (is_null)
            continue;
        Oid output = InvalidOid;
        bool is_varlena = false;
        getTypeOutputInfo(get_atttype(DatabaseRelationId, column), &output, &is_varlena);
        return OidOutputFunctionCall(output, value);
    }
    return otherwise;
}

} // namespace

ShardOrder order_on_shard(const RemoteScope &scope, const Expr *value) {
    const Oid type = base_type_of(value);
    const Oid collation = exprCollation(as_node(value));
    // jsonb compares its strings under the database's default collation.
    if (type_form(scope.server, type) != TypeForm::built_in || type == JSONBOID ||
        type == JSONBARRAYOID)
        return ShardOrder::other;
    if (collation == DEFAULT_COLLATION_OID)
        return ShardOrder::same_if_defaults_agree;
    return !type_is_collatable(type) || acts_like_c(collation, CollationUse::order)
               ? ShardOrder::same
               : ShardOrder::other;
}

bool groups_alike(const RemoteScope &scope, const Expr *value) {
    const TypeForm form = type_form(scope.server, base_type_of(value));
    return (form == TypeForm::built_in || form == TypeForm::label) &&
           (!type_is_collatable(type_of(value)) ||
            acts_like_c(exprCollation(as_node(value)), CollationUse::equality));
}

bool sorts_alike(const RemoteScope &scope, const Expr *value) {
    const ShardOrder order = order_on_shard(scope, value);
    return order == ShardOrder::same || (order == ShardOrder::same_if_defaults_agree &&
                                         acts_like_c(DEFAULT_COLLATION_OID, CollationUse::order));
}

const char *direction_of(const SortGroupClause *clause, const Expr *value) {
    const TypeCacheEntry *type =
        lookup_type_cache(type_of(value), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
    if (clause->sortop == type->lt_opr)
        return clause->nulls_first ? " NULLS FIRST" : "";
    if (clause->sortop == type->gt_opr)
        return clause->nulls_first ? " DESC" : " DESC NULLS LAST";
    return nullptr;
}

// The row is read as JSON because its columns differ by version. Version 14 records neither a
// provider nor the version of the locale's rules.
const char *defaults_agree() {
    const char *locale =
        psprintf("%s %s %s %s", database_property({"encoding"}, ""),
                 database_property({"datlocprovider"}, "c"),
                 database_property({"datlocale", "daticulocale", "datcollate"}, ""),
                 database_property({"daticurules"}, ""));
    const char *same_rules =
        get_attnum(DatabaseRelationId, "datcollversion") == InvalidAttrNumber
            ? ""
            : psprintf(" AND (NOT d ? 'datcollversion' OR concat(d ->> 'datcollversion') = %s)",
                       quote_literal_cstr(database_property({"datcollversion"}, "")));
    return psprintf("(SELECT concat(encoding, ' ', coalesce(d ->> 'datlocprovider', 'c'), ' ', "
                    "coalesce(d ->> 'datlocale', d ->> 'daticulocale', d ->> 'datcollate'), ' ', "
                    "d ->> 'daticurules') = %s%s "
                    "FROM pg_database, to_jsonb(pg_database) d WHERE datname = current_database())",
                    quote_literal_cstr(locale), same_rules);
}

const char *under_default_collation(const char *text) {
    return psprintf("(%s COLLATE \"default\")", text);
}

} // namespace partials
