// The inputs that make no offer. All their rows go through one ordinary Agg, so that memory does
// not grow with the number of partitions.
#pragma once

#include "planner/inputs/offer.hpp"

namespace partials {

Path *aggregated_rows(const QueryLevel *level, const List *inputs, const Layout &layout);

} // namespace partials
