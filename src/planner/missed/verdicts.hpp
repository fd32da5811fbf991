// Tells why shards send rows, and why local tables get no fused scan.
#pragma once

#include "planner/grouping.hpp"
#include "planner/inputs/offer.hpp"

namespace partials {

// Local tables are large if they have this many pages together, and cost as much to read.
constexpr double large_input_pages = 1024;

struct Verdict {
    Oid table;
    PlannerInfo *root;
    RelOptInfo *rel;
    const char *reason;     // for a local table, it holds only if the plan has no fused scan of it
    bool is_notable = true; // a shard, or part of a large local input that might have been fused

    bool is_on_shard() const { return OidIsValid(rel->serverid); }

    // For a scan of the table in the finished plan, which may read it in other places too.
    bool is_about(const RangeTblEntry *scanned) const;

    // What the finished plan can spend on the table at most: a LIMIT may cut its scan short.
    Cost most_cost() const;
};

// Gives the hearing a verdict on each table under an aggregation, except for the shards that take
// part; or raises the error of `require`. `reason`, if given, holds for them all.
void pass_verdicts(const Grouping &grouping, const Terms &terms, const char *reason);

// If shards under `level` send rows only because an OFFSET is a parameter, the finished plan is
// given a price that the plan cache will not pay. The plan itself stays the server's.
void discourage_generic_plan(const QueryLevel *level);

} // namespace partials
