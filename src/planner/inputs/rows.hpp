// Plain rows, grouped by an ordinary Agg. The inputs that make no offer share one, so that memory
// does not grow with the number of partitions. One whose rows come in order can offer a stream.
#pragma once

#include "planner/inputs/offer.hpp"

namespace partials {

Path *aggregated_rows(const QueryLevel *level, const List *inputs, const Layout &layout);

} // namespace partials
