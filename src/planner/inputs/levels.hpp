// The inputs of an aggregate: the partitions, children, UNION ALL arms and joins under it.
#pragma once

#include "pg/trees/relations.hpp"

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

    // The rest are for the fact of a join, whose expressions are not translated any further.
    const Input *join = nullptr;
    List *gates = NIL;      // Expr, the one-time conditions that are tested above it
    List *held_back = NIL;  // Expr, its own conditions that shards leave to the coordinator
    List *added_keys = NIL; // a List for each set of keys that the join adds to the query's
    List *expansions = NIL; // Expansion
};

// A set-returning function over the columns of a fact, which each shard joins to its rows.
struct Expansion {
    Index table;      // in the range table
    bool is_optional; // a row for which it returns none is kept
    List *conditions; // Expr, in their order
};

struct Input {
    const QueryLevel *level;
    RelOptInfo *rel;
    List *union_columns;        // for an arm of a UNION ALL: the union's columns over its own
    QueryLevel *inside;         // for a subquery that only filters, projects and appends
    QueryLevel *fact = nullptr; // for a join, or for shards with a condition that has a subquery

    bool is_foreign() const { return fact == nullptr && OidIsValid(rel->serverid); }
};

// The unpruned inputs of `rel`.
QueryLevel *find_inputs(PlannerInfo *root, RelOptInfo *rel);

// The same for a part of `join`, whose rows must also pass `conditions`.
QueryLevel *find_fact_inputs(const Input *join, RelOptInfo *fact, List *conditions);

// The level that is read through no subquery: the aggregate's own, or a fact's.
const QueryLevel *outermost(const QueryLevel *level);

// The inputs that are not entered, at any depth.
List *leaf_inputs(const QueryLevel *level);

// The same, with those of its fact in place of each join; and the foreign ones among them.
List *scanned_inputs(const QueryLevel *level);
List *foreign_inputs(const QueryLevel *level);

// For a planned subquery: what it does that keeps the aggregate out, or null.
const char *obstacle_in_subquery(const Input *input);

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

// The same for a join, whose tables yield the placeholders.
Expr *translate_for_join(const Input *input, const Expr *expression);

} // namespace partials
