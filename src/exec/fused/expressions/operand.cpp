#include <algorithm>
#include <span>

#include "exec/fused/expressions/operand.hpp"

#include "pg/walk.hpp"

extern "C" {
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
}

namespace partials::fused {

Scope::Scope(PlanState *node, TupleDesc descriptor)
    : batch(descriptor), node(node), evaluator(CreateExprContext(node->state)),
      batch_memory(
          AllocSetContextCreate(CurrentMemoryContext, "fused scan batch", ALLOCSET_SMALL_SIZES)),
      scan_memory(AllocSetContextCreate(CurrentMemoryContext, "fused scan constants",
                                        ALLOCSET_SMALL_SIZES)) {
    evaluator->ecxt_scantuple =
        ExecStoreAllNullTuple(ExecInitExtraTupleSlot(node->state, descriptor, &TTSOpsVirtual));
}

Expr *without_relabels(Expr *expression) {
    for (;;) {
        if (IsA(expression, RelabelType))
            expression = castNode(RelabelType, expression)->arg;
        else if (IsA(expression, CollateExpr))
            expression = castNode(CollateExpr, expression)->arg;
        else
            return expression;
    }
}

AttrNumber column_of(Expr *expression) {
    expression = without_relabels(expression);
    return IsA(expression, Var) ? castNode(Var, expression)->varattno : InvalidAttrNumber;
}

// Volatile functions never get this far.
bool is_constant(Expr *expression) {
    return !any_node(as_node(expression), [](Node *node) {
        return IsA(node, Var) || IsA(node, SubPlan) || IsA(node, AlternativeSubPlan);
    });
}

Evaluator::Evaluator(Scope &scope, Expr *expression)
    : scope_(scope), state_(ExecInitExpr(expression, scope.node)) {
    get_typlenbyval(exprType(as_node(expression)), &length_, &by_value_);
    List *columns = NIL;
    any_node(as_node(expression), [&](Node *node) {
        if (IsA(node, Var))
            columns = list_append_unique_int(columns, castNode(Var, node)->varattno);
        return false;
    });
    input_count_ = list_length(columns);
    inputs_ = static_cast<Input *>(palloc(sizeof(Input) * input_count_));
    for (int i = 0; i < input_count_; ++i) {
        const auto column = static_cast<AttrNumber>(list_nth_int(columns, i));
        inputs_[i] = {&scope.batch.declare(column), column - 1};
        last_column_ = std::max(last_column_, column);
    }
}

NullableDatum Evaluator::evaluate(int row) const {
    CHECK_FOR_INTERRUPTS();
    ExprContext *context = scope_.evaluator;
    if (!context->ecxt_per_tuple_memory->isReset ||
        context->ecxt_per_tuple_memory->firstchild != nullptr)
        ResetExprContext(context);
    TupleTableSlot *slot = context->ecxt_scantuple;
    for (const Input &input : std::span(inputs_, input_count_)) {
        slot->tts_values[input.index] = input.vector->values[row];
        slot->tts_isnull[input.index] = input.vector->nulls[row];
    }
    NullableDatum result;
    result.value = ExecEvalExprSwitchContext(state_, context, &result.isnull);
    return result;
}

NullableDatum Evaluator::evaluate_into(MemoryContext memory, int row) const {
    NullableDatum result = evaluate(row);
    if (by_value_) {
        // The bits above a narrow value are unspecified: hashtext() leaves its sign out of them.
        const int spare = 8 * (static_cast<int>(sizeof(Datum)) - length_);
        result.value = static_cast<int64>(result.value << spare) >> spare;
    } else if (!result.isnull) {
        MemoryContext caller = MemoryContextSwitchTo(memory);
        result.value = datumCopy(result.value, false, length_);
        MemoryContextSwitchTo(caller);
    }
    return result;
}

Operand::Operand(Scope &scope, Expr *expression) : scope_(scope), column_(column_of(expression)) {
    if (column_ != InvalidAttrNumber) {
        stored_ = &scope.batch.declare(column_);
    } else {
        evaluator_ = make<Evaluator>(scope, expression);
        computed_ = make<Vector>();
    }
}

const Vector &Operand::evaluate(const Rows &rows) {
    if (stored_ != nullptr) {
        scope_.batch.fetch(column_);
        return *stored_;
    }
    evaluator_->fetch();
    for (const int row : rows)
        compute(row);
    return *computed_;
}

const Vector &Operand::evaluate_nulls(const Rows &rows) {
    if (stored_ != nullptr)
        return evaluate(rows);
    evaluator_->fetch();
    for (const int row : rows)
        computed_->nulls[row] = evaluator_->evaluate(row).isnull;
    return *computed_;
}

const Vector &Operand::evaluate_within(size_t budget) {
    Batch &batch = scope_.batch;
    if (stored_ != nullptr)
        return evaluate(batch.live);
    evaluator_->fetch();
    for (int done = 0; done < batch.live.count;) {
        compute(batch.live.positions[done++]);
        if (scope_.batch_memory->mem_allocated > budget)
            batch.keep_first_live(done);
    }
    return *computed_;
}

void Operand::compute(int row) {
    const NullableDatum result = evaluator_->evaluate_into(scope_.batch_memory, row);
    computed_->values[row] = result.value;
    computed_->nulls[row] = result.isnull;
}

bool Constant::refresh() {
    if (scan_number_ == scope_.scan_number)
        return false;
    value = evaluator_.evaluate_into(scope_.scan_memory, 0);
    scan_number_ = scope_.scan_number;
    return true;
}

} // namespace partials::fused
