// What happens when the library is loaded.
#include "exec/direct/rewrite.hpp"
#include "exec/presenter.hpp"
#include "pg/server.hpp"
#include "planner/citus.hpp"
#include "planner/inputs/heap.hpp"
#include "planner/two_phase.hpp"
#include "states/tally_size.hpp"

extern "C" {
#include "utils/guc.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init();
}

void _PG_init() {
    partials::register_planner();
    partials::register_citus_hooks();
    partials::register_presenter();
    partials::register_direct_reads();
    partials::register_tally_size();
    partials::register_fused_scan();
#if PG_VERSION_NUM >= 150000
    MarkGUCPrefixReserved("partials");
#else
    EmitWarningsOnPlaceholders("partials");
#endif
}
