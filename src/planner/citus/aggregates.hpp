// The forms in which Citus is given our aggregates.
#pragma once

#include "pg/list.hpp"

namespace partials::citus {

// True for our aggregates, except that Citus's own sum of numeric sums is right, and sends least.
bool needs_help(Node *node);

// True for those that Citus takes for the built-ins of the same names.
bool splits_wrongly(Node *node);

bool is_twin(Node *node);

// False for null, and where the user lacks EXECUTE on something that the expression calls.
bool is_usable(const Expr *form);

Aggref *with_function(const Aggref *call, Oid aggregate);

// Not from aggargtypes, which Citus leaves as it was when it splits an aggregate.
Oid argument_type(const Aggref *call);

// Each gives an equal expression, or the node itself where it has none.
using Form = Node *(*)(Node *);

Node *gathered_form(Node *node); // Citus sends the rows to the coordinator, and is right
Node *split_form(Node *node); // it sends states; only for the outputs of a statement's own SELECT

} // namespace partials::citus
