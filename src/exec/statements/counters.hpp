// The counters behind partials_stat_statements.
#pragma once

#include "pg/server.hpp"

namespace partials::statements {

// Adds one finished execution by the current user. `declined` may be null.
void count_call(uint64 query_id, int64 rows_received, const char *declined);

// Under shared_preload_libraries the counters are the server's, and otherwise the session's.
void register_counters();

} // namespace partials::statements
