// count(t) and count(t.*), which ask for whole rows only to see that they are there.
#pragma once

#include "pg/list.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// A copy of an expression of `root` that has count(*) for each count of a row that is never NULL.
Node *with_rows_counted(const PlannerInfo *root, Node *expression);

} // namespace partials
