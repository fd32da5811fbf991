// The order in which conditions run, which matters for those that can raise an error.
#pragma once

#include "pg/list.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// RestrictInfos, in the order in which one plan node of the server would test them.
List *in_server_order(PlannerInfo *root, const List *conditions);

// All of the conditions, each tested only where those before it hold; null if there are none.
Expr *tested_in_turn(const List *conditions);

// HAVING, such that no rewriting changes which of its conditions guard one that can fail.
List *with_guards_kept(PlannerInfo *root, List *having);

// False if no values of its operands can make the node raise an error.
bool may_fail_itself(Node *node);

// False if no value of its columns can make the expression raise an error.
bool may_fail_on_a_row(const Expr *expression);

} // namespace partials
