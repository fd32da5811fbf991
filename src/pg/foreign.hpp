// Small facts about foreign servers and what is sent to them.
#pragma once

#include "pg/server.hpp"

namespace partials {

// True if postgres_fdw's handler serves it, whatever its wrapper is called.
bool is_postgres_fdw(Oid server);

// Text that reads back as the same value in any session.
const char *unambiguous_text(Oid type, Datum value);

} // namespace partials
