// Plans for local tables whose groups are so many that merging them is most of the work.
//
// A fused scan can emit each group whole, which leaves nothing to merge. Where it cannot, an
// Exchange deals the partial groups out by hash, and each process merges its share.
#pragma once

#include "planner/inputs/offer.hpp"
#include "planner/merge/merge.hpp"

namespace partials {

// Paths that yield the query's groups from fused scans; often none. They compete on cost.
List *many_groups_paths(const Grouping &grouping, const Merge &merge, const Request &request);

} // namespace partials
