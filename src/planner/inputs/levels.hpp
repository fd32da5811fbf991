// The inputs of an aggregate: the partitions, children, UNION ALL arms and joins under it.
#pragma once

#include "pg/relations.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

struct Input;

// The inputs that belong to one query level: the aggregate's own, or a subquery's.
struct QueryLevel {
    PlannerInfo *root;
    RelOptInfo *rel;
    const Input *through; // the subquery by which the level above reads this one
    List *conditions;     // Expr that the server tests above that subquery, in their order
    List *inputs;
    bool is_paired; // `rel` is a join by partition, which the server's plan does not have
};

struct Input {
    const QueryLevel *level;
    RelOptInfo *rel;
    List *union_columns; // for an arm of a UNION ALL: the union's columns over its own
    QueryLevel *inside;  // for a subquery that only filters, projects and appends

    bool is_foreign() const { return OidIsValid(rel->serverid); }
};

// The unpruned inputs of `rel`.
QueryLevel *find_inputs(PlannerInfo *root, RelOptInfo *rel);

// The inputs that are not entered, at any depth; and the foreign ones among them.
List *leaf_inputs(const QueryLevel *level);
List *foreign_inputs(const QueryLevel *level);

// True for a subquery that might be entered if its OFFSET, a parameter, were known to be 0.
bool awaits_offset(const Input *input);

// An expression of the aggregate's query, rewritten over the input's own columns.
Node *translate(const Input *input, const Node *expression);

// The same, over the relation of a level.
Node *translate(const QueryLevel *level, const Node *expression);

// An expression over the relation of the input's level, rewritten over the input's own columns.
Node *within(const Input *input, const Node *expression);

// The level's conditions, for a scan of the input's tables.
List *outer_conditions(const Input *input);

// As translate(), for a scan that computes the expression from the input's tables directly.
Expr *translate_for_scan(const Input *input, const Expr *expression);

} // namespace partials
