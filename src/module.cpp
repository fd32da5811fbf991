// What happens when the library is loaded.
#include "exec/direct/rewrite.hpp"
#include "exec/exchange/node.hpp"
#include "exec/fused/node.hpp"
#include "exec/fused/summarizer.hpp"
#include "exec/mirrors/nodes.hpp"
#include "exec/presenter.hpp"
#include "exec/statements/tracking.hpp"
#include "exec/watched_scan.hpp"
#include "index/method.hpp"
#include "pg/compatibility.hpp"
#include "pg/loading.hpp"
#include "planner/citus/hooks.hpp"
#include "planner/hooks.hpp"
#include "states/tally_size.hpp"

extern "C" {
#include "miscadmin.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init();
}

void _PG_init() {
    // A load that was cancelled half way would be tried again, and could never succeed.
    HOLD_INTERRUPTS();
    partials::note_loading();
    partials::register_planner();
    partials::citus::register_hooks();
    partials::register_presenter();
    partials::register_direct_reads();
    partials::register_watched_scans();
    partials::statements::register_tracking();
    partials::register_tally_size();
    partials::fused::register_node();
    partials::exchange::register_node();
    partials::index::register_method(partials::fused::make_summarizer);
    partials::mirrors::register_nodes();
    partials::reserve_setting_prefix("partials");
    RESUME_INTERRUPTS();
}
