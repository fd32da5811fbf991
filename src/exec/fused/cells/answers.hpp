// What the cells of one summary index can answer of a scan's task.
//
// A cell answers if it is sure to fail a condition, or else if every condition, key and feed is
// steady over it. An index that lacks a column of the task may still rule ranges out.
#pragma once

#include "exec/fused/cells/terms.hpp"

namespace partials::fused {

class Answers {
public:
    // The scan's conditions must imply the index's predicate.
    Answers(const Contents &contents, const List *conditions, const List *keys, const Feeds &feeds);

    // For the planner. False if no cell could answer for the rows that pass.
    bool is_complete() const { return steadiness_ != nullptr; }
    List *conditions_that_rule_out() const;
    List *doubts() const;

    void prepare(CellBatch &cells, const StateMemory &memory);

    // Keeps the cells whose rows pass the conditions. False if one of them cannot answer.
    bool sift(Rows &rows) const;

    // An Expression for each key.
    const List *keys() const { return prepared_keys_; }

    void add(int feed, const Rows &rows, States states) const {
        nth<Term>(terms_, feed)->add(rows, states);
    }

private:
    struct Condition;

    List *conditions_ = NIL; // Condition: those that cells can decide, less those that they imply
    const List *keys_;
    List *terms_ = NIL;              // Term, one for each feed
    CellTest *steadiness_ = nullptr; // of the keys and the terms
    List *prepared_keys_ = NIL;
};

} // namespace partials::fused
