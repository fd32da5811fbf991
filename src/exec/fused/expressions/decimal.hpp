// Integer and numeric expressions in 64-bit fixed point.
//
// Columns, constants and numeric +, - and * over them are computed here, with the scales that the
// server gives. A value that does not fit is marked wide and left to the server's own arithmetic.
#pragma once

#include "exec/fused/expressions/numerics.hpp"
#include "exec/fused/expressions/operand.hpp"

namespace partials::fused {

class Term;

// True if `expression` needs the server's evaluator only for wide values.
bool is_fixed_point(Expr *expression);

// `expression` without the casts that only widen a number.
Expr *without_widening(Expr *expression);

// An expression of type numeric, or of a type that is stored as a signed integer.
class DecimalOperand {
public:
    DecimalOperand(Scope &scope, Expr *expression);

    // Valid for `rows`, which are live, until the next batch.
    const DecimalVector &evaluate(const Rows &rows);

    // A row that is marked wide, detoasted. It lasts until any evaluator is next used.
    NullableDatum wide_value(int row) const;

private:
    Scope &scope_;
    Term *root_ = nullptr;
    Evaluator *fallback_ = nullptr;
};

} // namespace partials::fused
