// What a fused scan costs, in the units of the plans that it competes with.
#pragma once

#include "exec/fused/loop.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials::fused {

// A fused scan that is being planned.
struct Scan {
    PlannerInfo *root;
    RelOptInfo *table;
    Task task;
    double groups; // the estimate for the whole table
};

// Sets the rows and costs of a path whose workers are already chosen.
void cost_fused_scan(Path &path, const Scan &scan, const Feeds &feeds);

} // namespace partials::fused
