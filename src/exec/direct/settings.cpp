#include "exec/direct/settings.hpp"

#include <climits>

#include "pg/trees/plan_cache.hpp"

extern "C" {
#include "utils/guc.h"
}

namespace partials::direct {

Settings settings;

namespace {

// The planner takes over a lone foreign table's aggregate only if it will be read directly.
void replan_on_change(bool value, void * /*extra*/) {
    if (value != settings.direct_reads)
        announce_settings_change();
}

} // namespace

void define_settings() {
    DefineCustomBoolVariable(
        "partials.direct_reads", "Reads shards without a cursor even if they have no replica.",
        "Without a cursor, a shard's own parallel workers take part.", &settings.direct_reads,
        settings.direct_reads, PGC_USERSET, GUC_EXPLAIN, nullptr, replan_on_change, nullptr);
    DefineCustomIntVariable("partials.hedge_after",
                            "Sets how long to wait for a shard before asking its next copy too.",
                            "0 turns hedging off.", &settings.hedge_after, settings.hedge_after, 0,
                            INT_MAX, PGC_USERSET, GUC_UNIT_MS | GUC_EXPLAIN, nullptr, nullptr,
                            nullptr);
    DefineCustomIntVariable("partials.connect_timeout",
                            "Sets how long a copy of a shard may take to answer a connection.",
                            "A server's connect_timeout option overrides it. 0 waits forever.",
                            &settings.connect_timeout, settings.connect_timeout, 0, INT_MAX,
                            PGC_USERSET, GUC_UNIT_MS, nullptr, nullptr, nullptr);
    DefineCustomIntVariable("partials.max_concurrent_reads",
                            "Sets how many shards a statement reads directly at once.", nullptr,
                            &settings.max_concurrent_reads, settings.max_concurrent_reads, 1,
                            INT_MAX, PGC_USERSET, GUC_EXPLAIN, nullptr, nullptr, nullptr);
}

} // namespace partials::direct
