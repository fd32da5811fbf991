// What becomes of a merge whose input has no two rows of a kind.
#pragma once

#include "exec/fused/sieve.hpp"
#include "planner/merge/merge.hpp"
#include "planner/requests/shortlist.hpp"

namespace partials {

// For one row in each group. Most aggregates become plain expressions.
Merge over_whole_groups(PlannerInfo *root, const Merge &merge);

// As much of the shortlist as a scan can apply to the rows that such a merge reads.
fused::Criteria criteria_for(const Merge &whole, const Shortlist &shortlist);

// For one row with each value in each group: DISTINCT is dropped. It has a refusal if some
// aggregate needs more of its values than that they differ.
Merge over_unique_values(const Merge &merge);

} // namespace partials
