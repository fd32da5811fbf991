// The session's connections. A statement borrows one for each server that it reads, and gives it
// back for the next statement. The reply to its COMMIT is read only then, which saves a round trip.
//
// A server complains in its log about a client that leaves with a reply unread, and a pooler drops
// its server connection. So closing waits for a reply that is on its way: at most a second from
// when it was asked for, and not once the session is interrupted. Nothing else here waits.
#pragma once

#include "exec/direct/endpoint.hpp"

extern "C" {
#include "datatype/timestamp.h"
#include "libpq-fe.h"
}

namespace partials::direct {

struct Connection {
    PGconn *libpq;             // null while closed
    PGresult *result;          // the one being read, kept here so that an error cannot leak it
    PQconninfoOption *options; // the endpoint's, with what a service or the environment adds
    TimestampTz reply_due;     // until when closing waits for a reply
    Oid mapping;
    uint32 server_hash; // of the catalog rows that it was made from
    uint32 mapping_hash;
    bool borrowed;
    bool busy; // unless it is, the pool may close even a borrowed one to free its socket
    bool reusable;
    bool is_unwatched; // the server cannot watch its socket during a query
};

// A kept connection to an endpoint that keeps them, or else a closed one.
Connection *borrow_connection(const Endpoint &endpoint);

// Starts connecting. Returns null, or why that could not even begin.
const char *open_connection(Connection *connection, const Endpoint &endpoint);

// The same, to other addresses of the endpoint that it was opened for.
const char *redirect_connection(Connection *connection, const List *options);

// Says that the server is about to finish its reply.
void expect_reply(Connection *connection);

void close_connection(Connection *connection);

// Ends the remote transaction and keeps the connection, or closes it if it is busy. Like the next,
// it raises no error, so cleanup may call it.
void return_connection(Connection *connection);

// Closes the returned connections that are not to be used again. Doing that after all have been
// returned lets their servers commit at the same time.
void close_unwanted_connections();

// Closes connections at rest until the server has descriptors for that many more, and for a wait
// set. False if it cannot, as when postgres_fdw's connections have taken most of them.
bool make_room_for(int count);

// How many sockets the pool aims to stay within.
int connection_limit();

void watch_connection_options();

} // namespace partials::direct
