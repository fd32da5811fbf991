// The server's path constructors, in the forms that the two-phase plan uses.
#pragma once

#include "pg/trees/planning.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// A path takes its target, and an Append its pruning conditions, from its relation. This is a
// copy of one that differs in its target alone.
RelOptInfo *with_target(const RelOptInfo *rel, PathTarget *target);

// With its cost and width, and no labels.
PathTarget *target_of(PlannerInfo *root, List *expressions);

// A stand-in for each of the target's columns, for an Append of a path that has it.
PathTarget *by_position(PathTarget *target);

// The target's column with this label, or null.
Expr *labelled(const PathTarget *target, Index ref);

// Appends paths whose columns match `rel`'s target by position.
Path *append_path(PlannerInfo *root, RelOptInfo *rel, List *paths);

// The server would look for the sort keys among the streams' own expressions, where they are not.
// So this path has none, and the presenter gives them to its plan by position.
Path *merge_append_path(PlannerInfo *root, RelOptInfo *rel, List *streams);

// Sorts as far as `known_order`, the pathkeys that the rows are known to follow, leaves need.
Path *sorted_by(PlannerInfo *root, List *clauses, Path *input, List *known_order = NIL);

// A partial path that shares `partial` among workers and gives each of `whole` to one; or null.
Path *parallel_append_path(PlannerInfo *root, RelOptInfo *rel, List *whole, List *partial);

Path *gather_path(PlannerInfo *root, Path *partial);

struct AggShape {
    RelOptInfo *rel; // whose target holds the aggregates
    bool grouped;    // it may be, without clauses, where all its keys are constant
    List *group_clauses;
    List *having;
    double groups;
};

// The ways to aggregate `input`: by hashing and by sorting, where each is possible.
List *aggregate_paths(PlannerInfo *root, const AggShape &shape, Path *input);

Path *hashed_aggregate_path(PlannerInfo *root, const AggShape &shape, Path *input);

// Aggregates a partial path in each process, and combines the states above a Gather; or null. The
// first `key_count` columns of `shared` are keys.
Path *split_aggregate_path(PlannerInfo *root, const AggShape &shape, int key_count, Path *shared);

// Aggregates rows that come in the order of the shape's clauses.
Path *sorted_aggregate_path(PlannerInfo *root, const AggShape &shape, Path *sorted);

// The first row of each of the shape's groups, in `order`.
Path *first_rows_path(PlannerInfo *root, const AggShape &shape, const List *order, Path *input,
                      List *known_order = NIL);

// Aggregates `input` into the grouping sets of `model`, in the same manner.
Path *grouping_sets_path(PlannerInfo *root, const AggShape &shape, const GroupingSetsPath *model,
                         Path *input);

Path *cheapest_of(const List *paths);

} // namespace partials
