// The forms in which Citus is given our aggregates, and in which its workers compute them.
#pragma once

#include "pg/list.hpp"

namespace partials::citus {

// True for our aggregates, except that Citus's own sum of numeric sums is right, and sends least.
bool needs_help(Node *node);

// True for those that Citus takes for the built-ins of the same names.
bool splits_wrongly(Node *node);

bool is_twin(Node *node);

// A twin, or the aggregate by which Citus has a worker compute one.
bool calls_twin(Node *node);

// Not from aggargtypes, which Citus leaves as it was when it splits an aggregate.
Oid argument_type(const Aggref *call);

// Each gives an equal expression, or the node itself where it has none.
using Form = Node *(*)(Node *);

Node *gathered_form(Node *node); // Citus sends the rows to the coordinator, and is right
Node *split_form(Node *node);    // it sends states if it can, and otherwise does the same
Node *internal_form(Node *node); // without twins, for where Citus has nothing to split

} // namespace partials::citus
