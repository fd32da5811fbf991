// What happens when the library is loaded.
#include "pg/server.hpp"

extern "C" {
#include "utils/guc.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init();
}

void _PG_init() {
#if PG_VERSION_NUM >= 150000
    MarkGUCPrefixReserved("partials");
#else
    EmitWarningsOnPlaceholders("partials");
#endif
}
