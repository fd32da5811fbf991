// An enum's values are labels on a shard, where the type may have another order or be plain text.
// So they are compared by their positions in the list of our labels. That list is a parameter,
// which follows a renamed label, and the plan is made again when a label is added.
#include <algorithm>

#include "pg/trees/expressions.hpp"
#include "pg/trees/plan_cache.hpp"
#include "planner/shard_sql/expressions/writer.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
}

namespace partials {
namespace {

// Beyond this many labels, a look-up is faster than a search of the list.
constexpr int longest_searched_list = 32;

// As enum_range(), which refuses to run in a transaction that has added a value.
ArrayType *values_in_order(Oid type) {
    CatCList *rows = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
    const int count = rows->n_members;
    auto *values = static_cast<Datum *>(palloc(sizeof(Datum) * count));
    for (int index = 0; index < count; ++index)
        values[index] = ObjectIdGetDatum(
            reinterpret_cast<Form_pg_enum>(GETSTRUCT(&rows->members[index]->tuple))->oid);
    ReleaseSysCacheList(rows);
    TypeCacheEntry *order = lookup_type_cache(type, 0);
    std::sort(values, values + count, [&](Datum left, Datum right) {
        return compare_values_of_enum(order, DatumGetObjectId(left), DatumGetObjectId(right)) < 0;
    });
    return construct_array(values, count, type, sizeof(Oid), true, TYPALIGN_INT);
}

} // namespace

struct RemoteWriter::Labels {
    Sql list;
    int count;
};

std::optional<RemoteWriter::Labels> RemoteWriter::labels_of(const Expr *value) {
    const Oid type = base_type_of(value);
    if (!type_is_enum(type) || form_of(value) != TypeForm::label)
        return std::nullopt;
    record_plan_enum_dependency(scope_.root);
    const ArrayType *values = values_in_order(type);
    Const *list =
        makeConst(get_array_type(type), -1, InvalidOid, -1, PointerGetDatum(values), false, false);
    return Labels{parameter(as_expr(list)), ArrayGetNItems(ARR_NDIM(values), ARR_DIMS(values))};
}

// A label that we lack is an error, as it would be if the row were fetched.
Sql RemoteWriter::position_among(const Labels &labels, Expr *value) {
    const auto position = [&](Sql label) {
        if (labels.count <= longest_searched_list)
            return sql("array_position(%s, %s COLLATE \"C\")", labels.list, label);
        const Sql positions = sql("(SELECT jsonb_object_agg(label, n) FROM unnest(%s) "
                                  "WITH ORDINALITY labels(label, n))",
                                  labels.list);
        return sql("(%s -> %s)::integer", positions.as_query_level(), label);
    };
    if (is_row_independent(value))
        return position(write(value));
    // The shard may fold a label to a constant, and must not then fold the error but not the
    // look-up.
    const Sql words = "'the coordinator has no enum label '";
    const Sql complaint = labels.count <= longest_searched_list ? words : sql("(SELECT %s)", words);
    return reusing(write(value), [&](Sql label) {
        return sql("COALESCE(%s, (%s || %s)::integer)", position(label), complaint, label);
    });
}

std::optional<Sql> RemoteWriter::enum_comparison(const OpExpr *call) {
    const Oid function = get_opcode(call->opno);
    if (!is_built_in(call->opno) || (function != F_ENUM_LT && function != F_ENUM_LE &&
                                     function != F_ENUM_GT && function != F_ENUM_GE))
        return std::nullopt;
    const std::optional<Labels> labels = labels_of(nth<Expr>(call->args, 0));
    if (!labels)
        return std::nullopt;
    const Sql left = position_among(*labels, nth<Expr>(call->args, 0));
    const Sql right = position_among(*labels, nth<Expr>(call->args, 1));
    return sql("(%s %s %s)", left, get_opname(call->opno), right);
}

std::optional<Sql> RemoteWriter::enum_extreme(const MinMaxExpr *call, const char *name) {
    const std::optional<Labels> labels = labels_of(as_expr(call));
    if (!labels)
        return std::nullopt;
    SqlList positions;
    for (Expr *value : each<Expr>(call->args))
        positions.append(position_among(*labels, value));
    return sql("((%s)[%s(%s)])", labels->list, name, positions.joined(", "));
}

} // namespace partials
