// Puts the cells of a summary index in a scan's batch, each as a row that stands for all of its
// own.
//
// In that row a key has its value and a measure its least, so that the scan's own kernels and
// evaluator can compute any expression of them. A second set of expressions reads the greatest.
#pragma once

#include "exec/fused/cells/contents.hpp"
#include "exec/fused/expressions/expression.hpp"
#include "exec/fused/source/heap_batch.hpp"
#include "index/cells.hpp"

namespace partials::fused {

enum class End : uint8 { least, greatest };

class CellBatch {
public:
    CellBatch(Scope &scope, HeapBatch &batch, const Contents &contents)
        : scope(scope), batch_(batch), contents_(contents) {}

    // An expression of keys and measures, over the batch's columns. All come before the first rows.
    Expr *rewritten(Expr *expression, End end = End::least);
    Expression *expression(Expr *expression, End end = End::least) {
        return make<Expression>(scope, rewritten(expression, end));
    }

    // Starts a new batch.
    void load(const index::Cells &cells, int first, int count);

    size_t first_cell() const { return first_; }
    const index::MeasureColumns &measure(int position) const { return cells_->measures[position]; }

    // How many rows a cell stands for, and in how many of them a measure is not NULL.
    int64 rows(int row) const { return cells_->rows[first_ + row]; }
    int64 values(int position, int row) const { return measure(position).counts[first_ + row]; }

    // False if the measure has a value in every row of the range.
    bool may_have_nulls(int position) const;

    Scope &scope;

private:
    enum class Part : uint8 { key, least, greatest, presence };
    struct Column;

    Node *column_for(Part part, int position, Expr *model);
    void load_key(const Column &column, int count) const;
    void load_end(const Column &column, int count) const;

    HeapBatch &batch_;
    const Contents &contents_;
    List *columns_ = NIL; // Column
    const index::Cells *cells_ = nullptr;
    size_t first_ = 0;
};

} // namespace partials::fused
