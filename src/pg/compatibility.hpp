// Small calls whose names or forms differ between server versions.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "utils/relcache.h"
}

namespace partials {

bool may_execute(Oid function, Oid role);

// Adds to pg_stat_all_tables.seq_tup_read, if a scan has already counted a tuple there.
void count_tuples_read(Relation table, int tuples);

// Makes a misspelt setting with this prefix an error, or on 14 a warning.
void reserve_setting_prefix(const char *prefix);

} // namespace partials
