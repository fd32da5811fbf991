// The statement that asks one shard for its rows of the layout.
#pragma once

#include "planner/inputs/offer.hpp"

namespace partials {

struct ShardStatement {
    const char *refusal = nullptr; // if set, the rest mean nothing
    const char *sql = nullptr;
    List *parameters = NIL; // Expr
    List *answer = NIL;     // Expr, what each column of the answer is
    List *outputs =
        NIL; // Expr for each column of the layout; Var n of no table is the answer's nth
    List *conditions = NIL; // Expr, those that the shard applies
    List *gates = NIL;      // RestrictInfo, the one-time conditions that the coordinator applies
    bool lacks_init_plans = false;
    bool is_paged = false;              // the shard need not find all of its groups
    bool is_stream = false;             // it sends them in the order of the request's paging
    List *branch_keys = NIL;            // for each branch, a List of what to estimate its rows by
    const char *why_finished = nullptr; // why the shard also groups by operands, if it does
    bool sends_each_group_once = false;
    double share = 1; // of its groups, that it probably sends
    double most_rows = 0;
};

ShardStatement write_statement(const Input *shard, const Request &request);

} // namespace partials
