// AND, OR, NOT and the IS tests. Like the server, AND and OR stop at the first operand that decides
// a row, and go on after a null.
#include "exec/fused/expressions/kernels/mapping.hpp"

namespace partials::fused {

namespace {

// `Decisive` is the value that ends the evaluation: false for AND, true for OR.
template <bool Decisive>
class Junction : public Operation {
public:
    Junction(Scope &scope, Formula &formula) : Operation(scope, formula) {}

    const Vector &values(const Rows &rows) final {
        rows.each([&](int row) { result_.set(row, {BoolGetDatum(!Decisive), false}); });
        open_ = rows;
        for (int index = 0; index < operand_count() && !open_.empty(); ++index) {
            const Vector &input = operand(index).values(open_);
            open_.select(open_, [&](int row) {
                const bool is_known = !input.nulls[row];
                const bool decides = is_known & (DatumGetBool(input.values[row]) == Decisive);
                result_.values[row] = BoolGetDatum(decides == Decisive);
                result_.nulls[row] = !decides && (result_.nulls[row] || !is_known);
                return !decides;
            });
            scope_.deferred.remove_from(open_);
        }
        return result_;
    }

protected:
    ~Junction() = default;

    Rows open_;

private:
    Vector result_;
};

class Conjunction final : public Junction<false> {
public:
    Conjunction(Scope &scope, Formula &formula) : Junction(scope, formula) {
        for (int index = 1; index < operand_count(); ++index)
            may_stop_at_null_ &= formula.operand(index).never_fails;
    }

    void narrow(Rows &rows) override {
        if (!may_stop_at_null_)
            return Operation::narrow(rows);
        for (int index = 0; index < operand_count() && !rows.empty(); ++index)
            operand(index).narrow(rows);
    }

private:
    bool may_stop_at_null_ = true;
};

class Disjunction final : public Junction<true> {
public:
    using Junction::Junction;

    void narrow(Rows &rows) override {
        holds_.fill(false);
        open_ = rows;
        for (int index = 0; !open_.empty(); ++index) {
            passing_ = open_;
            operand(index).narrow(passing_);
            for (const int row : passing_)
                holds_[row] = true;
            if (index == operand_count() - 1)
                break;
            open_.keep_where(holds_, false);
            scope_.deferred.remove_from(open_);
        }
        rows.keep_where(holds_, true);
    }

private:
    Rows passing_;
    PerRow<bool> holds_{};
};

bool opposite(bool &result, int64 value) {
    result = value == 0;
    return true;
}

// A test that is never null, by its answers for a null, a false and any other value.
template <bool IfNull, bool IfFalse, bool Otherwise>
class Is final : public Operation {
public:
    Is(Scope &scope, Formula &formula) : Operation(scope, formula) {}

    const Vector &values(const Rows &rows) override {
        const Vector &input = operand(0).values(rows);
        rows.each([&](int row) { result_.values[row] = BoolGetDatum(holds(input, row)); });
        return result_;
    }

    void narrow(Rows &rows) override {
        const Vector &input = operand(0).values(rows);
        rows.select(rows, [&](int row) { return holds(input, row); });
    }

private:
    static bool holds(const Vector &input, int row) {
        const bool is_false = input.values[row] == 0;
        return input.nulls[row] ? IfNull : (IfFalse && is_false) || (Otherwise && !is_false);
    }

    Vector result_;
};

Maker maker_for(BoolTestType test) {
    switch (test) {
    case IS_TRUE:
        return make_operation<Is<false, false, true>>;
    case IS_NOT_TRUE:
        return make_operation<Is<true, true, false>>;
    case IS_FALSE:
        return make_operation<Is<false, true, false>>;
    case IS_NOT_FALSE:
        return make_operation<Is<true, false, true>>;
    case IS_UNKNOWN:
        return make_operation<Is<true, false, false>>;
    default:
        return make_operation<Is<false, true, true>>;
    }
}

} // namespace

Match match_logic(Expr *expression) {
    if (IsA(expression, BoolExpr)) {
        const BoolExpr *logic = castNode(BoolExpr, expression);
        if (logic->boolop == NOT_EXPR)
            return {by_function<opposite>, logic->args, true};
        const bool is_and = logic->boolop == AND_EXPR;
        return {{is_and ? make_operation<Conjunction> : make_operation<Disjunction>},
                logic->args,
                true};
    }
    if (IsA(expression, BooleanTest)) {
        const BooleanTest *test = castNode(BooleanTest, expression);
        return {{maker_for(test->booltesttype)}, list_make1(test->arg), true};
    }
    if (IsA(expression, NullTest) && !castNode(NullTest, expression)->argisrow) {
        const NullTest *test = castNode(NullTest, expression);
        return {{maker_for(test->nulltesttype == IS_NULL ? IS_UNKNOWN : IS_NOT_UNKNOWN)},
                list_make1(test->arg),
                true};
    }
    return {};
}

} // namespace partials::fused
