// libpq gives each address of a server its own connect_timeout, but only while it blocks. Whoever
// connects without blocking has to keep the time, and cannot tell libpq to move on. So we start
// over without the addresses that were silent. The rest stays with libpq: the order of the hosts,
// target_session_attrs, and which failures are worth another host.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "libpq-fe.h"
}

namespace partials::direct {

// Names the socket, or the IP address and port, that the connection is trying or has reached.
char *current_address(const PGconn *libpq);

// Reads the timeout for each address, in milliseconds, with 0 for none. Returns null, or why libpq
// would refuse the option.
const char *read_connect_timeout(const PQconninfoOption *options, int *timeout);

// The options as DefElems, leading to all their addresses but the silent ones, or NIL if that
// leaves none.
List *options_avoiding(const PQconninfoOption *options, const List *silent_addresses);

bool has_address(const List *addresses, const char *address);

} // namespace partials::direct
