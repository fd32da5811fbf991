// What picks one of its operands: CASE, COALESCE, LEAST and GREATEST. An arm is evaluated only for
// the rows that reach it.
#include "core/numbers/numeric_view.hpp"
#include "exec/fused/expressions/kernels/mapping.hpp"

#include "exec/fused/expressions/kernels/range.hpp"

extern "C" {
#include "catalog/pg_type.h"
}

namespace partials::fused {

namespace {

// A choice is made among datums, or among numerics in fixed point.
struct Datums {
    static const Vector &of(Operation &operand, const Rows &rows) { return operand.values(rows); }
    static bool is_null(const Vector &vector, int row) { return vector.nulls[row]; }
    void clear() const { result.nulls.fill(true); }

    void take(const Vector &from, int row) const {
        result.set(row, {from.values[row], from.nulls[row]});
    }

    Vector &result;
};

struct Decimals {
    static const DecimalVector &of(Operation &operand, const Rows &rows) {
        return operand.decimals(rows);
    }

    static bool is_null(const DecimalVector &vector, int row) {
        return vector.scales[row] == DecimalVector::null;
    }

    void clear() const { result.scales.fill(DecimalVector::null); }

    void take(const DecimalVector &from, int row) const {
        result.units[row] = from.units[row];
        result.scales[row] = from.scales[row];
    }

    DecimalVector &result;
};

template <typename Derived>
class Choice : public Operation {
public:
    Choice(Scope &scope, Formula &formula) : Operation(scope, formula) {}

    const Vector &values(const Rows &rows) final { return run(rows, Datums{result_}); }

protected:
    ~Choice() = default;

    Rows open_;

private:
    const DecimalVector &compute_decimals(const Rows &rows) final {
        return formula_.is_decimal ? run(rows, Decimals{own_decimals()})
                                   : Operation::compute_decimals(rows);
    }

    // A deferred row may reach no arm, and must then be null.
    template <typename Form>
    const auto &run(const Rows &rows, Form form) {
        form.clear();
        open_ = rows;
        static_cast<Derived *>(this)->choose(form);
        return form.result;
    }

    Vector result_;
};

class Subject final : public Operation {
public:
    Subject(Scope &scope, Formula &formula) : Operation(scope, formula) {}

    void bind(const Vector &values) { values_ = &values; }
    const Vector &values(const Rows & /*rows*/) override { return *values_; }

private:
    const Vector *values_ = nullptr;
};

template <bool IsSimple>
class Case final : public Choice<Case<IsSimple>> {
public:
    using Choice<Case>::Choice;

    template <typename Form>
    void choose(Form form) {
        Rows &open = this->open_;
        const Deferrals &deferred = this->scope_.deferred;
        const auto take = [&](int index, const Rows &rows) {
            if (rows.empty())
                return;
            const auto &arm = Form::of(this->operand(index), rows);
            rows.each([&](int row) { form.take(arm, row); });
        };
        if (IsSimple)
            static_cast<Subject &>(this->operand(1)).bind(this->operand(0).values(open));
        taken_.fill(false);
        const int last = this->operand_count() - 1;
        deferred.remove_from(open);
        for (int index = IsSimple ? 2 : 0; index < last && !open.empty(); index += 2) {
            passing_ = open;
            this->operand(index).narrow(passing_);
            deferred.remove_from(passing_);
            take(index + 1, passing_);
            for (const int row : passing_)
                taken_[row] = true;
            open.keep_where(taken_, false);
            deferred.remove_from(open);
        }
        take(last, open);
    }

private:
    Rows passing_;
    PerRow<bool> taken_{};
};

// A wide row may be null for all we know, and stays wide.
class Coalesce final : public Choice<Coalesce> {
public:
    using Choice::Choice;

    // COALESCE(test, false) keeps the rows that its test does.
    void narrow(Rows &rows) override {
        const auto *last =
            reinterpret_cast<const Const *>(formula_.operand(operand_count() - 1).expression);
        if (operand_count() == 2 && IsA(last, Const) && !DatumGetBool(last->constvalue))
            operand(0).narrow(rows);
        else
            Operation::narrow(rows);
    }

    template <typename Form>
    void choose(Form form) {
        for (int index = 0; index < operand_count() && !open_.empty(); ++index) {
            const auto &input = Form::of(operand(index), open_);
            open_.select(open_, [&](int row) {
                form.take(input, row);
                return Form::is_null(input, row);
            });
            scope_.deferred.remove_from(open_);
        }
    }
};

// Nulls are ignored, and the first of equal values wins.
template <typename T>
class Extreme final : public Choice<Extreme<T>> {
public:
    Extreme(Scope &scope, Formula &formula)
        : Choice<Extreme>(scope, formula),
          is_least_(castNode(MinMaxExpr, formula.expression)->op == IS_LEAST) {}

    template <typename Form>
    void choose(Form form) {
        for (int index = 0; index < this->operand_count(); ++index) {
            const auto &input = Form::of(this->operand(index), this->open_);
            this->open_.each([&](int row) {
                if (!Form::is_null(input, row) &&
                    (Form::is_null(form.result, row) || beats(input, form.result, row)))
                    form.take(input, row);
            });
        }
    }

private:
    template <typename Rank>
    bool beats(Rank challenger, Rank holder) const {
        return is_least_ ? challenger < holder : challenger > holder;
    }

    bool beats(FixedPoint a, FixedPoint b, int row) {
        if (a.scale != DecimalVector::wide && b.scale != DecimalVector::wide)
            return beats(Int128{a.units} * powers_of_ten[b.scale],
                         Int128{b.units} * powers_of_ten[a.scale]);
        this->scope_.deferred.add(row);
        return false;
    }

    bool beats(const DecimalVector &a, const DecimalVector &b, int row) {
        return beats(FixedPoint{a.units[row], a.scales[row]},
                     FixedPoint{b.units[row], b.scales[row]}, row);
    }

    bool beats(const Vector &a, const Vector &b, int row) {
        if constexpr (std::is_same_v<T, FixedPoint>)
            return beats(read_numeric(a.values[row]), read_numeric(b.values[row]), row);
        else
            return beats(rank_of(std::bit_cast<T>(a.values[row])),
                         rank_of(std::bit_cast<T>(b.values[row])));
    }

    bool is_least_;
};

Maker maker_of_extreme(Oid type) {
    if (type == NUMERICOID)
        return make_operation<Extreme<FixedPoint>>;
    if (type == FLOAT8OID)
        return make_operation<Extreme<double>>;
    return type != FLOAT4OID && compares_by_rank(type, type) ? make_operation<Extreme<int64>>
                                                             : nullptr;
}

} // namespace

Match match_choice(Expr *expression) {
    if (IsA(expression, CoalesceExpr))
        return {{make_operation<Coalesce>}, castNode(CoalesceExpr, expression)->args, true, true};
    const MinMaxExpr *extreme = castNode(MinMaxExpr, expression);
    const Maker maker = maker_of_extreme(extreme->minmaxtype);
    return {{maker}, maker != nullptr ? extreme->args : NIL, true, true};
}

Operation *make_case(Scope &scope, Formula &formula) {
    return make<Case<false>>(scope, formula);
}

Operation *make_simple_case(Scope &scope, Formula &formula) {
    return make<Case<true>>(scope, formula);
}

Operation *make_subject(Scope &scope, Formula &formula) {
    return make<Subject>(scope, formula);
}

} // namespace partials::fused
