#include "states/weighted/sorted_values.hpp"

#include "pg/executor/sorting.hpp"
#include "pg/list.hpp"

extern "C" {
#include "common/int.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
}

namespace partials {

// What all the groups of one aggregate have in common.
struct SortedValues::Shape {
    TupleTableSlot *slot; // a value and its weight
    Oid sort_operator;
    Oid collation;
    bool read_again; // several aggregates share the state
    FmgrInfo equality;

    static Shape *of(FunctionCallInfo fcinfo) {
        FmgrInfo *function = fcinfo->flinfo;
        if (function->fn_extra != nullptr)
            return static_cast<Shape *>(function->fn_extra);
        const Aggref *call = AggGetAggref(fcinfo);
        if (call == nullptr || call->aggorder == NIL)
            elog(ERROR, "a weighted aggregate's function was called outside an aggregate");
        const auto *order = nth<SortGroupClause>(call->aggorder, 0);
        MemoryContext caller = MemoryContextSwitchTo(function->fn_mcxt);
        Shape *shape = palloc_copy(
            Shape{MakeSingleTupleTableSlot(ExecTypeFromTL(call->args), &TTSOpsMinimalTuple),
                  order->sortop, exprCollation(as_node(nth<TargetEntry>(call->args, 0)->expr)),
                  AggStateIsShared(fcinfo), FmgrInfo{}});
        fmgr_info(get_opcode(order->eqop), &shape->equality);
        MemoryContextSwitchTo(caller);
        function->fn_extra = shape;
        return shape;
    }
};

SortedValues *SortedValues::create(FunctionCallInfo fcinfo) {
    Shape *shape = Shape::of(fcinfo);
    MemoryContext group = nullptr;
    AggCheckCallContext(fcinfo, &group);
    MemoryContext caller = MemoryContextSwitchTo(group);
    auto *state = static_cast<SortedValues *>(palloc0(sizeof(SortedValues)));
    state->shape_ = shape;
    state->sorter_ =
        begin_sort_by_first_column(shape->slot->tts_tupleDescriptor, shape->sort_operator,
                                   shape->collation, shape->read_again);
    MemoryContextSwitchTo(caller);
    AggRegisterCallback(fcinfo, close, PointerGetDatum(state));
    return state;
}

void SortedValues::close(Datum state) {
    auto *values = reinterpret_cast<SortedValues *>(DatumGetPointer(state));
    ExecClearTuple(values->shape_->slot);
    tuplesort_end(values->sorter_);
}

Datum SortedValues::add(FunctionCallInfo fcinfo) {
    auto *state =
        PG_ARGISNULL(0) ? create(fcinfo) : reinterpret_cast<SortedValues *>(PG_GETARG_POINTER(0));
    const int64 weight = PG_ARGISNULL(1) || PG_ARGISNULL(2) ? 0 : PG_GETARG_INT64(2);
    if (weight < 0 || pg_add_s64_overflow(state->total_weight_, weight, &state->total_weight_))
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                errmsg("weight %lld is out of range", static_cast<long long>(weight)),
                errdetail("Weights count rows: none is negative, and their sum is a bigint."));
    if (weight > 0) {
        TupleTableSlot *slot = ExecClearTuple(state->shape_->slot);
        slot->tts_values[0] = PG_GETARG_DATUM(1);
        slot->tts_values[1] = PG_GETARG_DATUM(2);
        slot->tts_isnull[0] = slot->tts_isnull[1] = false;
        tuplesort_puttupleslot(state->sorter_, ExecStoreVirtualTuple(slot));
    }
    PG_RETURN_POINTER(state);
}

SortedValues *SortedValues::finished(FunctionCallInfo fcinfo) {
    auto *state =
        PG_ARGISNULL(0) ? nullptr : reinterpret_cast<SortedValues *>(PG_GETARG_POINTER(0));
    if (state == nullptr || state->total_weight_ == 0)
        return nullptr;
    if (state->sorted_)
        tuplesort_rescan(state->sorter_);
    else
        tuplesort_performsort(state->sorter_);
    state->sorted_ = true;
    state->weight_read_ = 0;
    return state;
}

bool SortedValues::next() {
    CHECK_FOR_INTERRUPTS();
    if (!tuplesort_gettupleslot(sorter_, true, false, shape_->slot, nullptr))
        return false;
    slot_getallattrs(shape_->slot);
    weight_read_ += weight();
    return true;
}

int64 SortedValues::weight() const {
    return DatumGetInt64(shape_->slot->tts_values[1]);
}

Datum SortedValues::value() const {
    return shape_->slot->tts_values[0];
}

Datum SortedValues::at(int64 rank) {
    while (weight_read_ <= rank)
        next();
    return copy(value());
}

Datum SortedValues::copy(Datum value) const {
    return datumCopy(value, type().attbyval, type().attlen);
}

void SortedValues::release(Datum copy) const {
    if (!type().attbyval)
        pfree(DatumGetPointer(copy));
}

bool SortedValues::equal(Datum left, Datum right) const {
    return DatumGetBool(FunctionCall2Coll(&shape_->equality, shape_->collation, left, right));
}

const FormData_pg_attribute &SortedValues::type() const {
    return *TupleDescAttr(shape_->slot->tts_tupleDescriptor, 0);
}

} // namespace partials
