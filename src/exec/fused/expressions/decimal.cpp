#include <algorithm>

#include "core/numbers/numeric_view.hpp"
#include "exec/fused/expressions/decimal.hpp"

#include "pg/walk.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
}

namespace partials::fused {

namespace {

Oid arithmetic_function(Expr *expression) {
    if (!IsA(expression, OpExpr))
        return InvalidOid;
    auto *operation = castNode(OpExpr, expression);
    set_opfuncid(operation);
    const Oid function = operation->opfuncid;
    const bool known =
        function == F_NUMERIC_ADD || function == F_NUMERIC_SUB || function == F_NUMERIC_MUL;
    return known ? function : InvalidOid;
}

// Equal for equal operations, yet of a size that does not grow with their operands.
Expr *signature(Oid function, const Term *left, const Term *right) {
    const auto address = [](const Term *term) {
        return makeConst(INTERNALOID, -1, InvalidOid, sizeof(Datum), PointerGetDatum(term), false,
                         true);
    };
    return as_expr(makeFuncExpr(function, NUMERICOID, list_make2(address(left), address(right)),
                                InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
}

// Each operation returns false on overflow.
struct Multiply {
    static bool apply(FixedPoint a, FixedPoint b, FixedPoint &result) {
        result.scale = a.scale + b.scale;
        return !__builtin_mul_overflow(a.units, b.units, &result.units) &&
               result.scale <= DecimalVector::max_scale;
    }
};

template <bool Subtract>
struct Add {
    static bool apply(FixedPoint a, FixedPoint b, FixedPoint &result) {
        result.scale = std::max(a.scale, b.scale);
        if (__builtin_mul_overflow(a.units, powers_of_ten[result.scale - a.scale], &a.units) ||
            __builtin_mul_overflow(b.units, powers_of_ten[result.scale - b.scale], &b.units))
            return false;
        return Subtract ? !__builtin_sub_overflow(a.units, b.units, &result.units)
                        : !__builtin_add_overflow(a.units, b.units, &result.units);
    }
};

} // namespace

// A node of an expression. One that cannot fail is computed once for all live rows and shared.
class Term {
public:
    Term(Scope &scope, Expr *expression);
    Term(Scope &scope, Oid function, Term *left, Term *right)
        : scope_(scope), is_numeric_(true), function_(function), left_(left), right_(right) {}

    // For an expression that is_fixed_point.
    static Term *shared(Scope &scope, Expr *expression);

    const DecimalVector &for_live_rows();
    const DecimalVector &for_rows(const Rows &rows);
    Datum input(int row) const { return input_->values[row]; }

private:
    void read(const Vector &input, const Rows &rows);
    void repeat_constant();
    template <typename Operation>
    void combine(const Rows &rows);

    Scope &scope_;
    bool is_numeric_;
    uint64 batch_number_ = 0;
    DecimalVector result_;

    // A node is an operation, a constant or an operand.
    Oid function_ = InvalidOid;
    Term *left_ = nullptr;
    Term *right_ = nullptr;
    Constant *constant_ = nullptr;
    Operand *operand_ = nullptr;
    const Vector *input_ = nullptr;
};

Term::Term(Scope &scope, Expr *expression)
    : scope_(scope), is_numeric_(getBaseType(exprType(as_node(expression))) == NUMERICOID) {
    if (column_of(expression) != InvalidAttrNumber || !is_fixed_point(expression))
        operand_ = make<Operand>(scope, expression);
    else
        constant_ = make<Constant>(scope, expression);
}

Term *Term::shared(Scope &scope, Expr *expression) {
    check_stack_depth();
    expression = without_widening(expression);
    const Oid function = arithmetic_function(expression);
    if (function == InvalidOid) {
        Term *&leaf = scope.terms[expression];
        if (leaf == nullptr)
            leaf = make<Term>(scope, expression);
        return leaf;
    }
    const List *arguments = castNode(OpExpr, expression)->args;
    Term *left = shared(scope, nth<Expr>(arguments, 0));
    Term *right = shared(scope, nth<Expr>(arguments, 1));
    Term *&operation = scope.terms[signature(function, left, right)];
    if (operation == nullptr)
        operation = make<Term>(scope, function, left, right);
    return operation;
}

const DecimalVector &Term::for_live_rows() {
    if (std::exchange(batch_number_, scope_.batch_number) == scope_.batch_number)
        return result_;
    return for_rows(scope_.batch.live);
}

const DecimalVector &Term::for_rows(const Rows &rows) {
    if (operand_ != nullptr) {
        input_ = &operand_->evaluate(rows);
        read(*input_, rows);
    } else if (constant_ != nullptr) {
        repeat_constant();
    } else if (function_ == F_NUMERIC_MUL) {
        combine<Multiply>(rows);
    } else if (function_ == F_NUMERIC_SUB) {
        combine<Add<true>>(rows);
    } else {
        combine<Add<false>>(rows);
    }
    scope_.batch.read_ahead.step();
    return result_;
}

void Term::read(const Vector &input, const Rows &rows) {
    if (is_numeric_)
        return read_numerics(scope_.batch, input, rows, result_);
    rows.each([&](int row) {
        result_.units[row] = static_cast<int64>(input.values[row]);
        result_.scales[row] = input.nulls[row] ? DecimalVector::null : 0;
    });
}

void Term::repeat_constant() {
    if (!constant_->refresh())
        return;
    const auto [datum, is_null] = constant_->value;
    FixedPoint value{0, DecimalVector::null};
    if (!is_null)
        value = is_numeric_ ? read_numeric(datum) : FixedPoint{static_cast<int64>(datum), 0};
    result_.units.fill(value.units);
    result_.scales.fill(value.scale);
}

template <typename Operation>
void Term::combine(const Rows &rows) {
    const DecimalVector &left = left_->for_live_rows();
    const DecimalVector &right = right_->for_live_rows();
    rows.each([&](int row) {
        const FixedPoint a{left.units[row], left.scales[row]};
        const FixedPoint b{right.units[row], right.scales[row]};
        const unsigned marks = (a.scale | b.scale) & (DecimalVector::wide | DecimalVector::null);
        FixedPoint value{};
        // The server reports an overflow in one operand even if the other is null.
        if (unlikely(marks != 0 || !Operation::apply(a, b, value)))
            value.scale = marks == DecimalVector::null ? DecimalVector::null : DecimalVector::wide;
        result_.units[row] = value.units;
        result_.scales[row] = value.scale;
    });
}

Expr *without_widening(Expr *expression) {
    for (;;) {
        expression = without_relabels(expression);
        if (!IsA(expression, FuncExpr))
            return expression;
        switch (castNode(FuncExpr, expression)->funcid) {
        case F_INT4_INT2:
        case F_INT8_INT2:
        case F_INT8_INT4:
        case F_NUMERIC_INT2:
        case F_NUMERIC_INT4:
        case F_NUMERIC_INT8:
        case F_FLOAT8_FLOAT4:
            expression = nth<Expr>(castNode(FuncExpr, expression)->args, 0);
            break;
        default:
            return expression;
        }
    }
}

bool is_fixed_point(Expr *expression) {
    check_stack_depth();
    expression = without_widening(expression);
    if (arithmetic_function(expression) != InvalidOid) {
        const List *arguments = castNode(OpExpr, expression)->args;
        return is_fixed_point(nth<Expr>(arguments, 0)) && is_fixed_point(nth<Expr>(arguments, 1));
    }
    // Reading any other kind of parameter may run a subquery, which can fail.
    return IsA(expression, Var) || IsA(expression, Const) ||
           (IsA(expression, Param) && castNode(Param, expression)->paramkind == PARAM_EXTERN);
}

DecimalOperand::DecimalOperand(Scope &scope, Expr *expression) : scope_(scope) {
    if (is_fixed_point(expression)) {
        root_ = Term::shared(scope, expression);
        fallback_ = make<Evaluator>(scope, expression);
    } else {
        root_ = make<Term>(scope, expression);
    }
}

const DecimalVector &DecimalOperand::evaluate(const Rows &rows) {
    return fallback_ != nullptr ? root_->for_live_rows() : root_->for_rows(rows);
}

NullableDatum DecimalOperand::wide_value(int row) const {
    NullableDatum result =
        fallback_ != nullptr ? fallback_->evaluate(row) : NullableDatum{root_->input(row), false};
    if (!result.isnull) {
        ExprContext *context = scope_.evaluator;
        if (fallback_ == nullptr)
            ResetExprContext(context);
        MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
        result.value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(result.value));
        MemoryContextSwitchTo(caller);
    }
    return result;
}

} // namespace partials::fused
