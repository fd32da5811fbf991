// The rows that pass from the inputs to the merge.
//
// A row holds the query's group keys, then values, then pieces. A piece is an aggregate over one
// input, such as its sum. Values serve aggregates that need each distinct value, and inputs group
// by them too. Aggregates over different values would multiply each other's groups, so each set of
// values gets a branch of rows to itself, with NULL in the other sets. Pieces go in branch 0.
#pragma once

#include "pg/list.hpp"
#include "planner/inputs/heap.hpp"

namespace partials {

struct Column {
    enum Role { key, value, weight, piece };

    Role role;
    Expr *source;        // what an input computes, over the query's own tables
    Expr *stand_in;      // what the merge calls it
    Index group_ref = 0; // a key's label in GROUP BY
    int branch = 0;      // of a value or piece
    bool is_state = false;
    SummaryNeeds needs{};

    // True for a state from which only a variance of numerics is read.
    bool can_be_sums() const;
    bool groups() const { return role == key || role == value; }
    bool is_in(int wanted) const { return role == key || role == weight || branch == wanted; }
};

class Layout {
public:
    void add_key(Expr *key, Index group_ref);
    bool has_key(const Node *expression) const;

    // These return stand-ins, and reuse a column that is already there.
    List *add_values(const List *values);
    Expr *add_weight();
    Expr *add_piece(Aggref *aggregate);
    Expr *add_state(Aggref *aggregate, SummaryNeeds needs);

    const List *columns() const { return columns_; }
    List *columns_in(int branch) const;
    List *sources() const;
    bool has_values() const { return value_sets_ != NIL; }
    int branch_count() const { return Max(1, list_length(value_sets_)); }

private:
    Column *add(Column::Role role, Expr *source, int branch);

    List *columns_ = NIL; // Column, ordered by role
    List *value_sets_ = NIL;
};

// A target of these columns' stand-ins.
PathTarget *stand_in_target(PlannerInfo *root, const List *columns);

// The operators by which an input groups a value; null if its type has no equality.
SortGroupClause *default_grouping(const Expr *value);

} // namespace partials
