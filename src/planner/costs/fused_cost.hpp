// What a fused scan costs, in the units of the plans that it competes with.
#pragma once

#include "exec/fused/loop.hpp"
#include "plan/layout.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// Asks a fused scan to emit each group once, and only if it meets the criteria.
struct WholeGroups {
    fused::Criteria criteria{};
    double share = 1;       // of the groups, that probably pass HAVING
    double most_groups = 0; // that the limit, if there is one, probably lets through
};

} // namespace partials

namespace partials::fused {

// What a scan would read with a summary index. Without one, it reads the whole heap.
struct IndexUse {
    Oid index = InvalidOid;
    double page_share = 1; // of the heap
    double row_share = 1;  // of the rows that pass the conditions, from there
    double ranges = 0;     // these are of the index
    double cells = 0;
    double pages = 0;
    Cost per_cell = 0; // to find it steady, beyond what its keys and conditions cost anyway
};

// A fused scan that is being planned.
struct Scan {
    PlannerInfo *root;
    RelOptInfo *table;
    Task task;
    Layout layout;
    double groups;       // the estimate for the whole table
    WholeGroups whole{}; // if the task is for those
    IndexUse use{};
};

// The share of a table that one process reads.
double share_of_each_process(int workers);

// Sets the rows and costs of a path whose workers are already chosen.
void cost_fused_scan(Path &path, const Scan &scan, const Feeds &feeds);

// The prices by which the running scan checks that path's estimates.
Stakes stakes_of(const Path &path, const Scan &scan);

} // namespace partials::fused
