// Clauses that must all hold. One that may fail sees only the rows that passed those before it,
// which is what row-level security and security barriers rely on.
//
// Among neighbours that cannot fail, a test of plain numbers moves ahead while it proves the more
// selective. So a mirror with few keys is consulted first, whatever was estimated.
#pragma once

#include <span>

#include "exec/fused/expressions/expression.hpp"

namespace partials::fused {

class Conditions {
public:
    Conditions(Scope &scope, const List *clauses);

    // Drops those of `rows`, which are live, that fail.
    void narrow(Rows &rows);

private:
    struct Clause {
        Expression *test;
        AttrNumber last_column;
        bool is_cheap;
        double rows_seen; // these two fade with each review
        double rows_kept;
    };

    static bool should_lead(const Clause &later, const Clause &earlier);
    void review_order();

    std::span<Clause> clauses_;
};

} // namespace partials::fused
