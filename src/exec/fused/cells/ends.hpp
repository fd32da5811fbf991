// Tests the steadiness of a bucket or a comparison of a measure, by the measure's two ends.
//
// Each step from the measure outward must keep order (plan/course.hpp). All of a cell's results
// then lie between the two at its ends, and are the same if those are.
#pragma once

#include "exec/fused/cells/steadiness.hpp"

namespace partials::fused {

// Null for an expression of any other form.
CellTest *test_at_ends(const Contents &contents, Expr *expression, Use use);

} // namespace partials::fused
