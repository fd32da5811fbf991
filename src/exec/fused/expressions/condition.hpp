// WHERE and FILTER clauses over a batch.
#pragma once

#include "exec/fused/expressions/operand.hpp"

namespace partials::fused {

// True if `clause` is tested without the server's evaluator.
bool is_simple_condition(Expr *clause);

// Clauses that must all hold. Each sees only the rows that passed the ones before it, which is what
// row-level security and security barriers rely on.
class Conditions {
public:
    Conditions(Scope &scope, const List *clauses);

    // Drops those of `rows`, which are live, that fail.
    void narrow(Rows &rows) const;

private:
    List *tests_ = NIL;
};

} // namespace partials::fused
