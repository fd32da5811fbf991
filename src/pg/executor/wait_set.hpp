// Waiting for several sockets at once.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "storage/latch.h"
}

namespace partials {

// No resource owner knows of it, so the caller frees it after an error too.
inline WaitEventSet *create_wait_set(int size) {
#if PG_VERSION_NUM >= 170000
    return CreateWaitEventSet(nullptr, size);
#else
    return CreateWaitEventSet(CurrentMemoryContext, size);
#endif
}

} // namespace partials
