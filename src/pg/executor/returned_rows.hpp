// The body of a set-returning function that makes all its rows at once.
#pragma once

#include "pg/list.hpp"

extern "C" {
#include "funcapi.h"
}

namespace partials {

// `make(shape)` is called once, and gives a list of HeapTuple.
template <typename Make>
Datum next_returned_row(FunctionCallInfo fcinfo, Make make) {
    if (SRF_IS_FIRSTCALL()) {
        FuncCallContext *first = SRF_FIRSTCALL_INIT();
        MemoryContext caller = MemoryContextSwitchTo(first->multi_call_memory_ctx);
        TupleDesc shape = nullptr;
        get_call_result_type(fcinfo, nullptr, &shape);
        first->user_fctx = make(BlessTupleDesc(shape));
        MemoryContextSwitchTo(caller);
    }
    FuncCallContext *calls = SRF_PERCALL_SETUP();
    const auto *rows = static_cast<const List *>(calls->user_fctx);
    const auto next = static_cast<int>(calls->call_cntr);
    if (next == list_length(rows))
        SRF_RETURN_DONE(calls);
    SRF_RETURN_NEXT(calls, HeapTupleGetDatum(nth<HeapTupleData>(rows, next)));
}

} // namespace partials
