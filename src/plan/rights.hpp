// EXECUTE on the functions that the server would have checked had it called them itself.
#pragma once

#include "pg/server.hpp"

namespace partials {

// Adds the OIDs of the functions and aggregates that an expression calls.
List *add_functions_in(List *functions, const Node *expression);

// The first that the current user may not execute, or InvalidOid.
Oid first_forbidden(const List *functions);

// Raises the server's usual error for that one.
void require_execute(const List *functions);

// The same for a transition or final function, which runs by the rights of its aggregate's owner.
void require_support_function(Oid aggregate, Oid function);

} // namespace partials
