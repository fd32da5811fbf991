// Asks for shared memory at the moment that the server's version expects.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "miscadmin.h"
#include "storage/ipc.h"
}

namespace partials {

// Call it while shared_preload_libraries are loaded. `Request` reserves space and locks, and
// `Attach` finds them, again after each crash.
template <void (*Request)(), void (*Attach)()>
void use_shared_memory() {
#if PG_VERSION_NUM >= 150000
    static const shmem_request_hook_type next_request = shmem_request_hook;
    shmem_request_hook = [] {
        if (next_request != nullptr)
            next_request();
        Request();
    };
#else
    Request();
#endif
    static const shmem_startup_hook_type next_startup = shmem_startup_hook;
    shmem_startup_hook = [] {
        if (next_startup != nullptr)
            next_startup();
        Attach();
    };
}

} // namespace partials
