// The values of an expression over a batch: a column as it is, anything else through the server's
// expression evaluator.
#pragma once

#include "exec/fused/source/batch.hpp"
#include "pg/expression_map.hpp"

extern "C" {
#include "nodes/execnodes.h"
}

namespace partials::fused {

class Term;

// What the expressions of one scan share.
struct Scope {
    Scope(PlanState *node, TupleDesc descriptor);

    Batch batch;
    PlanState *node;
    ExprContext *evaluator;     // its scan tuple has the table's row type
    MemoryContext batch_memory; // computed values, which last until the next batch
    MemoryContext scan_memory;  // constants, which last until a rescan
    uint64 batch_number = 0;
    uint64 scan_number = 1;
    ExpressionMap<Term *> terms; // those that several expressions can share
};

// `expression` without the casts and COLLATE clauses that leave its bytes alone.
Expr *without_relabels(Expr *expression);

// The column that `expression` is, or InvalidAttrNumber.
AttrNumber column_of(Expr *expression);

// True if `expression` has one value for a whole scan.
bool is_constant(Expr *expression);

// One row at a time.
class Evaluator {
public:
    Evaluator(Scope &scope, Expr *expression);

    // Call once for each batch, before its rows.
    void fetch() const { scope_.batch.fetch(last_column_); }

    // The result lasts until any evaluator is next used.
    NullableDatum evaluate(int row) const;

    bool holds(int row) const {
        const NullableDatum result = evaluate(row);
        return !result.isnull && DatumGetBool(result.value);
    }

    // The result lasts as long as `memory`.
    NullableDatum evaluate_into(MemoryContext memory, int row) const;

private:
    struct Input {
        const Vector *vector;
        int index;
    };

    Scope &scope_;
    ExprState *state_;
    Input *inputs_;
    int input_count_ = 0;
    AttrNumber last_column_ = 0;
    int16 length_ = 0;
    bool by_value_ = false;
};

class Operand {
public:
    Operand(Scope &scope, Expr *expression);

    // Valid for `rows`, which are live, until the next batch. No other row is evaluated.
    const Vector &evaluate(const Rows &rows);

    // The same, but only the null flags are valid.
    const Vector &evaluate_nulls(const Rows &rows);

    // For the live rows. Ends the batch early once its computed values take more than `budget`.
    const Vector &evaluate_within(size_t budget);

private:
    void compute(int row);
    Scope &scope_;
    AttrNumber column_;
    const Vector *stored_ = nullptr;
    Evaluator *evaluator_ = nullptr;
    Vector *computed_ = nullptr;
};

// Evaluated once for each scan, and only when a row needs it.
class Constant {
public:
    Constant(Scope &scope, Expr *expression) : scope_(scope), evaluator_(scope, expression) {}

    // Brings `value` up to date, and says whether it had to.
    bool refresh();

    NullableDatum value{};

private:
    Scope &scope_;
    Evaluator evaluator_;
    uint64 scan_number_ = 0;
};

} // namespace partials::fused
