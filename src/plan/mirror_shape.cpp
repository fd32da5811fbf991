#include <algorithm>

#include "plan/mirror_shape.hpp"

#include "pg/datum.hpp"
#include "pg/executor/custom_scan.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/plan_cache.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

using Equality = KeyColumn::Equality;
using Search = KeyColumn::Search;

// In kilobytes. A mirror is one value, which cannot have a gigabyte.
constexpr int default_size = 64 * 1024;
constexpr int greatest_size = 256 * 1024;
int max_mirror_size = default_size;

std::pair<Equality, Search> meaning_of(Oid function, Oid collation) {
    switch (function) {
    case F_INT2EQ:
    case F_INT24EQ:
    case F_INT28EQ:
    case F_INT4EQ:
    case F_INT42EQ:
    case F_INT48EQ:
    case F_INT8EQ:
    case F_INT82EQ:
    case F_INT84EQ:
    case F_BOOLEQ:
    case F_DATE_EQ:
    case F_TIME_EQ:
    case F_TIMESTAMP_EQ:
    case F_TIMESTAMPTZ_EQ:
        return {Equality::word, Search::sorted};
    case F_ENUM_EQ:
        return {Equality::word, Search::text};
    case F_UUID_EQ:
        return {Equality::bytes, Search::sorted};
    case F_NUMERIC_EQ:
        return {Equality::general, Search::text};
    case F_TEXTEQ:
    case F_BPCHAREQ:
        if (get_collation_isdeterministic(collation))
            return {function == F_TEXTEQ ? Equality::bytes : Equality::padded, Search::text};
        [[fallthrough]];
    default:
        return {Equality::general, Search::impossible};
    }
}

KeyColumn::Side side_of(const Expr *key, Oid hash, Oid equality) {
    KeyColumn::Side side{base_type_of(key), {}, hash, get_opcode(equality)};
    get_typlenbyval(side.type, &side.storage.length, &side.storage.by_value);
    return side;
}

template <typename T>
std::span<const T> items_of(const Const *constant) {
    static_assert(alignof(T) <= VARHDRSZ);
    const Bytes bytes = varlena_bytes(constant->constvalue);
    return {reinterpret_cast<const T *>(bytes.data()), bytes.size() / sizeof(T)};
}

} // namespace

bool describe_key(Oid equality, Oid collation, const Expr *fact, const Expr *dimension,
                  KeyColumn *column) {
    Oid fact_hash = InvalidOid;
    Oid dimension_hash = InvalidOid;
    Oid own_equality = InvalidOid;
    const bool is_collatable = type_is_collatable(type_of(fact));
    if (!op_hashjoinable(equality, type_of(fact)) || !op_strict(equality) ||
        !get_op_hash_functions(equality, &fact_hash, &dimension_hash) ||
        !get_compatible_hash_operators(equality, nullptr, &own_equality) ||
        (is_collatable && !OidIsValid(collation)))
        return false;
    const auto [meaning, search] = meaning_of(get_opcode(equality), collation);
    *column = {meaning, search, collation, side_of(fact, fact_hash, equality),
               side_of(dimension, dimension_hash, own_equality)};
    // A domain over an enum has lost its own type on the way to the operator.
    if (IsPolymorphicType(column->fact.type) || IsPolymorphicType(column->dimension.type))
        column->search = Search::impossible;
    return true;
}

// Two smallints may be further apart than one can say.
bool counts_in_steps(Oid type) {
    return type == INT4OID || type == INT8OID || type == DATEOID;
}

int MirrorShape::first_witness(size_t index) const {
    int number = numbers_part(carried);
    for (const PrunedTable &pruned : pruned_tables.first(index))
        number += pruned.witnesses;
    return number;
}

List *MirrorShape::as_nodes() const {
    return list_make3(list_make3_int(carried, has_labels, travels), as_constant(key),
                      as_constant(pruned_tables));
}

MirrorShape MirrorShape::from_nodes(const List *nodes) {
    const List *numbers = nth<List>(nodes, 0);
    return {items_of<KeyColumn>(nth<Const>(nodes, 1)), items_of<PrunedTable>(nth<Const>(nodes, 2)),
            linitial_int(numbers), lsecond_int(numbers) != 0, lthird_int(numbers) != 0};
}

bool travels_in_array(Oid type) {
    return get_typbyval(type) && !type_is_enum(type);
}

size_t mirror_size_limit() {
    return std::min(static_cast<size_t>(max_mirror_size) * 1024, get_hash_memory_limit());
}

const char *mirror_size_setting() {
    return mirror_size_limit() < get_hash_memory_limit() ? "partials.max_mirror_size" : "work_mem";
}

void register_mirror_setting() {
    DefineCustomIntVariable(
        "partials.max_mirror_size", "Limits the size of a dimension that is mirrored to a fact.",
        "The memory for a hash table also limits it. 0 turns mirroring off.", &max_mirror_size,
        default_size, 0, greatest_size, PGC_USERSET, GUC_EXPLAIN | GUC_UNIT_KB, nullptr,
        replan_on_change<int, max_mirror_size>, nullptr);
}

} // namespace partials
