#include <algorithm>

#include "exec/fused/expressions/conditions.hpp"

#include "pg/trees/walk.hpp"

extern "C" {
#include "utils/lsyscache.h"
}

namespace partials::fused {

namespace {

constexpr double rows_between_reviews = 4096;

// Fewer rows say too little of a clause.
constexpr double fewest_rows_judged = 64;

// A clause must keep at most this share of what the one before it keeps. To read a later column
// first is to take more tuples apart.
constexpr double share_to_lead = 0.9;
constexpr double share_to_lead_with_later_column = 0.5;

} // namespace

Conditions::Conditions(Scope &scope, const List *clauses)
    : clauses_(static_cast<Clause *>(palloc0(list_length(clauses) * sizeof(Clause))),
               list_length(clauses)) {
    for (int index = 0; index < list_length(clauses); ++index) {
        Clause &clause = clauses_[index];
        clause.test = make<Expression>(scope, nth<Expr>(clauses, index));
        clause.is_cheap = clause.test->never_fails();
        any_node(nth<Node>(clauses, index), [&](Node *node) {
            if (IsA(node, Var)) {
                clause.last_column = std::max(clause.last_column, castNode(Var, node)->varattno);
                clause.is_cheap = clause.is_cheap && get_typbyval(castNode(Var, node)->vartype);
            }
            return false;
        });
    }
}

void Conditions::narrow(Rows &rows) {
    for (Clause &clause : clauses_) {
        if (rows.empty())
            break;
        clause.rows_seen += rows.count;
        clause.test->narrow(rows);
        clause.rows_kept += rows.count;
    }
    if (!clauses_.empty() && clauses_[0].rows_seen >= 2 * rows_between_reviews)
        review_order();
}

bool Conditions::should_lead(const Clause &later, const Clause &earlier) {
    const double share =
        later.last_column > earlier.last_column ? share_to_lead_with_later_column : share_to_lead;
    return later.is_cheap && earlier.test->never_fails() && later.rows_seen >= fewest_rows_judged &&
           later.rows_kept * earlier.rows_seen < share * earlier.rows_kept * later.rows_seen;
}

void Conditions::review_order() {
    for (size_t index = clauses_.size() - 1; index > 0; --index)
        if (should_lead(clauses_[index], clauses_[index - 1]))
            std::swap(clauses_[index], clauses_[index - 1]);
    for (Clause &clause : clauses_) {
        clause.rows_seen /= 2;
        clause.rows_kept /= 2;
    }
}

} // namespace partials::fused
