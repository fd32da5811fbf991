// A node of an expression as it runs. It is asked only about rows for which the server would
// evaluate it, and never about none. Its answers are valid for those rows until the next batch.
//
// Only the server raises errors. An operation that meets an overflow, or any value that it does not
// handle, defers the row, and the Expression at the root has the server evaluate that row anew.
#pragma once

#include "exec/fused/expressions/formula.hpp"
#include "exec/fused/expressions/numerics.hpp"

namespace partials::fused {

class Operation {
public:
    virtual const Vector &values(const Rows &rows) = 0;

    // For numerics and integers. A row that is marked wide is not yet deferred.
    const DecimalVector &decimals(const Rows &rows) {
        if (!formula_.is_shared)
            return compute_decimals(rows);
        if (std::exchange(batch_number_, scope_.batch_number) != scope_.batch_number)
            compute_decimals(scope_.batch.live);
        return *decimals_;
    }

    // For booleans: keeps the rows where it is true.
    virtual void narrow(Rows &rows);

protected:
    Operation(Scope &scope, Formula &formula);
    ~Operation() = default;

    virtual const DecimalVector &compute_decimals(const Rows &rows);

    Operation &operand(int index) const { return *formula_.operand(index).operation; }
    int operand_count() const { return list_length(formula_.operands); }

    // Made at its first use, since most operations need none.
    DecimalVector &own_decimals();

    Scope &scope_;
    const Formula &formula_;

private:
    DecimalVector *decimals_ = nullptr;
    uint64 batch_number_ = 0;
};

// One that computes in fixed point, and writes numerics only for those who ask.
class DecimalOperation : public Operation {
public:
    const Vector &values(const Rows &rows) final;

protected:
    using Operation::Operation;
    ~DecimalOperation() = default;

private:
    struct Written;

    Written *written_ = nullptr;
};

Operation &operation_for(Scope &scope, Formula &formula);

template <typename T>
Operation *make_operation(Scope &scope, Formula &formula) {
    return make<T>(scope, formula);
}

// Reads integers or numerics, whichever `type` says.
void read_decimals(const Batch &batch, Oid type, const Vector &input, const Rows &rows,
                   DecimalVector &output);

Operation *make_column(Scope &scope, Formula &formula);
Operation *make_constant(Scope &scope, Formula &formula);

} // namespace partials::fused
