// (array_agg(x ORDER BY t))[1], the x of a group's first row: inputs send their own first rows.
#pragma once

#include "planner/splits/split.hpp"

namespace partials {

// True for an ordered array_agg of which the query reads only the first element.
bool is_read_for_first_row(const PlannerInfo *root, const Aggref *call);

// An array that begins as the query's own does.
Expr *over_first_rows(Split &split);

} // namespace partials
