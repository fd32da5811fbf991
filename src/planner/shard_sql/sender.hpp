// An input that is asked for the parts of a column which it cannot compute whole.
#pragma once

#include "plan/piece.hpp"

namespace partials {

// Each request returns the expression that reads what was sent. It returns null, and sends nothing,
// if the input cannot compute that.
class Sender {
public:
    // Groups so that all values of a group are the same in every respect, which 1.0 and 1.00 are
    // not. A rare operand is NULL in nearly every row, and is left out of the estimate.
    enum class Frequency { common, rare };
    virtual Expr *operand(Expr *value, Frequency frequency) = 0;

    virtual Expr *piece(const Piece &piece) = 0;

    // False if the expression has one copy for each of several inputs, which cannot share a plan.
    virtual bool may_finish_subqueries() const = 0;

protected:
    ~Sender() = default;
};

} // namespace partials
