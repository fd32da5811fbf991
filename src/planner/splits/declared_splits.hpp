// The splits that users declare for other extensions' aggregates.
#pragma once

#include "pg/server.hpp"

namespace partials {

// The aggregate declared to merge this one's results, or InvalidOid.
Oid declared_merge_of(Oid aggregate);

// The table of declarations. A plan that depends on it is remade when they change.
Oid declared_splits_table();

} // namespace partials
