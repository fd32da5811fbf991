// What the shims of every state type share.
#pragma once

#include "core/summaries/distinct_parts.hpp"
#include "pg/datum.hpp"

#include <optional>

namespace partials {

// Throws unless the function was called as part of an aggregate.
MemoryContext aggregate_context(FunctionCallInfo fcinfo);

// The aggregate's memory. It is looked up only when used, which most rows never do.
class AggregateWorkspace final : public Workspace {
public:
    explicit AggregateWorkspace(FunctionCallInfo fcinfo) : fcinfo_(fcinfo) {}
    void check_interrupts() override;

private:
    void *do_allocate(size_t bytes, size_t alignment) override;
    void do_deallocate(void *block, size_t bytes, size_t alignment) override;

    FunctionCallInfo fcinfo_;
};

// Before each allocation, passes `check` the total that would then be held.
class CappedWorkspace final : public ContextWorkspace {
public:
    CappedWorkspace(MemoryContext context, void (*check)(size_t))
        : ContextWorkspace(context), check_(check) {}

private:
    void *do_allocate(size_t bytes, size_t alignment) override;
    void do_deallocate(void *block, size_t bytes, size_t alignment) override;

    void (*check_)(size_t);
    size_t held_ = 0;
};

// A growing state beside the workspace that it keeps.
template <typename State, typename Home = ContextWorkspace>
struct Resident {
    template <typename... Arguments>
    explicit Resident(Arguments... arguments) : home(arguments...), state(home) {}

    Home home;
    State state;
};

template <typename State>
State &create_resident(MemoryContext context) {
    return ContextWorkspace(context).create<Resident<State>>(context)->state;
}

template <typename T>
T &pointer_argument(FunctionCallInfo fcinfo, int index) {
    return *reinterpret_cast<T *>(PG_GETARG_POINTER(index));
}

inline std::optional<Bytes> nullable_bytes(FunctionCallInfo fcinfo, int index) {
    if (PG_ARGISNULL(index))
        return std::nullopt;
    return varlena_bytes(PG_GETARG_DATUM(index));
}

inline Datum nullable(FunctionCallInfo fcinfo, std::optional<Datum> result) {
    fcinfo->isnull = !result;
    return result.value_or(0);
}

inline Datum same_state(FunctionCallInfo fcinfo) {
    fcinfo->isnull = PG_ARGISNULL(0);
    return PG_GETARG_DATUM(0);
}

Datum cstring_datum(Bytes text);

// Consumes the buffer that a receive function was given.
Bytes rest_of_message(FunctionCallInfo fcinfo);

// For combine_once: the name of the row's part, which must not be NULL, and the aggregate's state.
std::string_view text_part(FunctionCallInfo fcinfo);
std::string_view bigint_part(FunctionCallInfo fcinfo);
DistinctParts &own_parts(FunctionCallInfo fcinfo);
Datum deserialize_parts(FunctionCallInfo fcinfo, Bytes (*validated)(Bytes));

} // namespace partials

// Exports a C++ function to the server as partials_NAME.
#define PARTIALS_FUNCTION(name, ...)                                                               \
    extern "C" {                                                                                   \
    PG_FUNCTION_INFO_V1(partials_##name);                                                          \
    Datum partials_##name(PG_FUNCTION_ARGS) {                                                      \
        return __VA_ARGS__(fcinfo);                                                                \
    }                                                                                              \
    }
