// postgres_fdw passes on a shard's error without saying whose it is.
#pragma once

#include "pg/server.hpp"

namespace partials {

// Errors in `body` get the server's name in their context.
template <typename Body>
void naming_server(const char *server, Body body) {
    ErrorContextCallback context{
        error_context_stack,
        [](void *name) { errcontext("reading from server \"%s\"", static_cast<char *>(name)); },
        const_cast<char *>(server)};
    error_context_stack = &context;
    body();
    error_context_stack = context.previous;
}

} // namespace partials
