#include "exec/fused/expressions/expression.hpp"

extern "C" {
#include "executor/executor.h"
#include "utils/memutils.h"
}

namespace partials::fused {

namespace {

// If the server has had to redo most rows of a trial, it gets the next rows to itself.
constexpr int rows_in_trial = 1024;
constexpr int rows_left_to_server = 16 * rows_in_trial;

} // namespace

struct Expression::Results {
    Vector values;
    DecimalVector decimals;
    Rows deferred;
};

// Building the evaluator checks the right to call every function, also those that kernels replace.
Expression::Expression(Scope &scope, Expr *expression)
    : scope_(scope), formula_(formula_of(expression)) {
    if (formula_.kind != Formula::Kind::column)
        evaluator_ = make<ColumnEvaluator>(scope, expression);
    if (formula_.make != nullptr)
        root_ = &operation_for(scope, formula_);
}

Expression::Results &Expression::own() {
    if (own_ == nullptr)
        own_ = new (MemoryContextAlloc(scope_.node->state->es_query_cxt, sizeof(Results))) Results;
    return *own_;
}

bool Expression::starts_in_batches(const Rows &rows) {
    if (evaluator_ == nullptr)
        return true;
    if (rows_tried_ >= rows_in_trial) {
        rows_to_skip_ = 2 * rows_redone_ > rows_tried_ ? rows_left_to_server : 0;
        rows_tried_ = rows_redone_ = 0;
    }
    if (root_ != nullptr && rows_to_skip_ == 0) {
        rows_tried_ += rows.count;
        return true;
    }
    rows_to_skip_ -= std::min(rows_to_skip_, rows.count);
    evaluator_->fetch();
    return false;
}

const Rows &Expression::take_deferred(const Rows &rows) {
    Rows &deferred = own().deferred;
    deferred.select(rows, [&](int row) { return scope_.deferred.has(row); });
    scope_.deferred.clear();
    evaluator_->fetch();
    return deferred;
}

// The values, if the operations give them all. Otherwise `own()` has those that they gave, and the
// rows that they did not.
const Vector *Expression::try_values(const Rows &rows) {
    if (!starts_in_batches(rows)) {
        own().deferred = rows;
        return nullptr;
    }
    const Vector &result = root_->values(rows);
    if (!scope_.deferred.any())
        return &result;
    own().values = result;
    rows_redone_ += take_deferred(rows).count;
    return nullptr;
}

void Expression::compute(int row) {
    own_->values.set(row, evaluator_->evaluate_into(scope_.batch_memory, row));
}

const Vector &Expression::values(const Rows &rows) {
    if (const Vector *result = try_values(rows))
        return *result;
    for (const int row : own_->deferred)
        compute(row);
    return own_->values;
}

const Vector &Expression::nulls(const Rows &rows) {
    if (const Vector *result = try_values(rows))
        return *result;
    for (const int row : own_->deferred)
        own_->values.nulls[row] = evaluator_->evaluate(row).isnull;
    return own_->values;
}

const Vector &Expression::values_within_budget() {
    if (const Vector *result = try_values(scope_.batch.live))
        return *result;
    for (const int row : own_->deferred) {
        compute(row);
        if (!evaluator_->is_by_value() && scope_.is_over_budget()) {
            scope_.batch.end_after(row);
            break;
        }
    }
    return own_->values;
}

const DecimalVector &Expression::decimals(const Rows &rows) {
    if (evaluator_ == nullptr) {
        numerics_ = &root_->values(rows);
        return root_->decimals(rows);
    }
    if (!formula_.is_decimal) {
        numerics_ = &values(rows);
    } else if (!starts_in_batches(rows)) {
        numerics_ = &own().values;
        for (const int row : rows)
            compute(row);
    } else {
        numerics_ = nullptr;
        const DecimalVector &result = root_->decimals(rows);
        if (!scope_.deferred.any())
            return result;
        own().decimals = result;
        for (const int row : take_deferred(rows))
            own_->decimals.scales[row] = DecimalVector::wide;
        return own_->decimals;
    }
    read_decimals(scope_.batch, formula_.type, *numerics_, rows, own().decimals);
    return own_->decimals;
}

NullableDatum Expression::wide_value(int row) {
    ExprContext *context = scope_.evaluator;
    NullableDatum result{0, false};
    if (numerics_ != nullptr) {
        ResetExprContext(context);
        result.value = numerics_->values[row];
    } else {
        ++rows_redone_;
        evaluator_->fetch();
        result = evaluator_->evaluate(row);
    }
    if (!result.isnull) {
        MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
        result.value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(result.value));
        MemoryContextSwitchTo(caller);
    }
    return result;
}

void Expression::narrow(Rows &rows) {
    if (!starts_in_batches(rows))
        return rows.select(rows, [&](int row) { return evaluator_->holds(row); });
    // `rows` may be the live rows, whose columns must be fetched for the deferred ones too.
    Rows passing = rows;
    root_->narrow(passing);
    if (!scope_.deferred.any()) {
        rows = passing;
        return;
    }
    PerRow<bool> holds{};
    for (const int row : passing)
        holds[row] = true;
    for (const int row : take_deferred(rows))
        holds[row] = evaluator_->holds(row);
    rows_redone_ += own_->deferred.count;
    rows.select(rows, [&](int row) { return holds[row]; });
}

} // namespace partials::fused
