#include <cmath>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "planner/shard_sql/finished_values.hpp"

#include "pg/catalog/foreign.hpp"
#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/node_kinds.hpp"
#include "pg/trees/walk.hpp"
#include "plan/buckets.hpp"
#include "plan/numeric_range.hpp"
#include "planner/conditions.hpp"
#include "planner/shard_sql/expressions/expression.hpp"
#include "planner/shard_sql/expressions/portable.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

bool is_column(const Node *node) {
    return IsA(node, Var) || IsA(node, PlaceHolderVar);
}

bool is_subquery(Node *node) {
    return IsA(node, SubPlan) || IsA(node, AlternativeSubPlan);
}

// A division by a constant of at least one only shrinks its dividend.
bool is_safe_divisor(const Expr *number) {
    if (!IsA(number, Const) || castNode(Const, number)->constisnull)
        return false;
    const Const *divisor = castNode(Const, number);
    return strtod(unambiguous_text(divisor->consttype, divisor->constvalue), nullptr) >= 1;
}

// True for arithmetic that has a result for all values of its terms.
bool is_total_arithmetic(const Expr *part) {
    const Oid type = type_of(part);
    if (!IsA(part, OpExpr) || !is_built_in(castNode(OpExpr, part)->opno) ||
        !(is_integer_type(type) || type == NUMERICOID))
        return false;
    const OpExpr *call = castNode(OpExpr, part);
    const std::string_view name = get_opname(call->opno);
    if (name == "/" || name == "%")
        return is_safe_divisor(nth<Expr>(call->args, 1));
    return (name == "+" || name == "-" || name == "*") && type == NUMERICOID &&
           type_of(nth<Expr>(call->args, 0)) == NUMERICOID && has_exact_squares(part);
}

// As for parameters, a bucket of times counts as safe: it fails only at the ends of their range, or
// on a date beyond it. Otherwise a report by day would have to group by each timestamp.
bool is_bucket_of_times(const Expr *part) {
    const std::optional<BucketStep> step = bucket_step(part);
    const Oid type = step ? base_type_of(step->argument) : InvalidOid;
    if (type != DATEOID && type != TIMESTAMPOID && type != TIMESTAMPTZOID)
        return false;
    for (const Expr *operand : each<Expr>(function_call(part).arguments))
        if (operand != step->argument && !IsA(operand, Const))
            return false;
    // A difference of infinite times is an error.
    return !std::isnan(step->run) &&
           (step->run > 0 || type_of(part) == DATEOID || type_of(part) == TIMESTAMPOID ||
            type_of(part) == TIMESTAMPTZOID);
}

bool may_fail(Node *part, Place place) {
    if (place.is_too_deep())
        return may_fail_on_a_row(as_expr(part));
    if (may_fail_itself(part) && contain_var_clause(part) && !is_total_arithmetic(as_expr(part)) &&
        !is_bucket_of_times(as_expr(part)))
        return true;
    return any_child(part, [&](Node *child) { return may_fail(child, place.below(true)); });
}

// A shard's parameters are computed even if it has no rows.
class ParameterCheck {
public:
    bool may_fail(Node *part) {
        reads_columns(part);
        return may_fail_;
    }

private:
    bool reads_columns(Node *part) {
        if (is_column(part))
            return true;
        bool reads = false;
        any_child(part, [&](Node *child) {
            reads = reads_columns(child) || reads;
            return false;
        });
        if (!reads && is_expression(part) && !IsA(part, CaseTestExpr))
            may_fail_ = may_fail_ || may_fail_as_parameter(part);
        return reads;
    }

    bool may_fail_ = false;
};

bool reaches_all_operands(const Node *node) {
    switch (nodeTag(node)) {
    case T_FuncExpr:
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr:
    case T_ScalarArrayOpExpr:
    case T_ArrayExpr:
    case T_RowExpr:
    case T_RelabelType:
    case T_CoerceViaIO:
    case T_CoerceToDomain:
    case T_NullTest:
    case T_BooleanTest:
        return true;
    default:
        return false;
    }
}

bool reaches_first_operand(const Node *node) {
    return IsA(node, BoolExpr) || IsA(node, CaseExpr) || IsA(node, CoalesceExpr);
}

// A relabelled value is selected as it was, so that all its uses share it.
bool may_be_operand(const Expr *part, Place place) {
    return !IsA(part, RelabelType) && get_typtype(type_of(part)) != TYPTYPE_PSEUDO &&
           is_safe_for_all_rows(part, place);
}

class Finisher {
public:
    explicit Finisher(Sender &sender) : sender_(sender) {}

    Expr *finish(Expr *value, Place place) {
        Node *finished = part(as_node(value), place);
        return is_refused_ ? nullptr : as_expr(finished);
    }

private:
    Node *part(Node *node, Place place) {
        if (is_column(node) || place.is_too_deep())
            return over_columns(node);
        if (!contain_var_clause(node))
            return node;
        if (may_be_operand(as_expr(node), place))
            if (Expr *operand = sender_.operand(as_expr(node), Sender::Frequency::common))
                return as_node(operand);
        bool is_next_reached = reaches_first_operand(node);
        return replace_nodes(node, [&](Node *child) -> Node * {
            if (child == node || !is_expression(child))
                return nullptr;
            const bool is_reached = std::exchange(is_next_reached, false);
            return part(child, place.below(is_reached || reaches_all_operands(node)));
        });
    }

    Node *over_columns(Node *expression) {
        return replace_nodes(expression, [&](Node *node) -> Node * {
            if (!is_column(node))
                return nullptr;
            Expr *operand = sender_.operand(as_expr(node), Sender::Frequency::common);
            is_refused_ = is_refused_ || operand == nullptr;
            return operand != nullptr ? as_node(operand) : node;
        });
    }

    Sender &sender_;
    bool is_refused_ = false;
};

} // namespace

bool is_safe_for_all_rows(const Expr *part, Place place) {
    return !ParameterCheck().may_fail(as_node(part)) &&
           (place.is_always_reached || !may_fail(as_node(part), place));
}

Expr *finished_value(Sender &sender, Expr *value, Place place) {
    if (!sender.may_finish_subqueries() && any_node(as_node(value), is_subquery))
        return nullptr;
    return Finisher(sender).finish(value, place);
}

} // namespace partials
