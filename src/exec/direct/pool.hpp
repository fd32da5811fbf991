// The session's connections. A statement borrows one for each server that it reads, and gives it
// back for the next statement. Nothing here waits for a server.
#pragma once

#include "exec/direct/endpoint.hpp"

extern "C" {
#include "libpq-fe.h"
}

namespace partials::direct {

struct Connection {
    PGconn *libpq;    // null while closed
    PGresult *result; // the one being read, kept here so that an error cannot leak it
    Oid mapping;
    uint32 server_hash; // of the catalog rows that it was made from
    uint32 mapping_hash;
    bool borrowed;
    bool busy; // unless it is, the pool may close even a borrowed one to free its socket
    bool reusable;
};

// A kept connection to the endpoint, or else a closed one.
Connection *borrow_connection(const Endpoint &endpoint);

// Starts connecting. Returns null, or why that could not even begin.
const char *open_connection(Connection *connection, const Endpoint &endpoint);

void close_connection(Connection *connection);

// Ends the remote transaction and keeps the connection, or closes it if it is busy or outdated.
// It raises no error, so cleanup may call it.
void return_connection(Connection *connection);

// How many sockets the pool aims to stay within.
int connection_limit();

void watch_connection_options();

} // namespace partials::direct
