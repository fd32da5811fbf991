// Names for time zones that mean the same in a shard's session as in ours.
#pragma once

#include "pg/server.hpp"

namespace partials {

// Null for an abbreviation that has no such name.
const char *portable_zone(const char *name);

// The SQL function that calls portable_zone.
Oid portable_zone_function();

} // namespace partials
