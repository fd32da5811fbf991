// Squares of numerics. The largest overflow the type, and those of the longest are rounded.
#pragma once

#include "pg/list.hpp"

namespace partials {

// True if the expression's type or form shows that `numeric` holds the sum of its squares exactly.
bool has_exact_squares(const Expr *number);

// The function that makes a summary from the sums below; InvalidOid before the extension's update.
Oid summary_of_sums_function();

// What a server without the extension computes in place of summarize(numeric): the count, the sum
// and sum of squares of the ordinary values, and an array of the others.
List *sums_for_summary(const Aggref *summarize);

} // namespace partials
