// Turns what is asked of a join into what is asked of its fact.
#pragma once

#include "planner/joins/partial_rows.hpp"

namespace partials {

// A step to a set-returning function, as expressions over a partial row.
struct LoweredSet {
    const Step *step;
    Expr *call;
    Expr *test; // or null
};

class Lowering {
public:
    static Lowering of(const Star &star, const Routes *routes, const Layout &wanted);

    // If set, the rest mean nothing.
    const char *refusal() const { return refusal_; }

    const PartialRows &rows() const { return rows_; }

    // These are expressions over a joined partial row: the wanted layout's columns, and the tests.
    List *outputs() const { return outputs_; }
    Expr *first_test() const { return first_test_; }
    Expr *last_test() const { return last_test_; }

    // If so, the outputs have each piece's FILTER and arguments in its place, and end with a count
    // of rows: see repeats.hpp.
    bool repeats_rows() const { return repeats_rows_; }

    // One of a step's clauses, as it is tested on partial rows.
    RestrictInfo *clause_for(RestrictInfo *clause) const;

    // Null for a step that is made as a join.
    const LoweredSet *set_of(const Step *step) const;

    // True if the joins have this column of the fact itself, as the server's clauses want it.
    bool keeps_as_written(const Node *column) const {
        return same_column_in(kept_, column) != nullptr;
    }

    // True if something above the inputs reads the column.
    bool is_read_above(const Node *column) const {
        return same_column_in(read_above_, column) != nullptr;
    }

    // True if inputs see rows that a join or test removes later.
    bool removes_above() const { return removing_steps_ > 0; }

    // True if an outer join adds rows that have no fact.
    bool may_lack_fact() const { return may_lack_fact_; }

private:
    Lowering(const Star &star, const Routes *routes, const Layout &wanted, bool repeats_rows);

    void keep_clause(const RestrictInfo *clause, bool may_send_sides, bool is_alone);
    void keep_columns(const List *columns);
    bool lower_set(const Step *step, bool is_alone);
    void lower_clauses();
    void lower_columns(const Layout &wanted);
    void lower_for_repeating(const Layout &wanted);
    Expr *own(const Expr *wanted) const;
    Piece own(const Piece &wanted) const;
    Expr *test(const List *conditions);
    Expr *value(Expr *expression, bool is_reached);
    Expr *key(Expr *key);
    List *values(const List *values);
    bool counts_facts(const Piece &piece) const;
    Expr *piece(const Piece &wanted);
    Expr *weighted(const Piece &piece);
    Expr *weight();
    bool can_send(const Expr *expression) const;
    Expr *without_fact(const Expr *expression) const;
    Expr *or_without_fact(const Expr *expression, Expr *lowered);
    bool is_null_without_fact(const Expr *expression) const;
    Expr *row_count();
    Expr *refuse(const Expr *expression);

    const Star &star_;
    const Routes *routes_;
    PartialRows rows_;
    bool repeats_rows_;
    bool has_branches_;
    bool lacks_formula_ = false; // for some piece over equal rows
    int removing_steps_ = 0;
    bool may_lack_fact_ = false;
    bool hides_fact_ = false; // only EXISTS reads it
    List *outputs_ = NIL;
    Expr *first_test_ = nullptr;
    Expr *last_test_ = nullptr;
    List *written_ = NIL;   // RestrictInfo
    List *rewritten_ = NIL; // and what became of each
    List *kept_ = NIL;      // the fact's columns that clauses read as written
    List *sets_ = NIL;      // LoweredSet
    List *read_above_ = NIL;
    const char *refusal_ = nullptr;
};

} // namespace partials
