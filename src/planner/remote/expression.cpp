// The entry points, and expressions that only arrange other expressions.
#include <utility>

#include "planner/remote/writer.hpp"

extern "C" {
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

const char *test_keywords(BoolTestType test) {
    switch (test) {
    case IS_TRUE:
        return "IS TRUE";
    case IS_NOT_TRUE:
        return "IS NOT TRUE";
    case IS_FALSE:
        return "IS FALSE";
    case IS_NOT_FALSE:
        return "IS NOT FALSE";
    case IS_UNKNOWN:
        return "IS UNKNOWN";
    case IS_NOT_UNKNOWN:
        return "IS NOT UNKNOWN";
    }
    pg_unreachable();
}

const char *describe_unsupported(const Expr *expression) {
    switch (nodeTag(expression)) {
    case T_SubPlan:
    case T_AlternativeSubPlan:
        return "a subquery";
    case T_RowExpr:
    case T_RowCompareExpr:
    case T_ConvertRowtypeExpr:
    case T_FieldSelect:
        return "an expression over a whole row or a composite value";
    case T_CoerceToDomain:
        return "a cast to a domain with constraints";
    default:
        return "this kind of expression";
    }
}

// The test that `arm` of an AND or OR leaves the outcome to the arms after it.
Expr *undecided_by(Expr *arm, BoolExprType connective) {
    BooleanTest *test = makeNode(BooleanTest);
    test->arg = arm;
    test->booltesttype = connective == AND_EXPR ? IS_NOT_FALSE : IS_NOT_TRUE;
    test->location = -1;
    return as_expr(test);
}

// Such a value is NULL in the rows that the join adds, whatever its expression would give there.
bool is_nulled_by_outer_join(const PlannerInfo *root, const PlaceHolderVar *value) {
    for (const PlaceHolderInfo *place : each<PlaceHolderInfo>(root->placeholder_list)) {
        if (place->phid != value->phid)
            continue;
        for (const SpecialJoinInfo *join : each<SpecialJoinInfo>(root->join_info_list))
            if (join->jointype != JOIN_SEMI &&
                (bms_is_subset(place->ph_eval_at, join->syn_righthand) ||
                 (join->jointype == JOIN_FULL &&
                  bms_is_subset(place->ph_eval_at, join->syn_lefthand))))
                return true;
    }
    return false;
}

Expr *without_relabeling(Expr *expression) {
    while (IsA(expression, RelabelType))
        expression = castNode(RelabelType, expression)->arg;
    return expression;
}

} // namespace

const char *remote_expression(RemoteScope &scope, Expr *expression) {
    RemoteWriter writer(scope);
    return writer.finish(writer.condition(expression));
}

const char *remote_condition_as_stock(RemoteScope &scope, Expr *condition) {
    RemoteWriter writer(scope, RemoteWriter::Meaning::shards);
    return writer.finish(writer.write(condition));
}

const char *remote_group_key(RemoteScope &scope, Expr *key) {
    RemoteWriter writer(scope);
    return writer.finish(writer.group_key(key));
}

const char *RemoteWriter::refuse(const char *format, ...) {
    if (refusal_ != nullptr)
        return "";
    StringInfoData text;
    initStringInfo(&text);
    for (int needed = 1; needed > 0;) {
        enlargeStringInfo(&text, needed);
        va_list values;
        va_start(values, format);
        needed = appendStringInfoVA(&text, format, values);
        va_end(values);
    }
    refusal_ = text.data;
    return "";
}

const char *RemoteWriter::finish(const char *text) {
    if (refusal_ == nullptr)
        return text;
    scope_.refusal = refusal_;
    scope_.parameters = list_truncate(scope_.parameters, earlier_parameters_);
    return nullptr;
}

const char *RemoteWriter::write(Expr *expression) {
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    if (refusal_ != nullptr)
        return "";
    if (IsA(expression, Const))
        return constant(castNode(Const, expression));
    const char *text = as_parameter(expression);
    return text != nullptr ? text : structure(expression);
}

// As write, where a test may select rows: there it keeps a form that indexes and pruning match.
const char *RemoteWriter::condition(Expr *expression) {
    check_stack_depth();
    if (exprType(as_node(expression)) != BOOLOID || is_row_independent(expression))
        return write(expression);
    if (is_andclause(expression) || is_orclause(expression))
        return boolean(castNode(BoolExpr, expression), true);
    if (IsA(expression, OpExpr))
        return operation(castNode(OpExpr, expression), true);
    if (IsA(expression, ScalarArrayOpExpr))
        return array_operation(castNode(ScalarArrayOpExpr, expression), true);
    return write(expression);
}

const char *RemoteWriter::group_key(Expr *key) {
    Expr *value = without_relabeling(key);
    const bool collatable = type_is_collatable(exprType(as_node(value)));
    const TypeForm form = form_of(value);
    if (IsA(value, Var) &&
        (form == TypeForm::unknown || (form == TypeForm::extension && collatable))) {
        // The text that the shard would send for each row: equal texts are equal values.
        const char *name = bare_column(castNode(Var, value));
        return psprintf("(CASE WHEN num_nulls(%s) = 0 THEN concat(%s) END COLLATE \"C\")", name,
                        name);
    }
    if (IsA(value, Const) && castNode(Const, value)->constisnull && form == TypeForm::unknown)
        return "NULL::text";
    if (exprType(as_node(key)) == REGCLASSOID && exprType(as_node(value)) == OIDOID)
        return cast(write(value), TEXTOID); // digits, which read back as a regclass too
    const Oid type = exprType(as_node(key));
    const char *text = write(key);
    if (form_of(key) == TypeForm::extension && type_is_collatable(type))
        return psprintf("(%s::text COLLATE \"C\")", text);
    if (form_of(key) == TypeForm::label || type_is_collatable(type))
        return psprintf("(%s COLLATE \"C\")", text);
    // GROUP BY takes a bare constant for a position.
    return is_row_independent(key) || IsA(key, PlaceHolderVar) ? cast(text, type) : text;
}

const char *RemoteWriter::structure(Expr *expression) {
    switch (nodeTag(expression)) {
    case T_Var:
        return column(castNode(Var, expression));
    case T_PlaceHolderVar:
        if (bms_num_members(scope_.tables) > 1 &&
            is_nulled_by_outer_join(scope_.root, castNode(PlaceHolderVar, expression)))
            return refuse("a subquery below an outer join computes one of the values");
        return write(castNode(PlaceHolderVar, expression)->phexpr);
    case T_Aggref:
        return aggregate(castNode(Aggref, expression));
    case T_FuncExpr:
        return function(castNode(FuncExpr, expression));
    case T_OpExpr:
        return operation(castNode(OpExpr, expression), false);
    case T_ScalarArrayOpExpr:
        return array_operation(castNode(ScalarArrayOpExpr, expression), false);
    case T_DistinctExpr:
    case T_NullIfExpr:
        return equality_form(reinterpret_cast<OpExpr *>(expression));
    case T_MinMaxExpr:
        return extreme(castNode(MinMaxExpr, expression));
    case T_RelabelType:
        return relabel(castNode(RelabelType, expression));
    case T_CoerceViaIO:
        return text_cast(castNode(CoerceViaIO, expression));
    case T_ArrayCoerceExpr:
        return array_cast(castNode(ArrayCoerceExpr, expression));
    case T_BoolExpr:
        return boolean(castNode(BoolExpr, expression), false);
    case T_CaseExpr:
        return case_of(castNode(CaseExpr, expression));
    case T_CaseTestExpr:
        return write(case_operand_);
    case T_CoalesceExpr:
        return coalesce(castNode(CoalesceExpr, expression));
    case T_SubscriptingRef:
        return subscript(castNode(SubscriptingRef, expression));
    case T_ArrayExpr: {
        const ArrayExpr *array = castNode(ArrayExpr, expression);
        return cast(psprintf("ARRAY[%s]", comma_list(array->elements)), array->array_typeid);
    }
    case T_NullTest: {
        const NullTest *test = castNode(NullTest, expression);
        return psprintf("(%s IS %sNULL)", nullable(test->arg),
                        test->nulltesttype == IS_NULL ? "" : "NOT ");
    }
    case T_BooleanTest: {
        const BooleanTest *test = castNode(BooleanTest, expression);
        return psprintf("(%s %s)", write(test->arg), test_keywords(test->booltesttype));
    }
    default:
        return refuse("%s cannot be sent to a shard", describe_unsupported(expression));
    }
}

// An expression that only some rows reach.
const char *RemoteWriter::guarded(Expr *expression) {
    const bool outer = std::exchange(guarded_, true);
    const char *text = write(expression);
    guarded_ = outer;
    return text;
}

// A value of which only the nullness matters, so that a column may be of any scalar type.
const char *RemoteWriter::nullable(Expr *expression) {
    if (type_is_rowtype(exprType(as_node(expression))))
        return refuse("a whole row or a composite value cannot be tested on a shard");
    if (IsA(expression, Var) && castNode(Var, expression)->varattno > 0)
        return bare_column(castNode(Var, expression));
    return write(expression);
}

const char *RemoteWriter::comma_list(const List *expressions) {
    StringInfo text = makeStringInfo();
    for (Expr *expression : each<Expr>(expressions))
        appendStringInfo(text, "%s%s", text->len > 0 ? ", " : "", write(expression));
    return text->data;
}

const char *RemoteWriter::boolean(const BoolExpr *node, bool is_condition) {
    if (node->boolop == NOT_EXPR)
        return psprintf("(NOT %s)", write(nth<Expr>(node->args, 0)));
    const char *connective = node->boolop == AND_EXPR ? " AND " : " OR ";
    const int outer = list_length(preconditions_);
    StringInfo text = makeStringInfo();
    for (Expr *arm : each<Expr>(node->args)) {
        appendStringInfo(text, "%s%s", text->len > 0 ? connective : "",
                         is_condition ? condition(arm) : write(arm));
        // In `$1 = '' OR id = $1::integer`, the cast must not run on an empty string.
        if (!guarded_ && is_row_independent(arm))
            preconditions_ = lappend(preconditions_, undecided_by(arm, node->boolop));
    }
    preconditions_ = list_truncate(preconditions_, outer);
    return psprintf("(%s)", text->data);
}

// `CASE x WHEN y` becomes `CASE WHEN x = y`, so that each test names its operator and collation.
const char *RemoteWriter::case_of(const CaseExpr *node) {
    Expr *const outer = case_operand_;
    StringInfo text = makeStringInfo();
    for (const CaseWhen *arm : each<CaseWhen>(node->args)) {
        case_operand_ = node->arg != nullptr ? node->arg : outer;
        const char *test = text->len == 0 ? write(arm->expr) : guarded(arm->expr);
        case_operand_ = outer;
        appendStringInfo(text, " WHEN %s THEN %s", test, guarded(arm->result));
    }
    return psprintf("(CASE%s ELSE %s END)", text->data, guarded(node->defresult));
}

const char *RemoteWriter::coalesce(const CoalesceExpr *node) {
    StringInfo text = makeStringInfo();
    appendStringInfoString(text, write(nth<Expr>(node->args, 0)));
    for (int i = 1; i < list_length(node->args); ++i)
        appendStringInfo(text, ", %s", guarded(nth<Expr>(node->args, i)));
    return psprintf("COALESCE(%s)", text->data);
}

const char *RemoteWriter::subscript(const SubscriptingRef *node) {
    StringInfo text = makeStringInfo();
    appendStringInfo(text, "((%s)", write(node->refexpr));
    const auto bound = [&](const List *bounds, int i) {
        return nth<Expr>(bounds, i) != nullptr ? write(nth<Expr>(bounds, i)) : "";
    };
    for (int i = 0; i < list_length(node->refupperindexpr); ++i) {
        appendStringInfoChar(text, '[');
        if (node->reflowerindexpr != NIL)
            appendStringInfo(text, "%s:", bound(node->reflowerindexpr, i));
        appendStringInfo(text, "%s]", bound(node->refupperindexpr, i));
    }
    appendStringInfoChar(text, ')');
    return text->data;
}

} // namespace partials
