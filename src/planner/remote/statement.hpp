// The statement that asks one shard for its rows of the layout.
#pragma once

#include "planner/inputs.hpp"
#include "planner/layout.hpp"

namespace partials {

struct ShardStatement {
    const char *sql;
    List *parameters; // Expr
    List *answer;     // Expr, what each column of the answer is
    List *outputs;    // Expr for each column of the layout; Var n of no table is the answer's nth
    List *conditions; // Expr, those that the shard applies
    List *gates;      // RestrictInfo, the one-time conditions that the coordinator applies
};

// Sets the input's statement, or its refusal.
void write_statement(Input *shard, const Layout &layout);

} // namespace partials
