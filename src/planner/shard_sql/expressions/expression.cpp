// The entry points, and expressions that only arrange other expressions.
#include <utility>

#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"
#include "planner/shard_sql/expressions/writer.hpp"

extern "C" {
#include "catalog/pg_proc.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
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

const char *why_unsupported(const Expr *expression) {
    switch (nodeTag(expression)) {
    case T_SubPlan:
    case T_AlternativeSubPlan:
        return "a subquery cannot be sent to a shard";
    case T_RowExpr:
        return "a whole row cannot be made on a shard; name its columns";
    case T_RowCompareExpr:
        return "a comparison of rows cannot be sent to a shard; compare their columns one by one";
    case T_ConvertRowtypeExpr:
        return "a reference to a whole row cannot be sent to a shard; name its columns";
    case T_FieldSelect:
        return "a field of a composite value cannot be read on a shard";
    case T_CoerceToDomain:
        return "a cast to a domain with constraints cannot be sent to a shard; cast to its base "
               "type";
    case T_XmlExpr:
        return "an XML expression cannot be sent to a shard";
    default:
        return "this kind of expression cannot be sent to a shard";
    }
}

// The test that `arm` of an AND or OR leaves the outcome to the arms after it.
Expr *undecided_by(Expr *arm, BoolExprType connective) {
    return has_truth(arm, connective == AND_EXPR ? IS_NOT_FALSE : IS_NOT_TRUE);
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

// True if a shard that reads `CASE operand WHEN value` arrives at this very test.
bool is_implied_equality(Expr *test, Oid operand_type) {
    if (!IsA(test, OpExpr) || list_length(castNode(OpExpr, test)->args) != 2)
        return false;
    const OpExpr *call = castNode(OpExpr, test);
    if (!IsA(without_relabeling(nth<Expr>(call->args, 0)), CaseTestExpr) ||
        !is_built_in(call->opno) || op_volatile(call->opno) != PROVOLATILE_IMMUTABLE)
        return false;
    List *name = list_make2(makeString(pstrdup("pg_catalog")), makeString(pstrdup("=")));
    Operator found = oper(nullptr, name, getBaseType(operand_type),
                          getBaseType(exprType(nth<Node>(call->args, 1))), true, -1);
    if (found == nullptr)
        return false;
    const Oid implied = oprid(found);
    ReleaseSysCache(found);
    return implied == call->opno;
}

bool has_only_implied_equalities(const CaseExpr *node) {
    for (const CaseWhen *arm : each<CaseWhen>(node->args))
        if (!is_implied_equality(arm->expr, exprType(as_node(node->arg))))
            return false;
    return true;
}

// True shortly before the server would raise an error, which leaves room to write a leaf.
pg_noinline bool is_stack_nearly_full() {
    constexpr size_t room_for_leaf = 32768;
    volatile char room[room_for_leaf];
    room[0] = static_cast<char>(stack_is_too_deep());
    return room[0] != 0;
}

constexpr const char *too_deep = "an expression is nested too deeply for a shard";

} // namespace

Sql as_sent(Sql value) {
    return sql("(CASE WHEN num_nulls(%s) = 0 THEN concat(%s) END COLLATE \"C\")", value, value);
}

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

const char *RemoteWriter::finish(Sql text) {
    traits_.clear();
    if (text.is_too_deep())
        refuse("%s", too_deep);
    if (makes_money_ && has_money_array_)
        refuse("an array of money is spelt as each server's lc_monetary says");
    if (refusal_ == nullptr)
        return text.text();
    scope_.refusal = refusal_;
    for (int i = earlier_parameters_; i < list_length(scope_.parameters); ++i)
        scope_.parameter_numbers[list_nth(scope_.parameters, i)] = 0;
    scope_.parameters = list_truncate(scope_.parameters, earlier_parameters_);
    return nullptr;
}

Sql RemoteWriter::write(Expr *expression) {
    CHECK_FOR_INTERRUPTS();
    if (refusal_ != nullptr || is_stack_nearly_full())
        return refuse("%s", too_deep);
    if (IsA(expression, Const)) {
        const Sql value = constant(castNode(Const, expression));
        return hides_constants_ ? sql("(SELECT %s)", value) : value;
    }
    if (const std::optional<Sql> text = as_parameter(expression))
        return *text;
    // Where a subquery's column is a constant, the shard would fold a call on it before any guard.
    const bool outer =
        std::exchange(hides_constants_, is_row_independent(expression) &&
                                            !traits_of(as_node(expression)).has_parameter);
    const Sql text = structure(expression);
    hides_constants_ = outer;
    return text;
}

// As write, where a test may select rows: there it keeps a form that indexes and pruning match.
Sql RemoteWriter::condition(Expr *expression) {
    if (is_stack_nearly_full() || exprType(as_node(expression)) != BOOLOID ||
        is_row_independent(expression))
        return write(expression);
    if (is_andclause(expression) || is_orclause(expression))
        return boolean(castNode(BoolExpr, expression), true);
    if (IsA(expression, OpExpr))
        return operation(castNode(OpExpr, expression), true);
    if (IsA(expression, ScalarArrayOpExpr))
        return array_operation(castNode(ScalarArrayOpExpr, expression), true);
    return write(expression);
}

Sql RemoteWriter::group_key(Expr *key) {
    Expr *value = without_relabeling(key);
    const bool collatable = type_is_collatable(exprType(as_node(value)));
    const TypeForm form = form_of(value);
    // A regclass is sent as a name, which would not read back as the number that it is cast to.
    const bool is_number = exprType(as_node(key)) == OIDOID || exprType(as_node(key)) == INT4OID;
    if (IsA(value, Var) && !is_number &&
        (form == TypeForm::unknown || (form == TypeForm::extension && collatable))) {
        // The text that the shard would send for each row: equal texts are equal values.
        return as_sent(bare_column(castNode(Var, value)));
    }
    if (IsA(value, Const) && castNode(Const, value)->constisnull && form == TypeForm::unknown)
        return "NULL::text";
    if (exprType(as_node(key)) == REGCLASSOID && exprType(as_node(value)) == OIDOID)
        return cast(write(value), TEXTOID); // digits, which read back as a regclass too
    const Oid type = exprType(as_node(key));
    const Sql text = write(key);
    if (form_of(key) == TypeForm::extension && type_is_collatable(type))
        return sql("(%s::text COLLATE \"C\")", text);
    if (form_of(key) == TypeForm::label || type_is_collatable(type))
        return sql("(%s COLLATE \"C\")", text);
    // GROUP BY takes a bare constant for a position.
    return is_row_independent(key) || IsA(key, PlaceHolderVar) ? cast(text, type) : text;
}

Sql RemoteWriter::structure(Expr *expression) {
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
        if (const std::optional<Sql> text = lookup(expression, false))
            return *text;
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
        return case_operand_ ? *case_operand_ : refuse("%s", why_unsupported(expression));
    case T_CoalesceExpr:
        return coalesce(castNode(CoalesceExpr, expression));
    case T_SubscriptingRef:
        return subscript(castNode(SubscriptingRef, expression));
    case T_ArrayExpr: {
        const ArrayExpr *array = castNode(ArrayExpr, expression);
        return cast(sql("ARRAY[%s]", comma_list(array->elements)), array->array_typeid);
    }
    case T_NullTest: {
        const NullTest *test = castNode(NullTest, expression);
        return sql("(%s IS %sNULL)", nullable(test->arg),
                   test->nulltesttype == IS_NULL ? "" : "NOT ");
    }
    case T_BooleanTest: {
        const BooleanTest *test = castNode(BooleanTest, expression);
        return sql("(%s %s)", write(test->arg), test_keywords(test->booltesttype));
    }
    default:
        return refuse("%s", why_unsupported(expression));
    }
}

// An expression that only some rows reach.
Sql RemoteWriter::conditional(Expr *expression) {
    const bool outer = std::exchange(is_conditional_, true);
    const Sql text = write(expression);
    is_conditional_ = outer;
    return text;
}

// A value of which only the nullness matters, so that a column may be of any scalar type.
Sql RemoteWriter::nullable(Expr *expression) {
    if (type_is_rowtype(exprType(as_node(expression))))
        return refuse("a composite value cannot be tested for NULL on a shard");
    if (IsA(expression, Var) && castNode(Var, expression)->varattno > 0)
        return bare_column(castNode(Var, expression));
    return write(expression);
}

SqlList RemoteWriter::write_each(const List *expressions) {
    SqlList texts;
    for (Expr *expression : each<Expr>(expressions))
        texts.append(write(expression));
    return texts;
}

Sql RemoteWriter::comma_list(const List *expressions) {
    return write_each(expressions).joined(", ");
}

Sql RemoteWriter::boolean(const BoolExpr *node, bool is_condition) {
    if (node->boolop == NOT_EXPR)
        return sql("(NOT %s)", write(nth<Expr>(node->args, 0)));
    Preconditions earlier{preconditions_};
    preconditions_ = &earlier;
    SqlList arms;
    for (Expr *arm : each<Expr>(node->args)) {
        arms.append(is_condition ? condition(arm) : write(arm));
        // In `$1 = '' OR id = $1::integer`, the cast must not run on an empty string.
        if (!is_conditional_ && refusal_ == nullptr && is_row_independent(arm))
            earlier.tests = lappend(earlier.tests, undecided_by(arm, node->boolop));
    }
    preconditions_ = earlier.outer;
    return sql("(%s)", arms.joined(node->boolop == AND_EXPR ? " AND " : " OR "));
}

// `CASE x WHEN y` can name no operator. Where it would need to, it becomes `CASE WHEN x = y`.
Sql RemoteWriter::case_of(const CaseExpr *node) {
    if (node->arg == nullptr)
        return sql("(CASE %s END)", case_arms(node, case_operand_, false));
    const Sql operand = write(node->arg);
    if (has_only_implied_equalities(node))
        return sql("(CASE %s %s END)", operand, case_arms(node, operand, true));
    return reusing(operand,
                   [&](Sql value) { return sql("(CASE %s END)", case_arms(node, value, false)); });
}

Sql RemoteWriter::case_arms(const CaseExpr *node, std::optional<Sql> operand, bool is_simple) {
    const std::optional<Sql> outer_operand = case_operand_;
    const bool was_conditional = is_conditional_;
    SqlList arms;
    for (const CaseWhen *arm : each<CaseWhen>(node->args)) {
        case_operand_ = operand;
        const Sql test = is_simple ? compared_value(castNode(OpExpr, arm->expr)) : write(arm->expr);
        case_operand_ = outer_operand;
        is_conditional_ = true;
        arms.append(sql("WHEN %s THEN %s", test, write(arm->result)));
    }
    arms.append(sql("ELSE %s", write(node->defresult)));
    is_conditional_ = was_conditional;
    return arms.joined(" ");
}

Sql RemoteWriter::coalesce(const CoalesceExpr *node) {
    SqlList choices;
    for (Expr *choice : each<Expr>(node->args))
        choices.append(choices.size() == 0 ? write(choice) : conditional(choice));
    return sql("COALESCE(%s)", choices.joined(", "));
}

Sql RemoteWriter::subscript(const SubscriptingRef *node) {
    const Sql container = write(node->refexpr);
    const auto bound = [&](const List *bounds, int i) {
        return nth<Expr>(bounds, i) != nullptr ? write(nth<Expr>(bounds, i)) : "";
    };
    SqlList subscripts;
    for (int i = 0; i < list_length(node->refupperindexpr); ++i) {
        const Sql lower =
            node->reflowerindexpr != NIL ? sql("%s:", bound(node->reflowerindexpr, i)) : "";
        subscripts.append(sql("[%s%s]", lower, bound(node->refupperindexpr, i)));
    }
    return sql("((%s)%s)", container, subscripts.joined(""));
}

} // namespace partials
