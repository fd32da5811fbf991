#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <tuple>

#include "planner/conditions.hpp"

#include "pg/trees/expressions.hpp"
#include "pg/trees/node_kinds.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

// The server lets a leakproof condition pass a policy only below this many operators.
constexpr int cheap_operators = 10;

constexpr std::array<std::string_view, 24> harmless_operators{
    "=",  "<>", "<",  "<=",  ">", ">=", "~~", "!~~", "~~*", "!~~*", "^@", "||",
    "@>", "<@", "&&", "<<=", "?", "?|", "?&", ">>=", "->",  "->>",  "#>", "#>>"};

// Arrays may not fit together, json is parsed anew and may hold \u0000, and a pattern may end in a
// backslash. A pattern that is the same for all rows is taken to be well formed.
bool is_harmless_operator(Oid id, const List *operands) {
    if (id >= FirstGenbkiObjectId)
        return false;
    const std::string_view name = get_opname(id);
    if (std::ranges::find(harmless_operators, name) == harmless_operators.end())
        return false;
    if (name.find("~~") != std::string_view::npos)
        return !contain_var_clause(nth<Node>(operands, 1));
    const Oid function = get_opcode(id);
    return function != F_ARRAY_CAT && function != F_ARRAY_APPEND && function != F_ARRAY_PREPEND &&
           base_type_of(nth<Expr>(operands, 0)) != JSONOID;
}

template <typename Operation>
bool is_harmless(const Operation *operation) {
    return is_harmless_operator(operation->opno, operation->args);
}

bool may_leak(Oid function, void * /*context*/) {
    return !get_func_leakproof(function);
}

bool may_fail_on_a_group(Node *node) {
    return !IsA(node, Aggref) && (may_fail_itself(node) || any_child(node, may_fail_on_a_group));
}

} // namespace

List *in_server_order(PlannerInfo *root, const List *conditions) {
    List *ordered = list_copy(conditions);
    const auto rank = [&](const ListCell &cell) {
        auto *condition = static_cast<RestrictInfo *>(cell.ptr_value);
        QualCost cost;
        cost_qual_eval_node(&cost, as_node(condition), root);
        const bool passes_policies =
            condition->leakproof && cost.per_tuple < cheap_operators * cpu_operator_cost;
        return std::tuple(passes_policies ? 0 : condition->security_level, cost.per_tuple);
    };
    // An insertion sort is stable, and allocates nothing that an error would leak.
    const std::span cells(list_head(ordered), list_length(ordered));
    for (auto next = cells.begin(); next != cells.end(); ++next)
        std::rotate(std::ranges::upper_bound(cells.begin(), next, rank(*next), {}, rank), next,
                    next + 1);
    return ordered;
}

Expr *tested_in_turn(const List *conditions) {
    Expr *test = nullptr;
    for (Expr *condition : each<Expr>(conditions))
        test = only_where(test, condition);
    return test;
}

// The server tests the cheapest first, and a merged avg costs more than the query's own.
List *with_guards_kept(PlannerInfo *root, List *having) {
    if (list_length(having) < 2)
        return having;
    List *conditions = NIL;
    for (Expr *condition : each<Expr>(having))
        conditions = lappend(conditions, make_simple_restrictinfo(root, condition));
    conditions = get_actual_clauses(in_server_order(root, conditions));
    return may_fail_on_a_group(as_node(list_copy_tail(conditions, 1)))
               ? list_make1(tested_in_turn(conditions))
               : having;
}

bool may_fail_itself(Node *node) {
    if ((IsA(node, OpExpr) && is_harmless(castNode(OpExpr, node))) ||
        (IsA(node, ScalarArrayOpExpr) && is_harmless(castNode(ScalarArrayOpExpr, node))))
        return false;
    return checks_its_operands(node) || IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) ||
           check_functions_in_node(node, may_leak, nullptr);
}

bool may_fail_on_a_row(const Expr *expression) {
    return any_node(as_node(expression),
                    [](Node *node) { return may_fail_itself(node) && contain_var_clause(node); });
}

} // namespace partials
