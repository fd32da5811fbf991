// The server's test for volatile functions stops at a subquery that it has already planned.
#pragma once

#include "pg/list.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// True if evaluating the expressions may call a volatile function, in a subquery or not.
bool has_volatile_call(const PlannerInfo *root, const void *expressions);

} // namespace partials
