#include <algorithm>

#include "exec/fused/expressions/evaluator.hpp"

#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
}

namespace partials::fused {

namespace {

// Two states of one subquery would share its plan, and only one would see that a parameter had
// changed.
ExprState *state_of(Scope &scope, Expr *body) {
    if (!contain_subplans(as_node(body)))
        return ExecInitExpr(body, scope.node);
    ExprState *&state = scope.with_subqueries[body];
    if (state == nullptr)
        state = ExecInitExpr(body, scope.node);
    return state;
}

} // namespace

Node *Remainder::stand_in(Expr *input) {
    int index = 0;
    while (index < list_length(inputs) && !equal(list_nth(inputs, index), input))
        ++index;
    if (index == list_length(inputs))
        inputs = lappend(inputs, input);
    return as_node(column_like(input, 1, index + 1));
}

Remainder over_columns(Expr *expression) {
    Remainder remainder;
    remainder.body = as_expr(replace_nodes(as_node(expression), [&](Node *node) {
        return IsA(node, Var) ? remainder.stand_in(as_expr(node)) : nullptr;
    }));
    return remainder;
}

Evaluator::Evaluator(Scope &scope, const Remainder &remainder)
    : context_(scope.evaluator), state_(state_of(scope, remainder.body)),
      slot_(ExecStoreAllNullTuple(
          MakeSingleTupleTableSlot(ExecTypeFromExprList(remainder.inputs), &TTSOpsVirtual))),
      inputs_(static_cast<const Vector **>(palloc(sizeof(void *) * list_length(remainder.inputs)))),
      input_count_(list_length(remainder.inputs)) {
    get_typlenbyval(exprType(as_node(remainder.body)), &length_, &by_value_);
}

NullableDatum Evaluator::evaluate(int row) const {
    CHECK_FOR_INTERRUPTS();
    if (!context_->ecxt_per_tuple_memory->isReset ||
        context_->ecxt_per_tuple_memory->firstchild != nullptr)
        ResetExprContext(context_);
    for (int input = 0; input < input_count_; ++input) {
        slot_->tts_values[input] = inputs_[input]->values[row];
        slot_->tts_isnull[input] = inputs_[input]->nulls[row];
    }
    context_->ecxt_scantuple = slot_;
    NullableDatum result;
    result.value = ExecEvalExprSwitchContext(state_, context_, &result.isnull);
    return result;
}

NullableDatum Evaluator::evaluate_into(MemoryContext memory, int row) const {
    NullableDatum result = evaluate(row);
    if (by_value_) {
        // The bits above a narrow value are unspecified: hashtext() leaves its sign out of them.
        const int spare = 8 * (static_cast<int>(sizeof(Datum)) - length_);
        result.value = static_cast<int64>(result.value << spare) >> spare;
    } else if (!result.isnull) {
        result.value = copy_with_margin(memory, result.value, length_);
    }
    return result;
}

ColumnEvaluator::ColumnEvaluator(Scope &scope, const Remainder &remainder)
    : Evaluator(scope, remainder), batch_(scope.batch) {
    for (int input = 0; input < list_length(remainder.inputs); ++input) {
        const AttrNumber column = nth<Var>(remainder.inputs, input)->varattno;
        bind(input, batch_.declare(column));
        last_column_ = std::max(last_column_, column);
    }
}

} // namespace partials::fused
