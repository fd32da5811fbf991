// Custom Scan (Exchange): deals the rows of a parallel plan out among its processes anew, so that
// rows with equal keys come out in the same one.
#pragma once

#include "pg/list.hpp"

extern "C" {
#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"
}

namespace partials::exchange {

// Routes the rows of a partial path by some of its columns, which are numbered from 1. Each has the
// OID of a hashable equality in `operators`. `meanings` are what EXPLAIN shows for all the columns.
// The costs are the input's.
Path *exchange_path(Path *input, List *meanings, List *columns, List *operators);

bool is_exchange(const PlanState *node);

// For an exchange whose processes have yet to meet: none of them will emit a row.
void cancel(PlanState *node);

void register_node();

} // namespace partials::exchange
