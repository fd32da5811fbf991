// Paths for what the server's join search knows nothing of.
#pragma once

#include "pg/list.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// A join of the model's tables. Nothing that is known of its rows, such as a unique key, holds.
RelOptInfo *relation_like(const RelOptInfo *model, PathTarget *target);

// The same rows, whose columns have the names in `rel`'s target.
Path *renamed(PlannerInfo *root, RelOptInfo *rel, Path *rows);

RestrictInfo *bare_clause(Expr *test);

struct HandMade {
    JoinType type;
    Path *outer;
    Path *inner;
    List *clauses;                  // RestrictInfo
    RestrictInfo *hashed = nullptr; // one more, with the outer side first; else a nested loop
};

Path *hand_made_join(PlannerInfo *root, const HandMade &join, RelOptInfo *result, double rows);

// The rows that pass the clauses, of which the one-time ones are tested first.
Path *filtered(PlannerInfo *root, Path *rows, List *clauses, double share);

// Each row once for each value of a set-returning call, which is its last column.
Path *with_set(PlannerInfo *root, Path *rows, PathTarget *columns, Expr *set, double count);

} // namespace partials
