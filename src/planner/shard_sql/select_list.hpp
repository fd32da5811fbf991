// How a shard lowers the columns of the layout: what it selects, and what is made of that here.
#pragma once

#include "plan/layout.hpp"
#include "planner/inputs/levels.hpp"
#include "planner/shard_sql/expressions/expression.hpp"

namespace partials {

// A column of the shard's answer.
struct Selected {
    const Column *column; // of the layout, which it serves
    Expr *value;
    const char *text;
    bool groups;     // the shard groups by it, in its column's branch
    Expr *estimated; // what to count for the groups that it makes; null if it adds hardly any
};

struct SelectList {
    List *selected; // Selected
    List *outputs;  // Expr for each column of the layout; Var n of no table is the nth selected
    const char *refusal;
    const char *why_finished; // why some column is finished here; null if none is
};

SelectList write_select_list(const Input *shard, RemoteScope &scope, const Layout &layout);

// Where the answer has a column of the layout as it is, counting from 0; otherwise -1.
int position_in(const SelectList &list, int column);

// The expressions whose combinations are the rows that the shard sends for a branch.
List *estimated_keys(const SelectList &list, int branch);

} // namespace partials
