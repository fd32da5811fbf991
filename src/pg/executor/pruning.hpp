// Partition pruning at run time.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "executor/execPartition.h"
}

namespace partials {

// The children that the present parameters leave.
inline Bitmapset *children_to_run(const AppendState *append) {
    PartitionPruneState *pruning = append->as_prune_state;
    if (pruning == nullptr || !pruning->do_exec_prune || append->as_nplans == 0)
        return bms_add_range(nullptr, 0, append->as_nplans - 1);
#if PG_VERSION_NUM >= 180000
    return ExecFindMatchingSubPlans(pruning, false, nullptr);
#elif PG_VERSION_NUM >= 150000
    return ExecFindMatchingSubPlans(pruning, false);
#else
    return ExecFindMatchingSubPlans(pruning);
#endif
}

} // namespace partials
