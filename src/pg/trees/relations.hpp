// What the planner's relations are made of.
#pragma once

#include "pg/list.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// The unpruned relations that make up a partitioned table or join, a parent or a UNION ALL.
List *leaf_relations(PlannerInfo *root, RelOptInfo *rel);

// The base relations that a table or join is made of.
List *base_relations(PlannerInfo *root, const RelOptInfo *rel);

bool has_foreign_leaf(PlannerInfo *root, RelOptInfo *rel);

// True for a table that the query names as a whole, as in count(t.*).
bool reads_whole_rows(const RelOptInfo *table);

bool has_outer_joins(const PlannerInfo *root);

// True if an outer join can make a row without a row of one of these tables.
bool may_be_missing(const PlannerInfo *root, const Bitmapset *tables);

bool is_aggregating(const Query *query);

} // namespace partials
