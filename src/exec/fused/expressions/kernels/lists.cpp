// IN and NOT IN over a constant list, which the server writes as = ANY and <> ALL.
#include <optional>
#include <span>

#include "exec/fused/expressions/kernels/mapping.hpp"

#include "exec/fused/expressions/dense_set.hpp"
#include "exec/fused/expressions/kernels/arrays.hpp"
#include "exec/fused/expressions/kernels/range.hpp"
#include "exec/fused/expressions/kernels/texts.hpp"
#include "exec/fused/expressions/value_table.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"
}

namespace partials::fused {

namespace {

// Up to so many members, comparing with all of them beats a hash table's mispredicted branches.
constexpr size_t few_members = 6;

template <typename T>
struct Number {
    using Argument = T;

    static ValueKey key(T value, Margin /*margin*/) { return ValueKey::of_word(rank_of(value)); }
    static ValueKey member(Datum value, Oid type) {
        return ValueKey::of_word(rank_of(type, value));
    }
};

template <bool IsPadded>
struct Text {
    using Argument = std::string_view;

    [[gnu::always_inline]] static ValueKey key(std::string_view text, Margin margin) {
        return ValueKey::of_bytes(significant<IsPadded>(text), margin);
    }

    static ValueKey member(Datum value, Oid /*type*/) {
        const std::string_view text = contents_of(DatumGetPointer(value), -1);
        return key(text, Margin{text.data()});
    }
};

struct Uuid {
    using Argument = const pg_uuid_t *;

    static ValueKey key(Argument value, Margin /*margin*/) { return {load<WordPair>(value)}; }
    static ValueKey member(Datum value, Oid /*type*/) { return key(DatumGetUUIDP(value), {}); }
};

// Equal numerics are alike once they have no trailing zeros.
struct ExactNumber {
    using Argument = FixedPoint;

    static ValueKey key(FixedPoint value, Margin /*margin*/) {
        for (; value.scale > 0 && value.units % 10 == 0; --value.scale)
            value.units /= 10;
        return {{static_cast<uint64>(value.units), static_cast<uint64>(value.scale)}};
    }

    static std::optional<ValueKey> member(Datum value, Oid /*type*/) {
        const FixedPoint trimmed = read_numeric(DirectFunctionCall1(numeric_trim_scale, value));
        if (trimmed.scale == DecimalVector::wide)
            return std::nullopt;
        return key(trimmed, {});
    }
};

template <typename Kind>
class Membership {
public:
    // An empty list decides even for a null, and a null in it can make the answer unknown.
    bool prepare(const Constants &constants) {
        ArrayType *array = DatumGetArrayTypeP(constants[1]);
        if (ARR_NDIM(array) == 0 || array_contains_nulls(array))
            return false;
        const std::span<const Datum> members = elements_of(array);

        const auto *test = castNode(ScalarArrayOpExpr, constants.formula.expression);
        Oid left_type = InvalidOid;
        Oid right_type = InvalidOid;
        op_input_types(test->opno, &left_type, &right_type);
        negated_ = !test->useOr;
        batch_ = &constants.scope.batch;
        if constexpr (is_integer) {
            dense_ = DenseSet::of(members.size(), [&](size_t index) { return members[index]; });
            if (dense_)
                return true;
        }
        table_ = make<ValueTable>(CurrentMemoryContext);
        few_ = make<std::array<ValueKey, few_members>>();
        size_t distinct = 0;
        bool has_long = false;
        for (const Datum member : members) {
            CHECK_FOR_INTERRUPTS();
            const std::optional<ValueKey> key = Kind::member(member, right_type);
            if (!key)
                return false;
            if (table_->find(*key) != nullptr)
                continue;
            table_->add(*key, {});
            (*few_)[distinct++ % few_members] = *key;
            has_long |= key->long_bytes != nullptr;
        }
        few_count_ = distinct <= few_members && !has_long ? distinct : 0;
        return true;
    }

    [[gnu::always_inline]] bool operator()(bool &result, typename Kind::Argument value) const {
        if constexpr (is_integer) {
            if (dense_) {
                result = dense_->contains(value) != negated_;
                return true;
            }
        }
        const ValueKey key = Kind::key(value, batch_->margin);
        bool is_member = few_count_ == 0 && table_->find(key) != nullptr;
        for (size_t index = 0; index < few_count_; ++index)
            is_member |= (*few_)[index].has_words_of(key);
        result = is_member != negated_;
        return true;
    }

private:
    static constexpr bool is_integer = std::is_same_v<typename Kind::Argument, int64>;

    std::optional<DenseSet> dense_; // if set, there is no table
    const Batch *batch_;
    ValueTable *table_;
    std::array<ValueKey, few_members> *few_;
    size_t few_count_; // 0 if the table is to be used
    bool negated_;
};

Code code_for(Oid left, Oid right, Oid collation) {
    if (left == FLOAT4OID && compares_by_rank(left, right))
        return by_rule<Membership<Number<float>>>;
    if (left == FLOAT8OID && compares_by_rank(left, right))
        return by_rule<Membership<Number<double>>>;
    if (compares_by_rank(left, right))
        return by_rule<Membership<Number<int64>>>;
    if (left == UUIDOID && right == left)
        return by_rule<Membership<Uuid>>;
    if (left == NUMERICOID && right == left)
        return by_rule<Membership<ExactNumber>>;
    if (left != right || (left != TEXTOID && left != BPCHAROID) || !is_deterministic(collation))
        return {};
    return left == TEXTOID ? by_rule<Membership<Text<false>>> : by_rule<Membership<Text<true>>>;
}

} // namespace

Match match_list(const ScalarArrayOpExpr *test) {
    Oid left = InvalidOid;
    Oid right = InvalidOid;
    op_input_types(test->opno, &left, &right);
    const Comparison comparison = comparison_of(test->opno, left);
    if (comparison.strategy != BTEqualStrategyNumber || comparison.negated == test->useOr ||
        !is_constant(nth<Expr>(test->args, 1)))
        return {};
    const Code code = code_for(left, right, test->inputcollid);
    return {code, code.make != nullptr ? test->args : NIL, true};
}

} // namespace partials::fused
