#include <algorithm>

#include "exec/fused/expressions/formula.hpp"

#include "exec/fused/expressions/kernels/catalog.hpp"
#include "exec/fused/expressions/server_call.hpp"
#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials::fused {

namespace {

using Kind = Formula::Kind;

// Operations call each other with no check of the stack. The server takes what lies deeper.
constexpr int deepest = 200;

// A subject is written as a column of this relation, which no table is.
constexpr int subjects_relation = INDEX_VAR;

Formula *new_formula(Kind kind, Expr *expression, Maker maker) {
    return make<Formula>(Formula{kind, expression, base_type_of(expression), maker});
}

bool all_operands(const Formula &formula, bool Formula::*property) {
    for (const Formula *operand : each<Formula>(formula.operands))
        if (!(operand->*property))
            return false;
    return true;
}

// Evaluators share a subquery's state only if their bodies are the same. pg_column_size() could
// tell our values from the server's.
bool must_stay_whole(Node *node) {
    return IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) ||
           (IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcid == F_PG_COLUMN_SIZE);
}

// Where an arm of a simple CASE names the operand, or null if it does so in no usual way.
Node *subject_in(Expr *condition) {
    while (!IsA(condition, CaseTestExpr)) {
        const List *arguments = function_call(condition).arguments;
        if (arguments == NIL)
            return nullptr;
        condition = without_relabeling(nth<Expr>(arguments, 0));
    }
    return as_node(condition);
}

class Analysis {
public:
    Formula *of(Expr *expression) {
        check_stack_depth();
        expression = without_relabeling(expression);
        if (IsA(expression, Var))
            return of_column(castNode(Var, expression));
        if (is_constant(expression))
            return of_constant(expression);
        ++depth_;
        Formula *formula = depth_ < deepest ? in_batches(expression) : nullptr;
        if (formula == nullptr)
            formula = by_server(expression);
        --depth_;
        return formula;
    }

private:
    Formula *of_column(Var *column) const {
        if (static_cast<int>(column->varno) == subjects_relation)
            return nth<Formula>(subjects_, column->varattno - 1);
        Formula *formula = new_formula(Kind::column, as_expr(column), make_column);
        formula->never_fails = formula->is_shared = true;
        return formula;
    }

    // Reading any other kind of parameter may run a subquery, which can fail.
    static Formula *of_constant(Expr *expression) {
        Formula *formula = new_formula(Kind::constant, expression, make_constant);
        formula->never_fails = formula->is_shared =
            IsA(expression, Const) ||
            (IsA(expression, Param) && castNode(Param, expression)->paramkind == PARAM_EXTERN);
        return formula;
    }

    Formula *in_batches(Expr *expression) {
        if (IsA(expression, CaseExpr))
            return of_case(castNode(CaseExpr, expression));
        if (IsA(expression, NullIfExpr))
            return of_nullif(castNode(NullIfExpr, expression));
        if (const Match match = find_kernel(expression); match.operands != NIL)
            return of_kernel(expression, match);
        if (const List *operands = calendar_operands(expression))
            return of_calendar(expression, operands);
        return nullptr;
    }

    Formula *of_kernel(Expr *expression, const Match &match) {
        Formula *formula = new_formula(Kind::kernel, expression, match.code.make);
        for (Expr *operand : each<Expr>(match.operands))
            formula->operands = lappend(formula->operands, of(operand));
        formula->never_fails = match.is_total && all_operands(*formula, &Formula::never_fails);
        formula->is_decimal = match.code.is_decimal;
        formula->is_shared = formula->is_decimal && all_operands(*formula, &Formula::is_shared);
        // What picks among numerics can do so in fixed point. The server's results seldom fit that.
        if (match.picks && formula->type == NUMERICOID) {
            formula->is_decimal = true;
            for (const Formula *operand : each<Formula>(formula->operands))
                formula->is_decimal &= operand->kind != Kind::server || operand->type != NUMERICOID;
        }
        return formula;
    }

    Formula *of_calendar(Expr *expression, const List *operands) {
        Formula *formula = new_formula(Kind::calendar, expression, make_calendar_call);
        for (Expr *operand : each<Expr>(operands))
            formula->operands = lappend(formula->operands, of(operand));
        Remainder &remainder = formula->remainder;
        remainder.body = as_expr(replace_nodes(as_node(expression), [&](Node *node) {
            return node == linitial(operands) ? remainder.stand_in(as_expr(node)) : nullptr;
        }));
        return formula;
    }

    // What stands for `value` in the arms. Unless that is the value itself, both join `operands`.
    Expr *subject_for(Expr *value, List *&operands) {
        if (IsA(without_relabeling(value), Var))
            return value;
        Expr *stand_in = column_like(value, subjects_relation, list_length(subjects_) + 1);
        subjects_ = lappend(subjects_, new_formula(Kind::subject, stand_in, make_subject));
        operands = list_make2(value, stand_in);
        return stand_in;
    }

    Formula *of_choice(Expr *expression, const List *operands, bool has_subject) {
        return of_kernel(expression,
                         {{has_subject ? make_simple_case : make_case}, operands, true, true});
    }

    Formula *of_case(CaseExpr *choice) {
        if (choice->arg != nullptr)
            for (const CaseWhen *arm : each<CaseWhen>(choice->args))
                if (subject_in(arm->expr) == nullptr)
                    return nullptr;
        List *operands = NIL;
        Expr *subject = choice->arg != nullptr ? subject_for(choice->arg, operands) : nullptr;
        const bool has_subject = operands != NIL;
        for (const CaseWhen *arm : each<CaseWhen>(choice->args)) {
            Node *condition = as_node(arm->expr);
            if (subject != nullptr)
                condition = replace_nodes(condition, [&, test = subject_in(arm->expr)](Node *node) {
                    return node == test ? as_node(subject) : nullptr;
                });
            operands = lappend(lappend(operands, condition), arm->result);
        }
        return of_choice(as_expr(choice), lappend(operands, choice->defresult), has_subject);
    }

    Formula *of_nullif(NullIfExpr *call) {
        set_opfuncid(call);
        if (!func_strict(call->opfuncid))
            return nullptr;
        List *operands = NIL;
        Expr *subject = subject_for(nth<Expr>(call->args, 0), operands);
        const bool has_subject = operands != NIL;
        Expr *is_equal = make_opclause(call->opno, BOOLOID, false, subject,
                                       nth<Expr>(call->args, 1), InvalidOid, call->inputcollid);
        castNode(OpExpr, is_equal)->opfuncid = call->opfuncid;
        operands = list_concat(operands, list_make3(is_equal, null_like(subject), subject));
        return of_choice(as_expr(call), operands, has_subject);
    }

    Formula *by_server(Expr *expression) {
        Formula *formula = new_formula(Kind::server, expression, make_server_call);
        if (depth_ >= deepest || !is_eager(expression)) {
            formula->remainder = over_columns(expression);
            for (Expr *column : each<Expr>(formula->remainder.inputs))
                formula->operands = lappend(formula->operands, of(column));
            return formula;
        }
        formula->remainder.body = as_expr(replace_nodes(as_node(expression), [&](Node *node) {
            if (node == as_node(expression) || IsA(node, List) || IsA(node, RelabelType))
                return static_cast<Node *>(nullptr);
            return is_constant(as_expr(node)) ? node : argument_for(*formula, as_expr(node));
        }));
        return formula;
    }

    // Calls that are nested in each other take one visit to the server.
    Node *argument_for(Formula &call, Expr *argument) {
        const auto as_operand = [&](Expr *input, Formula *operand) {
            Node *stand_in = call.remainder.stand_in(input);
            if (list_length(call.operands) < list_length(call.remainder.inputs))
                call.operands = lappend(call.operands, operand);
            return stand_in;
        };
        Formula *inner = of(argument);
        if (inner->kind != Kind::server)
            return as_operand(argument, inner);
        return replace_nodes(as_node(inner->remainder.body), [&](Node *node) {
            if (!IsA(node, Var))
                return static_cast<Node *>(nullptr);
            const int index = castNode(Var, node)->varattno - 1;
            return as_operand(nth<Expr>(inner->remainder.inputs, index), &inner->operand(index));
        });
    }

    List *subjects_ = NIL; // Formula
    int depth_ = 0;
};

} // namespace

Formula &formula_of(Expr *expression) {
    if (!any_node(as_node(expression), must_stay_whole))
        return *Analysis().of(expression);
    Formula *formula = new_formula(Kind::server, expression, nullptr);
    formula->remainder.body = expression;
    return *formula;
}

bool is_simple_condition(Expr *clause) {
    const Formula &whole = formula_of(clause);
    // This is how a shard is sent a mirror's keys.
    const Formula &formula = IsA(clause, CoalesceExpr) && list_length(whole.operands) == 2 &&
                                     whole.operand(1).kind == Kind::constant
                                 ? whole.operand(0)
                                 : whole;
    for (const Formula *operand : each<Formula>(formula.operands))
        if (operand->kind != Kind::constant && !operand->is_shared)
            return false;
    return formula.kind == Kind::kernel || formula.kind == Kind::column;
}

bool is_eager(const Expr *expression) {
    switch (nodeTag(expression)) {
    case T_FuncExpr:
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr:
    case T_ScalarArrayOpExpr:
    case T_MinMaxExpr:
    case T_ArrayExpr:
    case T_CoerceViaIO:
    case T_CoerceToDomain:
    case T_RelabelType:
        return true;
    default:
        return false;
    }
}

Expr *without_widening(Expr *expression) {
    for (;;) {
        expression = without_relabeling(expression);
        if (!IsA(expression, FuncExpr))
            return expression;
        switch (castNode(FuncExpr, expression)->funcid) {
        case F_INT4_INT2:
        case F_INT8_INT2:
        case F_INT8_INT4:
        case F_NUMERIC_INT2:
        case F_NUMERIC_INT4:
        case F_NUMERIC_INT8:
        case F_FLOAT8_FLOAT4:
            expression = nth<Expr>(castNode(FuncExpr, expression)->args, 0);
            break;
        default:
            return expression;
        }
    }
}

AttrNumber column_of(Expr *expression) {
    expression = without_relabeling(expression);
    return IsA(expression, Var) ? castNode(Var, expression)->varattno : InvalidAttrNumber;
}

// Volatile functions never get this far.
bool is_constant(Expr *expression) {
    return !any_node(as_node(expression), [](Node *node) {
        return IsA(node, Var) || IsA(node, SubPlan) || IsA(node, AlternativeSubPlan);
    });
}

} // namespace partials::fused
