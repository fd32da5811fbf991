// Small facts about foreign servers and what is sent to them.
#pragma once

#include "pg/server.hpp"

namespace partials {

// True if postgres_fdw's handler serves it, whatever its wrapper is called.
bool is_postgres_fdw(Oid server);

bool may_use_server(Oid server, Oid user);

// Options are DefElems, as of a server, a mapping or a table. Of two alike the last wins, as in
// libpq.
const char *option_text(const List *options, const char *name); // null if absent
bool option_flag(const List *options, const char *name, bool otherwise);
List *with_option(List *options, const char *name, const char *value);

// libpq's options for logging in with the keys of the client's own SCRAM login, or NIL if there are
// none.
List *scram_passthrough_options();

// Text that reads back as the same value in any session.
const char *unambiguous_text(Oid type, Datum value);

} // namespace partials
