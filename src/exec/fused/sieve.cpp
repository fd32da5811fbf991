#include "exec/fused/sieve.hpp"

extern "C" {
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
}

namespace partials::fused {

List *Criteria::expressions() const {
    List *all = list_concat_copy(having, sort_keys);
    return limit != nullptr ? lappend(all, limit) : all;
}

Sieve::Sieve(PlanState *node, const Criteria &criteria)
    : having_(ExecInitQual(criteria.having, node)), limit_(ExecInitExpr(criteria.limit, node)),
      key_count_(list_length(criteria.sort_keys)),
      keys_(static_cast<SortKey *>(palloc0(key_count_ * sizeof(SortKey)))),
      candidate_(static_cast<NullableDatum *>(palloc(key_count_ * sizeof(NullableDatum)))),
      budget_(static_cast<size_t>(work_mem) * 1024 / 2),
      memory_(AllocSetContextCreate(CurrentMemoryContext, "best groups", ALLOCSET_SMALL_SIZES)) {
    for (int index = 0; index < key_count_; ++index) {
        Expr *expression = nth<Expr>(criteria.sort_keys, index);
        const SortGroupClause *clause = nth<SortGroupClause>(criteria.order, index);
        SortKey &key = keys_[index];
        key.expression = ExecInitExpr(expression, node);
        get_typlenbyval(exprType(as_node(expression)), &key.length, &key.by_value);
        key.order.ssup_cxt = CurrentMemoryContext;
        key.order.ssup_collation = exprCollation(as_node(expression));
        key.order.ssup_nulls_first = clause->nulls_first;
        PrepareSortSupportFromOrderingOp(clause->sortop, &key.order);
    }
}

bool Sieve::passes(ExprContext *context) {
    if (!ExecQual(having_, context))
        return false;
    MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
    if (!started_)
        start(context);
    const bool passes = best_ == nullptr || is_among_best(context);
    MemoryContextSwitchTo(caller);
    return passes;
}

void Sieve::start(ExprContext *context) {
    started_ = true;
    bool is_null = true;
    const int64 wanted =
        limit_ != nullptr ? DatumGetInt64(ExecEvalExpr(limit_, context, &is_null)) : 0;
    const size_t entry_size = sizeof(Datum) + key_count_ * sizeof(NullableDatum);
    if (is_null || wanted <= 0 ||
        static_cast<size_t>(wanted) > Min(budget_, MaxAllocSize) / entry_size)
        return;
    MemoryContext caller = MemoryContextSwitchTo(memory_);
    best_ = binaryheap_allocate(static_cast<int>(wanted), compare_entries, this);
    MemoryContextSwitchTo(caller);
}

int Sieve::compare(int key, NullableDatum left, NullableDatum right) const {
    return ApplySortComparator(left.value, left.isnull, right.value, right.isnull,
                               &keys_[key].order);
}

int Sieve::compare_entries(Datum left, Datum right, void *sieve) {
    const auto *self = static_cast<const Sieve *>(sieve);
    int order = 0;
    for (int key = 0; order == 0 && key < self->key_count_; ++key)
        order = self->compare(key, reinterpret_cast<NullableDatum *>(DatumGetPointer(left))[key],
                              reinterpret_cast<NullableDatum *>(DatumGetPointer(right))[key]);
    return order;
}

bool Sieve::is_among_best(ExprContext *context) {
    const bool is_full = best_->bh_size == best_->bh_space;
    int order = is_full ? 0 : -1;
    for (int key = 0; order <= 0 && key < key_count_; ++key) {
        NullableDatum &own = candidate_[key];
        own.value = ExecEvalExpr(keys_[key].expression, context, &own.isnull);
        if (order == 0)
            order = compare(
                key, own,
                reinterpret_cast<NullableDatum *>(DatumGetPointer(binaryheap_first(best_)))[key]);
    }
    if (order < 0)
        remember();
    return order <= 0;
}

void Sieve::remember() {
    auto *entry = static_cast<NullableDatum *>(
        best_->bh_size == best_->bh_space
            ? static_cast<void *>(DatumGetPointer(binaryheap_remove_first(best_)))
            : MemoryContextAllocZero(memory_, key_count_ * sizeof(NullableDatum)));
    MemoryContext caller = MemoryContextSwitchTo(memory_);
    for (int index = 0; index < key_count_; ++index) {
        const SortKey &key = keys_[index];
        const NullableDatum own = candidate_[index];
        if (!key.by_value && entry[index].value != 0)
            pfree(DatumGetPointer(entry[index].value));
        entry[index] = {own.isnull ? 0 : datumCopy(own.value, key.by_value, key.length),
                        own.isnull};
    }
    MemoryContextSwitchTo(caller);
    binaryheap_add(best_, PointerGetDatum(entry));
    if (memory_->mem_allocated > budget_) {
        MemoryContextReset(memory_);
        best_ = nullptr;
    }
}

void Sieve::forget() {
    MemoryContextReset(memory_);
    best_ = nullptr;
    started_ = false;
}

} // namespace partials::fused
