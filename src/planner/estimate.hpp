// How many groups a set of keys makes.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

double estimate_groups(PlannerInfo *root, const List *keys, double rows);

} // namespace partials
