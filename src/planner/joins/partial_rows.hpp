// The rows that a fact sends to its joins, while they are being laid out.
#pragma once

#include "plan/layout.hpp"
#include "planner/joins/columns.hpp"
#include "planner/joins/route.hpp"
#include "planner/shard_sql/finished_values.hpp"

namespace partials {

// Each way to add a column returns what the joins above call it, or null if the fact cannot
// compute it. A column of the fact keeps its own name, by which the server's clauses find it.
class PartialRows final : public Sender {
public:
    PartialRows(const Star &star, const Routes *routes) : star_(star), routes_(routes) {}

    // Groups by the type's equality.
    Expr *key(Expr *value);

    // Groups so that all values of a group are the same in every respect. One that reads only
    // dimensions needs no column, and is returned as it is.
    Expr *operand(Expr *value, Frequency frequency) override;

    // The fact's side of a clause that stays as the server wrote it, and so is its own name.
    Expr *side_of(const RestrictInfo *clause, Expr *value);

    Expr *label(const Mirror *mirror) { return add_key(mirror->label, mirror->label, false); }
    Expr *piece(const Piece &piece) override;
    List *values(const List *values);
    Expr *weight() { return layout_.add_weight(); }
    bool may_finish_subqueries() const override { return true; }

    // True if the fact can compute the expression.
    bool can_compute(const void *expression) const;

    // Runs `lower` on an expression. Dimensions' values travel to the fact only if it would
    // otherwise have to group by much more.
    template <typename Lower>
    Expr *carrying_if_needed(const void *expression, Lower lower) {
        note_subqueries(expression);
        if (could_carry(expression)) {
            List *operands = NIL;
            trial_ = &operands;
            const bool fails = lower() == nullptr;
            trial_ = nullptr;
            carries_ = fails || are_many(operands) || would_make_many_labels(expression);
        }
        Expr *lowered = lower();
        carries_ = false;
        return lowered;
    }

    const Layout &layout() const { return layout_; }
    PathTarget *target() const;
    bool has_groups() const { return keys_ != NIL || layout_.has_values(); }

    // What makes groups in numbers, and the dimensions' columns that the fact reads.
    List *estimated_keys() const { return estimated_; }
    List *added_keys() const { return list_concat_copy(sides_, operands_); }
    List *values_in(int branch) const;
    const List *carried() const { return carried_; }

private:
    struct Key {
        Expr *source;
        Expr *name;
    };

    Expr *add_key(Expr *source, Expr *name, bool is_estimated);
    Expr *key(Expr *value, bool is_estimated);
    List *told_apart(Expr *value);
    Expr *source_of(const Expr *value);
    bool reads_fact(const void *expression) const;
    bool can_be_carried(const Node *column) const;
    bool could_carry(const void *expression) const;
    bool are_many(const List *operands) const;
    bool would_make_many_labels(const void *expression) const;
    void note_subqueries(const void *expression);

    const Star &star_;
    const Routes *routes_;
    Layout layout_;
    List *keys_ = NIL; // Key
    List *estimated_ = NIL;
    List *sides_ = NIL; // a List for each join
    Relids last_joined_ = nullptr;
    List *operands_ = NIL; // a List of one for each
    List *carried_ = NIL;
    List *subquery_results_ = NIL; // the numbers of parameters that mean nothing outside a subquery
    List **trial_ = nullptr;       // if set, operands are only listed here
    bool carries_ = false;
};

} // namespace partials
