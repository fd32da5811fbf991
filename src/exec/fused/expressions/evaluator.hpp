// The server's expression evaluator, a row at a time.
#pragma once

#include "exec/fused/expressions/scope.hpp"

namespace partials::fused {

// An expression without the parts that are computed elsewhere.
struct Remainder {
    Expr *body = nullptr; // its column n is input n
    List *inputs = NIL;   // Expr

    // The column that stands for `input`.
    Node *stand_in(Expr *input);
};

// `expression` with its columns as the inputs.
Remainder over_columns(Expr *expression);

class Evaluator {
public:
    // Checks the right to call the functions in the body.
    Evaluator(Scope &scope, const Remainder &remainder);

    void bind(int input, const Vector &values) { inputs_[input] = &values; }

    // The result lasts until any evaluator is next used.
    NullableDatum evaluate(int row) const;

    bool holds(int row) const {
        const NullableDatum result = evaluate(row);
        return !result.isnull && DatumGetBool(result.value);
    }

    // The result is fit for a Vector, and lasts as long as `memory`.
    NullableDatum evaluate_into(MemoryContext memory, int row) const;

    bool is_by_value() const { return by_value_; }

private:
    ExprContext *context_;
    ExprState *state_;
    TupleTableSlot *slot_;
    const Vector **inputs_;
    int input_count_;
    int16 length_ = 0;
    bool by_value_ = false;
};

// For an expression over the batch's columns.
class ColumnEvaluator : public Evaluator {
public:
    ColumnEvaluator(Scope &scope, Expr *expression)
        : ColumnEvaluator(scope, over_columns(expression)) {}

    // Call once for each batch, before its rows.
    void fetch() const { batch_.fetch(last_column_); }

private:
    ColumnEvaluator(Scope &scope, const Remainder &remainder);

    Batch &batch_;
    AttrNumber last_column_ = 0;
};

} // namespace partials::fused
