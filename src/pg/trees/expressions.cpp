#include "pg/trees/expressions.hpp"

#include "pg/catalog/extension.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

List *list_of(Arguments arguments) {
    List *list = NIL;
    for (Expr *argument : arguments)
        list = lappend(list, argument);
    return list;
}

Oid collation_of(const Expr *value) {
    return exprCollation(as_node(value));
}

} // namespace

Oid type_of(const Expr *expression) {
    return exprType(as_node(expression));
}

Oid base_type_of(const Expr *expression) {
    return getBaseType(type_of(expression));
}

bool is_integer_type(Oid type) {
    return type == INT2OID || type == INT4OID || type == INT8OID;
}

// The scale is the low eleven bits, with a sign.
NumericModifier::NumericModifier(int32 modifier)
    : precision((modifier - VARHDRSZ) >> 16),
      scale((((modifier - VARHDRSZ) & 0x7ff) ^ 1024) - 1024) {}

Expr *column_like(const Expr *model, int table, int number) {
    return as_expr(makeVar(table, static_cast<AttrNumber>(number), type_of(model),
                           exprTypmod(as_node(model)), collation_of(model), 0));
}

Expr *call_function(Oid function, Arguments arguments) {
    return as_expr(makeFuncExpr(function, get_func_rettype(function), list_of(arguments),
                                InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
}

Aggref *call_aggregate(Oid aggregate, Arguments arguments, Expr *filter) {
    Aggref *call = makeNode(Aggref);
    call->aggfnoid = aggregate;
    call->aggtype = get_func_rettype(aggregate);
    for (Expr *argument : arguments) {
        const auto position = static_cast<AttrNumber>(list_length(call->args) + 1);
        call->args = lappend(call->args, makeTargetEntry(argument, position, nullptr, false));
        call->aggargtypes = lappend_oid(call->aggargtypes, type_of(argument));
    }
    call->aggfilter = filter;
    call->aggstar = arguments.size() == 0;
    call->aggkind = AGGKIND_NORMAL;
    call->aggsplit = AGGSPLIT_SIMPLE;
    call->aggno = call->aggtransno = call->location = -1;
    return call;
}

Oid built_in(const char *name, Expr *argument) {
    return find_function(PG_CATALOG_NAMESPACE, name, {type_of(argument)});
}

Expr *apply_operator(const char *name, Expr *left, Expr *right) {
    List *qualified = list_make2(makeString(pstrdup("pg_catalog")), makeString(pstrdup(name)));
    const Oid id = OpernameGetOprid(qualified, type_of(left), type_of(right));
    Expr *applied =
        make_opclause(id, get_op_rettype(id), false, left, right, InvalidOid, InvalidOid);
    set_opfuncid(castNode(OpExpr, applied));
    return applied;
}

Aggref *with_arguments(const Aggref *call, const List *arguments) {
    Aggref *copy = deep_copy(call);
    for (int index = 0; index < list_length(arguments); ++index)
        nth<TargetEntry>(copy->args, index)->expr = nth<Expr>(arguments, index);
    copy->aggfilter = nullptr;
    copy->aggno = copy->aggtransno = -1;
#if PG_VERSION_NUM >= 160000
    copy->aggpresorted = false;
#endif
    return copy;
}

Expr *argument_of(const Aggref *call, int index) {
    return nth<TargetEntry>(call->args, index)->expr;
}

Expr *cast_to(Oid type, Expr *value) {
    return as_expr(coerce_to_target_type(nullptr, as_node(value), type_of(value), type, -1,
                                         COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1));
}

Expr *through_text(Expr *value, Oid type, Oid collation) {
    CoerceViaIO *cast = makeNode(CoerceViaIO);
    cast->arg = value;
    cast->resulttype = type;
    cast->resultcollid = collation;
    cast->coerceformat = COERCE_EXPLICIT_CAST;
    cast->location = -1;
    return as_expr(cast);
}

Expr *integer_constant(int32 value) {
    return as_expr(
        makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(value), false, true));
}

Expr *bigint_constant(int64 value) {
    return as_expr(makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(value), false,
                             FLOAT8PASSBYVAL));
}

Expr *boolean_constant(bool value) {
    return as_expr(makeBoolConst(value, false));
}

Expr *null_like(const Expr *value) {
    return as_expr(makeNullConst(type_of(value), exprTypmod(as_node(value)), collation_of(value)));
}

Expr *zero_if_null(Expr *count) {
    CoalesceExpr *choice = makeNode(CoalesceExpr);
    choice->coalescetype = INT8OID;
    choice->args = list_make2(count, bigint_constant(0));
    choice->location = -1;
    return as_expr(choice);
}

Expr *is_not_null(Expr *value) {
    NullTest *test = makeNode(NullTest);
    test->arg = value;
    test->nulltesttype = IS_NOT_NULL;
    test->location = -1;
    return as_expr(test);
}

Expr *has_truth(Expr *condition, BoolTestType truth) {
    BooleanTest *test = makeNode(BooleanTest);
    test->arg = condition;
    test->booltesttype = truth;
    test->location = -1;
    return as_expr(test);
}

Expr *float_array(Arguments elements) {
    ArrayExpr *array = makeNode(ArrayExpr);
    array->array_typeid = FLOAT8ARRAYOID;
    array->element_typeid = FLOAT8OID;
    array->elements = list_of(elements);
    array->location = -1;
    return as_expr(array);
}

Expr *first_element(Expr *array) {
    SubscriptingRef *element = makeNode(SubscriptingRef);
    element->refcontainertype = type_of(array);
    element->refelemtype = element->refrestype = get_element_type(type_of(array));
    element->reftypmod = -1;
    element->refcollid = collation_of(array);
    element->refupperindexpr = list_make1(integer_constant(1));
    element->refexpr = array;
    return as_expr(element);
}

Expr *first_slice(Expr *array) {
    SubscriptingRef *slice = castNode(SubscriptingRef, first_element(array));
    slice->refrestype = slice->refcontainertype;
    slice->reflowerindexpr = list_make1(integer_constant(1));
    return as_expr(slice);
}

Expr *without_domain(Expr *value) {
    int32 modifier = exprTypmod(as_node(value));
    const Oid base = getBaseTypeAndTypmod(type_of(value), &modifier);
    if (base == type_of(value))
        return value;
    return as_expr(
        makeRelabelType(value, base, modifier, collation_of(value), COERCE_IMPLICIT_CAST));
}

Expr *typed_like(const Expr *model, Expr *value) {
    if (type_of(model) == type_of(value))
        return value;
    return as_expr(makeRelabelType(value, type_of(model), exprTypmod(as_node(model)),
                                   collation_of(model), COERCE_IMPLICIT_CAST));
}

Expr *only_where(Expr *condition, Expr *value) {
    if (condition == nullptr)
        return value;
    CaseWhen *arm = makeNode(CaseWhen);
    arm->expr = condition;
    arm->result = value;
    arm->location = -1;
    CaseExpr *choice = makeNode(CaseExpr);
    choice->casetype = type_of(value);
    choice->casecollid = collation_of(value);
    choice->args = list_make1(arm);
    choice->defresult = null_like(value);
    choice->location = -1;
    return as_expr(choice);
}

Expr *if_else(Expr *condition, Expr *value, Expr *otherwise) {
    Expr *choice = only_where(condition, value);
    castNode(CaseExpr, choice)->defresult = otherwise;
    return choice;
}

} // namespace partials
