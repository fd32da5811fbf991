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

#include "pg/walk.hpp"
#include "planner/remote/writer.hpp"
#include "planner/remote/zone_names.hpp"

extern "C" {
#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/subselect.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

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
        const Oid source = getBaseType(exprType(as_node(castNode(CoerceViaIO, node)->arg)));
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

bool depends_on_row(Node *node) {
    return any_node(node, [](Node *part) {
        return IsA(part, Var) || IsA(part, PlaceHolderVar) || IsA(part, Aggref) ||
               IsA(part, GroupingFunc) || IsA(part, WindowFunc) || IsA(part, SubPlan) ||
               IsA(part, AlternativeSubPlan);
    });
}

// True if a placeholder in `node` stands for the operand of a CASE outside it.
bool uses_outer_case_operand(Node *node) {
    bool found = false;
    replace_nodes(node, [&](Node *part) -> Node * {
        Expr *operand = IsA(part, CaseExpr)          ? castNode(CaseExpr, part)->arg
                        : IsA(part, ArrayCoerceExpr) ? castNode(ArrayCoerceExpr, part)->arg
                                                     : nullptr;
        found = found || IsA(part, CaseTestExpr) || uses_outer_case_operand(as_node(operand));
        return operand != nullptr ? part : nullptr;
    });
    return found;
}

Expr *only_when(List *preconditions, Expr *value) {
    CaseWhen *arm = makeNode(CaseWhen);
    arm->expr = make_ands_explicit(list_copy(preconditions));
    arm->result = value;
    arm->location = -1;
    CaseExpr *choice = makeNode(CaseExpr);
    choice->casetype = exprType(as_node(value));
    choice->casecollid = exprCollation(as_node(value));
    choice->args = lappend(NIL, arm);
    choice->defresult = as_expr(makeNullConst(choice->casetype, -1, choice->casecollid));
    choice->location = -1;
    return as_expr(choice);
}

// The InitPlan of `(SELECT expression)`, shared by all shards.
Expr *computed_beforehand(PlannerInfo *root, Expr *expression) {
    Node *node = as_node(expression);
    for (const SubPlan *subquery : each<SubPlan>(root->init_plans)) {
        Plan *plan = planner_subplan_get_plan(root, subquery);
        if (subquery->subLinkType == EXPR_SUBLINK && IsA(plan, Result) &&
            plan->lefttree == nullptr && castNode(Result, plan)->resconstantqual == nullptr &&
            equal(nth<TargetEntry>(plan->targetlist, 0)->expr, expression)) {
            Param *output = makeNode(Param);
            output->paramkind = PARAM_EXEC;
            output->paramid = linitial_int(subquery->setParam);
            output->paramtype = exprType(node);
            output->paramtypmod = exprTypmod(node);
            output->paramcollid = exprCollation(node);
            output->location = -1;
            return as_expr(output);
        }
    }
    Query *query = makeNode(Query);
    query->commandType = CMD_SELECT;
    query->jointree = makeFromExpr(NIL, nullptr);
    query->targetList = lappend(NIL, makeTargetEntry(expression, 1, nullptr, false));
    SubLink *link = makeNode(SubLink);
    link->subLinkType = EXPR_SUBLINK;
    link->subselect = as_node(query);
    link->location = -1;
    return as_expr(SS_process_sublinks(root, as_node(link), false));
}

} // namespace

bool is_row_independent(Expr *expression) {
    Node *node = as_node(expression);
    return !depends_on_row(node) && !uses_outer_case_operand(node) &&
           !contain_volatile_functions(node) && !expression_returns_set(node);
}

// Null where the expression must be written out instead.
const char *RemoteWriter::as_parameter(Expr *expression) {
    if (!is_row_independent(expression))
        return nullptr;
    const bool fallible = any_node(as_node(expression), may_fail);
    if (fallible && guarded_)
        return nullptr;
    if (fallible && preconditions_ != NIL)
        expression = only_when(preconditions_, expression);
    if (any_node(as_node(expression), reads_overridden_setting))
        expression = computed_beforehand(scope_.root, expression);
    // The shard folds calls on parameters while planning, before any guard; a subquery stops it.
    return guarded_ ? psprintf("(SELECT %s)", parameter(expression)) : parameter(expression);
}

const char *RemoteWriter::parameter(Expr *expression) {
    int position = 0;
    while (position < list_length(scope_.parameters) &&
           !equal(list_nth(scope_.parameters, position), expression))
        ++position;
    if (position == list_length(scope_.parameters))
        scope_.parameters = lappend(scope_.parameters, expression);
    if (position >= PG_UINT16_MAX)
        return refuse("a shard's statement takes at most %d parameters", PG_UINT16_MAX);
    return cast(psprintf("$%d", position + 1), exprType(as_node(expression)));
}

} // namespace partials
