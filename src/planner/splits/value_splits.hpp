// Splits for aggregates that have no small partial result: inputs send each distinct value once.
#pragma once

#include "planner/splits/split.hpp"

namespace partials {

// The query's own aggregate, run over the values. It must not care how often each occurs.
Expr *over_distinct_values(Split &split, bool ignores_nulls);

// An ordered-set aggregate, run as `weighted_aggregate` over the values and their counts.
Expr *over_weighted_values(Split &split, const char *weighted_aggregate);

} // namespace partials
