// Tries an expression, such as a JSON field, on the values that ANALYZE kept of its column.
#pragma once

#include <optional>

#include "pg/list.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// The column from which the expression is computed by calls that cannot fail, or null.
Var *column_to_sample(Node *expression);

// About how many results the expression has at least, when it reads `column` in place of its own.
// Nothing if no values were kept, or the user may not read them.
std::optional<double> sampled_values(PlannerInfo *root, Node *expression, Node *column);

} // namespace partials
