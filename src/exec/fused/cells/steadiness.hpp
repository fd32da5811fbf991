// Tells whether an expression is steady over a cell: the same for every row that the cell stands
// for, so that the cell's own row can give its value.
//
// An expression of keys always is. A comparison or a bucket of a measure is when it is the same at
// the measure's two ends, which ends.hpp decides. Anything else is when its operands are.
//
// A test evaluates parts of the expression, at values that rows really have. It follows CASE, AND,
// OR and COALESCE as the server would, so it raises no error that reading the rows would not.
#pragma once

#include "exec/fused/cells/cell_batch.hpp"

namespace partials::fused {

// In a condition, NULL is as good as false.
enum class Use : uint8 { value, condition };

// Something that is steady over some cells and not others, for the planner to count them.
struct Doubt {
    Expr *expression; // a comparison, a test for NULL, or a bucket
    Expr *measure;
};

// A test of cells, which the planner only makes, and the executor also prepares and runs.
class CellTest {
public:
    virtual void prepare(CellBatch &cells) = 0;

    // Keeps those of `rows` that pass. They are live, and may be none.
    virtual void narrow(Rows &rows) = 0;

    // Appends its Doubts.
    virtual List *doubts(List *others) const = 0;

protected:
    ~CellTest() = default;
};

// Null if no cell could pass, as when the expression reads a column that the index lacks.
CellTest *steadiness_of(const Contents &contents, Expr *expression, Use use);

// A test that all of a list must pass, in order. It is null if one of them is.
CellTest *all_of(const List *tests);

// The conditions of a CASE, as expressions of their own; or NIL if its tests cannot stand apart.
List *conditions_of(const Contents &contents, const CaseExpr *choice);

} // namespace partials::fused
