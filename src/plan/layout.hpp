// The rows that pass from the inputs to the merge.
//
// A row holds the query's group keys, then values, then pieces. A piece is a statistic of one
// input, such as its sum. Values serve aggregates that need each distinct value, and inputs group
// by them too. Aggregates over different values would multiply each other's groups, so each set of
// values gets a branch of rows to itself, with NULL in the other sets. Pieces go in branch 0.
//
// For DISTINCT ON every column has the role of a key, but only some tell groups apart. Of each
// group an input must send the first row, and may send others.
#pragma once

#include "pg/trees/expression_map.hpp"
#include "plan/piece.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

struct Column {
    enum class Role { key, value, weight, piece };

    Role role;
    Expr *source;           // what an input computes, over the query's own tables
    Expr *stand_in;         // what the merge calls it
    Piece *piece = nullptr; // for a weight or piece, whose source is the piece as an aggregate
    Index group_ref = 0;    // a key's label in GROUP BY
    int branch = 0;         // of a value or piece

    bool groups() const { return role == Role::key || role == Role::value; }
    bool is_in(int wanted) const {
        return role == Role::key || role == Role::weight || branch == wanted;
    }
};

// SortGroupClauses, which name columns by their labels.
struct FirstRows {
    List *keys;
    List *order; // among the rows with the same keys
};

class Layout {
public:
    void add_key(Expr *key, Index group_ref);
    bool has_key(const Node *expression) const;

    // For a column that the merge reads outside the keys. Inputs group by it too.
    void add_carried(Expr *column);

    // True if such a column may differ within one of the query's groups.
    bool has_finer_groups() const { return has_finer_groups_; }

    // These return stand-ins, and reuse a column that is already there.
    List *add_values(const List *values);
    Expr *add_weight();
    Expr *add_piece(const Piece &piece);

    void keep_first_rows(const FirstRows &first) { first_rows_ = palloc_copy(first); }
    const FirstRows *first_rows() const { return first_rows_; }

    // True if the layout, or a piece of it, asks for the first row in some order.
    bool needs_sorting() const;

    const List *columns() const { return columns_; }
    List *columns_in(int branch) const;
    // Of the key that a GROUP BY clause labels.
    int position_of(const SortGroupClause *clause) const;
    List *sources() const;
    bool has_values() const { return value_sets_ != NIL; }
    int branch_count() const { return Max(1, list_length(value_sets_)); }

private:
    Column *add(Column::Role role, Expr *source, int branch);
    Expr *add(Column::Role role, const Piece &piece);

    List *columns_ = NIL; // Column, ordered by role
    List *value_sets_ = NIL;
    ExpressionMap<List *> by_source_; // Column
    const FirstRows *first_rows_ = nullptr;
    bool has_finer_groups_ = false;
};

// A target of these columns' stand-ins.
PathTarget *stand_in_target(PlannerInfo *root, const List *columns);

// The operators by which an input groups a value; null if its type has no equality.
SortGroupClause *default_grouping(const Expr *value);

} // namespace partials
