// How a user reaches a foreign server, under postgres_fdw's rules.
#pragma once

#include "pg/server.hpp"

namespace partials::direct {

struct Endpoint {
    Oid server;
    Oid mapping;
    const List *options; // for libpq; they hold secrets, so never print them
    bool keep_connection;
    bool must_use_password; // or the user would be borrowing the coordinator's identity
};

// Fills in the endpoint and returns null, or returns why the user may not connect.
const char *resolve_endpoint(Oid server, Oid user, Endpoint *endpoint);

} // namespace partials::direct
