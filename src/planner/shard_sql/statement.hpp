// The statement that asks one shard for its rows of the layout.
#pragma once

#include "plan/layout.hpp"
#include "planner/inputs/levels.hpp"

namespace partials {

struct ShardStatement {
    const char *sql;
    List *parameters; // Expr
    List *answer;     // Expr, what each column of the answer is
    List *outputs;    // Expr for each column of the layout; Var n of no table is the answer's nth
    List *conditions; // Expr, those that the shard applies
    List *gates;      // RestrictInfo, the one-time conditions that the coordinator applies
    bool is_complete; // false while parameters lack their InitPlans
};

// Sets the input's statement, or its refusal.
void write_statement(Input *shard, const Layout &layout);

// Adds to the query what the statement's parameters need. Call it once the shard is sure to be
// asked.
void complete_statement(Input *shard, const Layout &layout);

} // namespace partials
