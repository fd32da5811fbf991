// Puts the usual aggregates in the place of the two halves that Citus makes of a twin.
#pragma once

#include "pg/list.hpp"

namespace partials::citus {

// The twin of which this is the workers' half, or the coordinator's; or InvalidOid.
Oid twin_computed_by(Node *node);
Oid twin_merged_by(Node *node);

// A twin, or its workers' half.
bool calls_twin(Node *node);

// For a twin or either half, an equal expression without it. Otherwise the node itself.
Node *internal_form(Node *node);

} // namespace partials::citus
