// Parts of an expression that the coordinator evaluates at each execution and sends as $1, $2, ...
//
// They are evaluated before the shard sees a row. So where a CASE or a FILTER might have skipped a
// part, it qualifies only if it cannot fail; otherwise the writer descends into its operands.
//
// postgres_fdw evaluates parameters while DateStyle, IntervalStyle, extra_float_digits and
// search_path have its own values. A part that may read those becomes an InitPlan, which the
// Partials node runs beforehand.
#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"
#include "plan/lookups.hpp"
#include "planner/shard_sql/expressions/writer.hpp"
#include "planner/shard_sql/expressions/zone_names.hpp"

extern "C" {
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/subselect.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

// In nodes. A larger one is computed once, not for each parameter that it protects.
constexpr int largest_repeated_precondition = 32;

bool is_time_type(Oid type) {
    return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID ||
           type == INTERVALOID || type == TIMEOID || type == TIMETZOID;
}

bool is_named(Oid function, std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, get_func_name(function)) != names.end();
}

// The function and arguments of a call in any syntax; InvalidOid for other nodes.
Oid called_function(Node *node, List **arguments) {
    switch (nodeTag(node)) {
    case T_FuncExpr:
        *arguments = castNode(FuncExpr, node)->args;
        return castNode(FuncExpr, node)->funcid;
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr:
        *arguments = reinterpret_cast<OpExpr *>(node)->args;
        return get_opcode(reinterpret_cast<OpExpr *>(node)->opno);
    case T_ScalarArrayOpExpr:
        *arguments = castNode(ScalarArrayOpExpr, node)->args;
        return get_opcode(castNode(ScalarArrayOpExpr, node)->opno);
    default:
        return InvalidOid;
    }
}

bool is_current_setting(Oid function) {
    return function == F_CURRENT_SETTING_TEXT || function == F_CURRENT_SETTING_TEXT_BOOL;
}

bool is_overridden_setting(const char *name) {
    return name == nullptr ||
           std::ranges::any_of(
               std::initializer_list<const char *>{"DateStyle", "IntervalStyle",
                                                   "extra_float_digits", "search_path"},
               [&](const char *overridden) { return pg_strcasecmp(name, overridden) == 0; });
}

bool takes_and_gives_times(Node *call, const List *arguments) {
    const Oid result = exprType(call);
    for (Node *argument : each<Node>(arguments))
        if (!is_time_type(getBaseType(exprType(argument))))
            return false;
    return is_time_type(result) || (result == BOOLOID && arguments != NIL);
}

// Arithmetic on times counts as safe: it fails only hundreds of millennia from now.
bool may_fail(Node *node) {
    switch (nodeTag(node)) {
    case T_Const:
    case T_Param:
    case T_SQLValueFunction:
    case T_RelabelType:
    case T_BoolExpr:
    case T_NullTest:
    case T_BooleanTest:
    case T_CoalesceExpr:
    case T_List:
        return false;
    default:
        break;
    }
    List *arguments = NIL;
    const Oid function = called_function(node, &arguments);
    if (!OidIsValid(function))
        return true;
    if (!is_built_in(function))
        return function != portable_zone_function();
    if (is_current_setting(function)) {
        const char *name = constant_text(nth<Expr>(arguments, 0));
        return list_length(arguments) == 1 &&
               (name == nullptr || GetConfigOption(name, true, false) == nullptr);
    }
    if (function == F_DATE_TRUNC_TEXT_TIMESTAMPTZ || function == F_DATE_TRUNC_TEXT_TIMESTAMP)
        return constant_text(nth<Expr>(arguments, 0)) == nullptr;
    return !get_func_leakproof(function) && !takes_and_gives_times(node, arguments) &&
           function != F_DATE_PLI && function != F_DATE_MII &&
           !is_named(function, {"current_database", "current_user", "session_user"});
}

bool reads_overridden_setting(Node *node) {
    if (IsA(node, SQLValueFunction))
        return castNode(SQLValueFunction, node)->op == SVFOP_CURRENT_SCHEMA;
    if (IsA(node, CoerceToDomain) || IsA(node, XmlExpr))
        return true;
    if (IsA(node, CoerceViaIO)) {
        const Oid source = base_type_of(castNode(CoerceViaIO, node)->arg);
        return !has_fixed_output(source) || !has_fixed_input(exprType(node));
    }
    List *arguments = NIL;
    const Oid function = called_function(node, &arguments);
    if (!OidIsValid(function))
        return false;
    if (!is_built_in(function))
        return true;
    if (is_current_setting(function))
        return is_overridden_setting(constant_text(nth<Expr>(arguments, 0)));
    return func_volatile(function) != PROVOLATILE_IMMUTABLE && may_fail(node);
}

bool is_volatile(Oid function, void * /*context*/) {
    return func_volatile(function) == PROVOLATILE_VOLATILE;
}

// True if the node gives rows different values, whatever its operands do.
bool varies_by_itself(Node *node) {
    return IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, Aggref) ||
           IsA(node, GroupingFunc) || IsA(node, WindowFunc) || IsA(node, SubPlan) ||
           IsA(node, AlternativeSubPlan) || IsA(node, NextValueExpr) ||
           (IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcretset) ||
           (IsA(node, OpExpr) && castNode(OpExpr, node)->opretset) ||
           check_functions_in_node(node, is_volatile, nullptr) || as_lookup(node).has_value();
}

// The operand for which placeholders below the node stand, if it has one.
Expr *placeheld_operand(Node *node) {
    if (IsA(node, CaseExpr))
        return castNode(CaseExpr, node)->arg;
    return IsA(node, ArrayCoerceExpr) ? castNode(ArrayCoerceExpr, node)->arg : nullptr;
}

bool has_more_nodes(Expr *expression, int count) {
    return any_node(as_node(expression), [&](Node * /*node*/) { return --count < 0; });
}

// The InitPlan of `(SELECT expression)`, or null.
const SubPlan *find_init_plan(RemoteScope &scope, Expr *expression) {
    const List *subqueries = scope.root->init_plans;
    while (scope.init_plans_seen < list_length(subqueries)) {
        const auto *subquery = nth<SubPlan>(subqueries, scope.init_plans_seen++);
        Plan *plan = planner_subplan_get_plan(scope.root, subquery);
        if (subquery->subLinkType == EXPR_SUBLINK && IsA(plan, Result) &&
            plan->lefttree == nullptr && castNode(Result, plan)->resconstantqual == nullptr)
            scope.init_plans[nth<TargetEntry>(plan->targetlist, 0)->expr] = subquery;
    }
    return scope.init_plans[expression];
}

Expr *parameter_like(const Expr *value, int id) {
    Param *output = makeNode(Param);
    output->paramkind = PARAM_EXEC;
    output->paramid = id;
    output->paramtype = exprType(as_node(value));
    output->paramtypmod = exprTypmod(as_node(value));
    output->paramcollid = exprCollation(as_node(value));
    output->location = -1;
    return as_expr(output);
}

// The output of an InitPlan, which all shards share.
Expr *computed_beforehand(RemoteScope &scope, Expr *expression) {
    if (const SubPlan *subquery = find_init_plan(scope, expression))
        return parameter_like(expression, linitial_int(subquery->setParam));
    if (!scope.may_add_init_plans)
        return parameter_like(expression, -++scope.missing_init_plans);
    Query *query = makeNode(Query);
    query->commandType = CMD_SELECT;
    query->jointree = makeFromExpr(NIL, nullptr);
    query->targetList = lappend(NIL, makeTargetEntry(expression, 1, nullptr, false));
    SubLink *link = makeNode(SubLink);
    link->subLinkType = EXPR_SUBLINK;
    link->subselect = as_node(query);
    link->location = -1;
    return as_expr(SS_process_sublinks(scope.root, as_node(link), false));
}

} // namespace

bool may_fail_as_parameter(Node *node) {
    return may_fail(node);
}

// Remembered for each node, since every level of the writer asks about all that is below it.
RemoteWriter::Traits RemoteWriter::traits_of(Node *node) {
    if (varies_by_itself(node))
        return {.known = true,
                .varies = true,
                .uses_case_operand = false,
                .may_fail = false,
                .has_parameter = false};
    Traits &traits = traits_[node];
    if (traits.known)
        return traits;
    traits.known = true;
    traits.uses_case_operand = IsA(node, CaseTestExpr);
    traits.has_parameter = IsA(node, Param);
    const Node *operand = as_node(placeheld_operand(node));
    traits.varies = any_child(node, [&](Node *child) {
        const Traits below = traits_of(child);
        if (operand == nullptr || child == operand)
            traits.uses_case_operand |= below.uses_case_operand;
        traits.may_fail |= below.may_fail;
        traits.has_parameter |= below.has_parameter;
        return below.varies;
    });
    traits.may_fail = traits.may_fail || (!traits.varies && may_fail(node));
    return traits;
}

bool RemoteWriter::is_row_independent(Expr *expression) {
    const Traits traits = traits_of(as_node(expression));
    return !traits.varies && !traits.uses_case_operand;
}

// A small expression, or null if there are no preconditions.
Expr *RemoteWriter::all_of(Preconditions *preconditions) {
    if (preconditions == nullptr)
        return nullptr;
    check_stack_depth();
    Expr *&all = preconditions->all;
    if (!std::exchange(preconditions->started, true))
        all = all_of(preconditions->outer);
    if (List *tests = std::exchange(preconditions->tests, NIL)) {
        all = make_ands_explicit(all != nullptr ? lcons(all, tests) : tests);
        if (has_more_nodes(all, largest_repeated_precondition))
            all = computed_beforehand(scope_, all);
    }
    return all;
}

// Nothing where the expression must be written out instead.
std::optional<Sql> RemoteWriter::as_parameter(Expr *expression) {
    if (!is_row_independent(expression))
        return std::nullopt;
    if (traits_of(as_node(expression)).may_fail) {
        if (is_conditional_)
            return std::nullopt;
        if (Expr *precondition = all_of(preconditions_))
            expression = only_where(precondition, expression);
    }
    if (any_node(as_node(expression), reads_overridden_setting))
        expression = computed_beforehand(scope_, expression);
    // The shard folds calls on parameters while planning, before any guard; a subquery stops it.
    return is_conditional_ ? sql("(SELECT %s)", parameter(expression)) : parameter(expression);
}

Sql RemoteWriter::parameter(Expr *expression) {
    if (!as_stock_ && base_type_of(expression) == CASHOID)
        return money_of(parameter(cast_to(NUMERICOID, expression)));
    return parameter_as(expression, type_of(expression));
}

// The shard reads the value's text as this type.
Sql RemoteWriter::parameter_as(Expr *expression, Oid type) {
    int &number = scope_.parameter_numbers[expression];
    if (number == 0) {
        scope_.parameters = lappend(scope_.parameters, expression);
        number = list_length(scope_.parameters);
    }
    if (number > PG_UINT16_MAX)
        return refuse("a shard's statement takes at most %d parameters", PG_UINT16_MAX);
    return cast(psprintf("$%d", number), type);
}

} // namespace partials
