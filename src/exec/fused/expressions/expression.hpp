// An expression over a batch: a key, an argument or a condition.
//
// Its operations compute the usual rows. The server evaluates the rows that they defer, so results
// and errors there are its own. Each method looks at no other rows than it is given, which are
// live, and its result is valid for them until the next batch.
#pragma once

#include "exec/fused/expressions/operation.hpp"

namespace partials::fused {

class Expression {
public:
    Expression(Scope &scope, Expr *expression);

    const Vector &values(const Rows &rows);

    // Only the null flags are valid.
    const Vector &nulls(const Rows &rows);

    // For the live rows. Ends the batch early once its computed values pass the scope's budget.
    const Vector &values_within_budget();

    // For numerics, and for types that are stored as signed integers.
    const DecimalVector &decimals(const Rows &rows);

    // A row that `decimals` marked wide, detoasted. It lasts until any expression is next used.
    NullableDatum wide_value(int row);

    // Keeps the rows where it is true.
    void narrow(Rows &rows);

    bool never_fails() const { return formula_.never_fails; }

private:
    struct Results;

    bool starts_in_batches(const Rows &rows);
    const Vector *try_values(const Rows &rows);
    const Rows &take_deferred(const Rows &rows);
    void compute(int row);
    Results &own();

    Scope &scope_;
    Formula &formula_;
    Operation *root_ = nullptr;
    ColumnEvaluator *evaluator_ = nullptr; // null for a column
    Results *own_ = nullptr;
    const Vector *numerics_ = nullptr; // what the last decimals were read from, if anything

    int rows_tried_ = 0;
    int rows_redone_ = 0;
    int rows_to_skip_ = 0;
};

} // namespace partials::fused
