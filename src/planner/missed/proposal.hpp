// Designs the summary index that would serve a fused scan.
#pragma once

#include "planner/missed/local_scans.hpp"
#include "planner/missed/verdicts.hpp"

namespace partials {

struct Proposal {
    const char *statement = nullptr;
    const char *obstacle = nullptr; // both are null if the table has such an index already
};

Proposal propose_index(const LocalScan &scan, const Verdict &verdict);

} // namespace partials
