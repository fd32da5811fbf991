// Comparisons go by what their operator means in the default ordering of its type.
#include "core/numbers/numeric_view.hpp"
#include "exec/fused/expressions/kernels/mapping.hpp"

#include "exec/fused/expressions/kernels/range.hpp"
#include "exec/fused/expressions/kernels/texts.hpp"

extern "C" {
#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"
}

namespace partials::fused {

namespace {

using std::string_view;

// An operator's call, with a constant operand on the right.
struct Sides {
    explicit Sides(const OpExpr *call) : operands(call->args) {
        op_input_types(call->opno, &left_type, &right_type);
        comparison = comparison_of(call->opno, left_type);
        if (comparison.strategy != InvalidStrategy && is_constant(nth<Expr>(operands, 0))) {
            operands = list_make2(lsecond(operands), linitial(operands));
            std::swap(left_type, right_type);
            comparison.strategy = BTCommuteStrategyNumber(comparison.strategy);
        }
    }

    explicit Sides(const Formula &formula) : Sides(castNode(OpExpr, formula.expression)) {}

    const List *operands;
    Oid left_type = InvalidOid;
    Oid right_type = InvalidOid;
    Comparison comparison;
};

template <typename T>
struct InRange {
    void describe(const Formula &formula) { sides = make<Sides>(formula); }

    bool prepare(const Constants &constants) {
        range = range_of(sides->left_type, sides->comparison, sides->right_type, constants[1]);
        return true;
    }

    bool operator()(bool &result, T value) const {
        result = range.contains(rank_of(value));
        return true;
    }

    const Sides *sides;
    Range range;
};

// The answer for each order of two values.
struct Outcomes {
    void describe(const Formula &formula) {
        const Comparison comparison = Sides(formula).comparison;
        bits = int{comparison.holds(-1)} | int{comparison.holds(0)} << 1 |
               int{comparison.holds(1)} << 2;
    }

    template <typename T>
    bool holds(T a, T b) const {
        return (bits >> (int{a > b} + int{a >= b}) & 1) != 0;
    }

    int bits;
};

template <typename A, typename B>
struct ByRank : Outcomes {
    bool operator()(bool &result, A a, B b) const {
        result = holds(rank_of(a), rank_of(b));
        return true;
    }
};

struct ByValue : Outcomes {
    bool operator()(bool &result, FixedPoint a, FixedPoint b) const {
        result = holds(Int128{a.units} * powers_of_ten[b.scale],
                       Int128{b.units} * powers_of_ten[a.scale]);
        return true;
    }
};

struct Equality {
    void describe(const Formula &formula) { negated = Sides(formula).comparison.negated; }

    bool negated;
};

template <bool IsPadded>
struct SameText : Equality {
    bool operator()(bool &result, string_view a, string_view b) const {
        result = (significant<IsPadded>(a) == significant<IsPadded>(b)) != negated;
        return true;
    }
};

template <bool IsPadded>
struct IsText : Equality {
    bool prepare(const Constants &constants) {
        wanted = significant<IsPadded>(constants.text(1));
        return true;
    }

    bool operator()(bool &result, string_view text) const {
        result = (significant<IsPadded>(text) == wanted) != negated;
        return true;
    }

    string_view wanted;
};

struct SameUuid : Equality {
    bool operator()(bool &result, const pg_uuid_t *a, const pg_uuid_t *b) const {
        result = (memcmp(a, b, UUID_LEN) == 0) != negated;
        return true;
    }
};

Code against_constant(Oid type) {
    if (type == FLOAT4OID)
        return by_rule<InRange<float>>;
    return type == FLOAT8OID ? by_rule<InRange<double>> : by_rule<InRange<int64>>;
}

Code by_rank(Oid left, Oid right) {
    if (left == FLOAT4OID)
        return right == left ? by_rule<ByRank<float, float>> : by_rule<ByRank<float, double>>;
    if (left == FLOAT8OID)
        return right == left ? by_rule<ByRank<double, double>> : by_rule<ByRank<double, float>>;
    return by_rule<ByRank<int64, int64>>;
}

Code code_for(const Sides &sides, Oid collation) {
    const Oid type = sides.left_type;
    const bool has_constant = is_constant(nth<Expr>(sides.operands, 1));
    if (has_constant && compares_as_range(type, sides.right_type))
        return against_constant(type);
    if (compares_by_rank(type, sides.right_type))
        return by_rank(type, sides.right_type);
    if (type != sides.right_type)
        return {};
    if (type == NUMERICOID)
        return by_rule<ByValue>;
    if (sides.comparison.strategy != BTEqualStrategyNumber)
        return {};
    if (type == TEXTOID && is_deterministic(collation))
        return has_constant ? by_rule<IsText<false>> : by_rule<SameText<false>>;
    if (type == BPCHAROID && is_deterministic(collation))
        return has_constant ? by_rule<IsText<true>> : by_rule<SameText<true>>;
    return type == UUIDOID ? by_rule<SameUuid> : Code{};
}

// A constant quotient ends in zeros that would make it too wide, and that no comparison sees.
Expr *trimmed(Expr *operand) {
    if (!IsA(operand, Const) || castNode(Const, operand)->constisnull)
        return operand;
    Const *copy = palloc_copy(*castNode(Const, operand));
    if (read_numeric(copy->constvalue).scale == DecimalVector::wide)
        copy->constvalue = DirectFunctionCall1(numeric_trim_scale, copy->constvalue);
    return as_expr(copy);
}

} // namespace

Match match_comparison(const OpExpr *comparison) {
    if (comparison->opresulttype != BOOLOID || list_length(comparison->args) != 2)
        return {};
    const Sides sides(comparison);
    if (sides.comparison.strategy == InvalidStrategy)
        return {};
    const Code code = code_for(sides, comparison->inputcollid);
    if (code.make != nullptr && sides.right_type == NUMERICOID)
        return {code, list_make2(linitial(sides.operands), trimmed(nth<Expr>(sides.operands, 1))),
                true};
    return {code, code.make != nullptr ? sides.operands : NIL, true};
}

} // namespace partials::fused
