// Reads a constant array: by a subscript, or by width_bucket(). These are also how a mirror's
// labels reach a shard.
#include <span>

#include "exec/fused/expressions/kernels/mapping.hpp"

#include "exec/fused/expressions/dense_set.hpp"
#include "exec/fused/expressions/kernels/arrays.hpp"
#include "exec/fused/expressions/kernels/range.hpp"
#include "pg/trees/expressions.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials::fused {

std::span<const Datum> elements_of(ArrayType *array) {
    int16 length = 0;
    bool by_value = false;
    char alignment = 0;
    get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
    Datum *elements = nullptr;
    int count = 0;
    deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, &elements, nullptr,
                      &count);
    return {elements, static_cast<size_t>(count)};
}

namespace {

// Nothing unless the array has one dimension and no null.
std::optional<std::span<const Datum>> as_row(ArrayType *array) {
    if (ARR_NDIM(array) != 1 || array_contains_nulls(array))
        return std::nullopt;
    return elements_of(array);
}

class Element {
public:
    bool prepare(const Constants &constants) {
        ArrayType *array = DatumGetArrayTypeP(constants[0]);
        const auto elements = as_row(array);
        if (elements) {
            elements_ = *elements;
            first_ = ARR_LBOUND(array)[0];
        }
        return elements.has_value();
    }

    [[gnu::always_inline]] bool operator()(NullableDatum &result, int64 subscript) const {
        const uint64 index = static_cast<uint64>(subscript) - first_;
        result.isnull = index >= elements_.size();
        result.value = elements_[result.isnull ? 0 : index];
        return true;
    }

private:
    std::span<const Datum> elements_;
    int64 first_;
};

class Bucket {
public:
    // Where the bounds are not in order, the answer depends on the server's way of searching.
    bool prepare(const Constants &constants) {
        const auto bounds = as_row(DatumGetArrayTypeP(constants[1]));
        if (!bounds)
            return false;
        bounds_ = {reinterpret_cast<const int64 *>(bounds->data()), bounds->size()};
        const bool rises =
            std::ranges::adjacent_find(bounds_, std::greater_equal()) == bounds_.end();
        dense_ = rises ? DenseSet::of(bounds_.size(), [&](size_t index) { return bounds_[index]; })
                       : std::nullopt;
        return std::ranges::is_sorted(bounds_);
    }

    [[gnu::always_inline]] bool operator()(int64 &result, int64 value) const {
        if (dense_) {
            result = dense_->rank(value);
            return true;
        }
        const int64 *last = bounds_.data(); // that is no greater, unless none is
        for (size_t count = bounds_.size(); count > 1; count -= count / 2)
            last += last[count / 2] <= value ? count / 2 : 0;
        result = last - bounds_.data() + (*last <= value ? 1 : 0);
        return true;
    }

private:
    std::span<const int64> bounds_;
    std::optional<DenseSet> dense_;
};

const List *with_ranked_bounds(Expr *call) {
    const List *operands = constant_except(call, 0);
    const Oid type = operands != NIL ? base_type_of(nth<Expr>(operands, 0)) : InvalidOid;
    return type != FLOAT4OID && type != FLOAT8OID && compares_by_rank(type, type) ? operands : NIL;
}

} // namespace

const Kernels array_kernels{
    {by_rule<Bucket>, {F_WIDTH_BUCKET_ANYCOMPATIBLE_ANYCOMPATIBLEARRAY}, with_ranked_bounds},
};

// The server evaluates no subscript of a null array, so only a plain constant will do.
Match match_subscript(const SubscriptingRef *reference) {
    Expr *array = reference->refexpr;
    const bool reads_one_element =
        reference->refassgnexpr == nullptr && reference->reflowerindexpr == NIL &&
        list_length(reference->refupperindexpr) == 1 && type_is_array(reference->refcontainertype);
    if (!reads_one_element || !IsA(array, Const) || castNode(Const, array)->constisnull ||
        !compares_by_rank(reference->refelemtype, reference->refelemtype))
        return {};
    return {by_rule<Element>, list_make2(array, linitial(reference->refupperindexpr)), true};
}

} // namespace partials::fused
