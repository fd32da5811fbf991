// Tells why shards send rows, and why local tables get no fused scan.
#pragma once

#include "planner/grouping.hpp"
#include "planner/inputs/offer.hpp"

namespace partials {

struct Verdict {
    Oid table;
    PlannerInfo *root;
    RelOptInfo *rel;
    const char *reason;     // for a local table, it holds only if the plan has no fused scan of it
    bool is_notable = true; // a shard, or part of a large local input that might have been fused

    bool is_on_shard() const { return OidIsValid(rel->serverid); }
};

// Gives the hearing a verdict on each table under an aggregation, except for the shards that take
// part; or raises the error of `require`. `reason`, if given, holds for them all.
void pass_verdicts(const Grouping &grouping, const Terms &terms, const char *reason);

} // namespace partials
