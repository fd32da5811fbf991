// Tables, columns, constants and the casts that need no function.
#include "pg/catalog/foreign.hpp"
#include "pg/catalog/remote_names.hpp"
#include "pg/trees/expressions.hpp"
#include "planner/shard_sql/expressions/writer.hpp"

extern "C" {
#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planmain.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

Oid relation_of(const RemoteScope &scope, Index table) {
    return scope.root->simple_rte_array[table]->relid;
}

// False where a value's text may change under a cached plan: with an enum's label or another
// object's name, with lc_monetary, or with whatever an extension's type reads.
bool has_lasting_text(const ForeignServer *server, Oid type) {
    return type_form(server, type) == TypeForm::built_in && type != CASHOID &&
           type != MONEYARRAYOID;
}

} // namespace

const char *remote_table(RemoteScope &scope, Index table) {
    return psprintf("%s r%u", remote_name_of(relation_of(scope, table)).quoted(), table);
}

const char *constant_text(const Expr *expression) {
    if (!IsA(expression, Const))
        return nullptr;
    const auto *value = reinterpret_cast<const Const *>(expression);
    return value->consttype == TEXTOID && !value->constisnull
               ? TextDatumGetCString(value->constvalue)
               : nullptr;
}

TypeForm RemoteWriter::form_of(const Expr *expression) const {
    return type_form(scope_.server, base_type_of(expression));
}

// A domain is written as its base type, which the shard has whether or not it has the domain.
const char *RemoteWriter::type_name(Oid type, int32 modifier) {
    const Oid base = getBaseTypeAndTypmod(type, &modifier);
    const TypeForm form = type_form(scope_.server, base);
    has_money_array_ = has_money_array_ || base == MONEYARRAYOID;
    if (form == TypeForm::extension)
        record_plan_type_dependency(scope_.root, base);
    if (form != TypeForm::unknown || (as_stock_ && is_built_in(base)))
        return shard_type_name(form, base, modifier);
    if (is_built_in(base))
        return refuse("values of type %s may mean something else on a shard", format_type_be(base));
    const Oid element = get_element_type(base);
    return refuse(
        "type %s %s", format_type_be(base),
        why_not_on_shard(scope_.server, TypeRelationId, OidIsValid(element) ? element : base));
}

Sql RemoteWriter::cast(Sql text, Oid type, int32 modifier) {
    const Oid base = getBaseTypeAndTypmod(type, &modifier);
    if (!has_unusual_scale(base, modifier))
        return sql("%s::%s", text, type_name(base, modifier));
    if (base == NUMERICOID)
        return with_unusual_scale(text, modifier);
    return refuse("shards before PostgreSQL 15 have no type %s",
                  format_type_with_typemod(base, modifier));
}

Sql RemoteWriter::bare_column(const Var *column) {
    const auto table = static_cast<Index>(column->varno);
    if (column->varlevelsup != 0 || !bms_is_member(static_cast<int>(table), scope_.tables))
        return refuse("an expression uses a column of a table that is not on this shard");
    if (column->varattno == InvalidAttrNumber)
        return refuse("a reference to a whole row cannot be sent to a shard; name its columns");
    if (scope_.root->simple_rte_array[table]->rtekind == RTE_FUNCTION)
        return psprintf("r%u.c%d", table, column->varattno);
    const Oid relation = relation_of(scope_, table);
    const char *name = get_attname(relation, column->varattno, false);
    if (column->varattno < 0)
        return refuse("system column \"%s\" means something else on a shard", name);
    return psprintf("r%u.%s", table,
                    quote_identifier(remote_column_name(relation, column->varattno)));
}

// The shard's parser drops the cast where its column already has the declared type.
Sql RemoteWriter::column(const Var *column) {
    const auto table = static_cast<int>(column->varno);
    int only_table = 0;
    if (column->varattno == TableOidAttributeNumber &&
        bms_get_singleton_member(scope_.tables, &only_table) && only_table == table)
        return psprintf("'%u'::oid", relation_of(scope_, table));
    return cast(bare_column(column), column->vartype, column->vartypmod);
}

Sql RemoteWriter::constant(const Const *value) {
    const Oid type = getBaseType(value->consttype);
    if (type == UNKNOWNOID)
        return value->constisnull ? "NULL" : quote_literal_cstr(DatumGetCString(value->constvalue));
    if (value->constisnull)
        return cast("NULL", type);
    if (type == BOOLOID)
        return DatumGetBool(value->constvalue) ? "true" : "false";
    if (type == INT4OID && DatumGetInt32(value->constvalue) >= 0)
        return psprintf("%d", DatumGetInt32(value->constvalue));
    if (!has_lasting_text(scope_.server, type))
        return parameter(as_expr(value));
    const char *name = type_name(type);
    if (refusal_ != nullptr)
        return "";
    const char *text = unambiguous_text(type, value->constvalue);
    if ((type == INTERVALOID || type == INTERVALARRAYOID) && strstr(text, "infinity") != nullptr)
        return refuse("shards before PostgreSQL 17 have no infinite intervals");
    return sql("%s::%s", quote_literal_cstr(text), name);
}

Sql RemoteWriter::relabel(const RelabelType *node) {
    const Sql text = write(node->arg);
    const bool changes_type = !IsPolymorphicType(node->resulttype) &&
                              getBaseType(node->resulttype) != base_type_of(node->arg);
    return changes_type ? cast(text, node->resulttype) : text;
}

Sql RemoteWriter::text_cast(const CoerceViaIO *node) {
    const Oid source = base_type_of(node->arg);
    const Oid target = node->resulttype;
    const Sql text = write(node->arg);
    const bool is_written_alike = has_fixed_output(source) || type_is_enum(source);
    if (!is_written_alike || !has_fixed_input(target))
        return refuse("the cast from %s to %s depends on the session's way of %s",
                      format_type_be(source), format_type_be(target),
                      is_written_alike ? "reading the latter" : "writing the former");
    return parsed(text, target);
}

Sql RemoteWriter::array_cast(const ArrayCoerceExpr *node) {
    const Sql text = write(node->arg);
    // The shard picks the same cast for the elements, so it is enough that one could be written.
    Expr *element = node->elemexpr;
    const bool portable = form_of(node->arg) == TypeForm::built_in &&
                          form_of(as_expr(node)) == TypeForm::built_in &&
                          has_fixed_output(get_element_type(base_type_of(node->arg))) &&
                          has_fixed_input(exprType(as_node(element))) &&
                          (as_stock_ || casts_alike_in_every_version(element)) &&
                          (node->resulttypmod < 0 || node->coerceformat == COERCE_EXPLICIT_CAST);
    if (!portable)
        return refuse("the cast from %s to %s cannot be sent to a shard",
                      format_type_be(exprType(as_node(node->arg))),
                      format_type_be(node->resulttype));
    return cast(text, node->resulttype, node->resulttypmod);
}

} // namespace partials
