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
    Datum state; // in the aggregate's memory, of which the object's own is a child
    PGFunction write;
    varlena *flat; // kept from when its size is asked until it is copied
};

const varlena *flat_form(ExpandedState &object) {
    if (object.flat == nullptr) {
        const Pointer written = DatumGetPointer(DirectFunctionCall1(object.write, object.state));
        void *kept = MemoryContextAlloc(object.header.eoh_context, VARSIZE(written));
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

ExpandedState *expand(FunctionCallInfo fcinfo, Datum state, PGFunction write) {
    MemoryContext parent = guarded([&] { return aggregate_context(fcinfo); });
    MemoryContext own = AllocSetContextCreate(parent, "partials twin", ALLOCSET_SMALL_SIZES);
    auto *object = static_cast<ExpandedState *>(MemoryContextAlloc(own, sizeof(ExpandedState)));
    *object = {.header = {}, .state = state, .write = write, .flat = nullptr};
    EOH_init_header(&object->header, &methods, own);
    return object;
}

ExpandedState *if_writable(NullableDatum value) {
    if (value.isnull || !VARATT_IS_EXTERNAL_EXPANDED_RW(DatumGetPointer(value.value)))
        return nullptr;
    return reinterpret_cast<ExpandedState *>(DatumGetEOHP(value.value));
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
