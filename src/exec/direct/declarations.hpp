// Which foreign servers hold the same shard.
#pragma once

#include "pg/server.hpp"

namespace partials::direct {

// The OIDs of the server's replicas, in the order in which they were declared.
List *replicas_of(Oid server);

} // namespace partials::direct
