// The state of a custom scan, as the server asks for it.
#pragma once

#include <type_traits>

#include "pg/list.hpp"

extern "C" {
#include "nodes/extensible.h"
}

namespace partials {

// `State` starts with a CustomScanState, and the rest of it starts as zeros.
template <typename State, const CustomExecMethods &Methods>
Node *create_scan_state(CustomScan * /*plan*/) {
    static_assert(std::is_trivially_destructible_v<State>);
    auto *state = static_cast<CustomScanState *>(palloc0(sizeof(State)));
    NodeSetTag(state, T_CustomScanState);
    state->methods = &Methods;
    return as_node(state);
}

} // namespace partials
