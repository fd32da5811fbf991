// The columns that pass through a join: Vars, and placeholders for values computed below it.
#pragma once

#include "pg/list.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// A Var of no table, which is no column of the join.
bool is_stand_in(const void *node);
bool is_join_column(const void *node);

// True if two are the same but for the outer joins that they have passed.
bool is_same_column(const void *one, const void *other);
Node *same_column_in(const List *columns, const void *wanted);

// The relations that a column needs in order to be computed.
Relids place_of(const PlannerInfo *root, const Node *column);

// True if one of the server's clauses or lateral references needs the column at a dimension.
bool is_needed_by(PlannerInfo *root, const Node *column, const RelOptInfo *dimension);

// An expression that reads only the fact, as it is below the outer joins; null for any other.
Expr *over_fact(PlannerInfo *root, const RelOptInfo *fact, const Expr *expression);

} // namespace partials
