#include "states/twins.hpp"

#include "states/support.hpp"

extern "C" {
#include "utils/expandeddatum.h"
#include "utils/memutils.h"
}

namespace partials {
namespace {

struct ExpandedState {
    ExpandedObjectHeader header;
    Datum state; // in the aggregate's memory, as is this
    PGFunction write;
    varlena *flat; // kept from when its size is asked until it is copied
    MemoryContextCallback on_end;
};

const varlena *flat_form(ExpandedState &object) {
    if (object.flat == nullptr) {
        const Pointer written = DatumGetPointer(DirectFunctionCall1(object.write, object.state));
        void *kept = MemoryContextAlloc(GetMemoryChunkContext(&object), VARSIZE(written));
        object.flat = static_cast<varlena *>(memcpy(kept, written, VARSIZE(written)));
    }
    return object.flat;
}

void forget_flat_form(ExpandedState &object) {
    if (object.flat != nullptr)
        pfree(std::exchange(object.flat, nullptr));
}

Size flat_size(ExpandedObjectHeader *header) {
    return VARSIZE(flat_form(*reinterpret_cast<ExpandedState *>(header)));
}

void flatten_into(ExpandedObjectHeader *header, void *target, Size size) {
    auto &object = *reinterpret_cast<ExpandedState *>(header);
    memcpy(target, flat_form(object), size);
    forget_flat_form(object);
}

constexpr ExpandedObjectMethods methods{flat_size, flatten_into};

// An aggregate adopts a new value without flattening it only if it is read-write and has a child
// context. But a hashed one adds up all such children for each new group, which would take
// quadratic time. So only the newest object has one, which is empty. It hands that on to the next,
// and its pointer turns read-only where it lies, so that nobody tries to move or delete it.
ExpandedState *newest = nullptr;

void forget_newest(void *object) {
    if (object == nullptr || object == newest)
        newest = nullptr;
}

MemoryContext child_for_newest(MemoryContext parent) {
    if (newest == nullptr) {
        MemoryContext child = AllocSetContextCreate(parent, "partials twin", ALLOCSET_SMALL_SIZES);
        auto *on_end = static_cast<MemoryContextCallback *>(
            MemoryContextAllocZero(child, sizeof(MemoryContextCallback)));
        on_end->func = forget_newest;
        MemoryContextRegisterResetCallback(child, on_end);
        return child;
    }
    SET_VARTAG_EXTERNAL(newest->header.eoh_rw_ptr, VARTAG_EXPANDED_RO);
    MemoryContext child = std::exchange(newest->header.eoh_context, GetMemoryChunkContext(newest));
    MemoryContextSetParent(child, parent);
    return child;
}

ExpandedState *expand(FunctionCallInfo fcinfo, Datum state, PGFunction write) {
    MemoryContext home = guarded([&] { return aggregate_context(fcinfo); });
    auto *object = static_cast<ExpandedState *>(MemoryContextAlloc(home, sizeof(ExpandedState)));
    *object = {{}, state, write, nullptr, {forget_newest, object, nullptr}};
    EOH_init_header(&object->header, &methods, child_for_newest(home));
    MemoryContextRegisterResetCallback(home, &object->on_end);
    newest = object;
    return object;
}

// The object, if this is the very pointer that its aggregate was given.
ExpandedState *if_writable(NullableDatum value) {
    if (value.isnull || !VARATT_IS_EXTERNAL_EXPANDED(DatumGetPointer(value.value)))
        return nullptr;
    ExpandedObjectHeader *header = DatumGetEOHP(value.value);
    return value.value == EOHPGetRWDatum(header) ? reinterpret_cast<ExpandedState *>(header)
                                                 : nullptr;
}

// Calls a transition function with other values for its first two arguments.
NullableDatum advance(FunctionCallInfo fcinfo, PGFunction transition, NullableDatum state,
                      NullableDatum input) {
    std::swap(fcinfo->args[0], state);
    std::swap(fcinfo->args[1], input);
    const Datum next = transition(fcinfo);
    fcinfo->args[0] = state;
    fcinfo->args[1] = input;
    return {next, std::exchange(fcinfo->isnull, false)};
}

} // namespace

Datum twin_transition(FunctionCallInfo fcinfo, const InternalForm &form) {
    if (ExpandedState *object = if_writable(fcinfo->args[0])) [[likely]] {
        forget_flat_form(*object);
        advance(fcinfo, form.add, {object->state, false}, fcinfo->args[1]);
        return PG_GETARG_DATUM(0);
    }
    // An aggregate of a user's own may start from a stored state.
    NullableDatum state = advance(fcinfo, form.add_stored, {0, true}, fcinfo->args[0]);
    state = advance(fcinfo, form.add, state, fcinfo->args[1]);
    if (state.isnull)
        PG_RETURN_NULL();
    return EOHPGetRWDatum(&expand(fcinfo, state.value, form.write)->header);
}

} // namespace partials
