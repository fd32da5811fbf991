// The checks, in the order in which they run. Each asks all servers at once, in a round or two, and
// passes over the servers and tables that an earlier one could not read.
#pragma once

#include "check/survey.hpp"

namespace partials::check {

// The login, the encoding and the extensions.
void check_servers(Survey &survey);

void check_replicas(Survey &survey);
void check_zones(Survey &survey);

// False for a virtual generated column, which the coordinator computes.
bool is_kept_on_shard(Oid table, AttrNumber column);

// That each table and column exists, may be read, and is as the coordinator declares it.
void check_columns(Survey &survey);

void check_statistics(Survey &survey);
void check_bounds(Survey &survey);

} // namespace partials::check
