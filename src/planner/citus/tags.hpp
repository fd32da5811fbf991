// Marks twins, so that they are known again in the queries that Citus makes of them.
#pragma once

#include "pg/list.hpp"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace partials::citus {

// Before Citus splits the query.
void tag_twins(Query *query);

// In a worker's query, which then sends each state once.
void omit_repeats(Query *query);

// What a tag gives way to, while the server simplifies the expressions of `query`.
Node *untagged(const FuncExpr *tag, const Query *query);

} // namespace partials::citus
