// A custom scan's state, and the private data that its plan carries.
#pragma once

#include <algorithm>
#include <span>
#include <type_traits>

#include "pg/list.hpp"
#include "pg/varlena.hpp"

extern "C" {
#include "access/parallel.h"
#include "catalog/pg_type.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
}

namespace partials {

// A session keeps the library that it loaded, but its workers load the installed one. The private
// data of 0.1.0's plans is a list of numbers, which would be taken for pointers.
inline void refuse_older_plan(const CustomScan *plan) {
    if (IsParallelWorker() && (plan->custom_private == NIL || !IsA(plan->custom_private, List)))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("this session has an older partials library than the installed one"),
                errdetail("Its parallel workers load the installed library, which cannot run the "
                          "session's plans."),
                errhint("Reconnect."));
}

// `State` starts with a CustomScanState, and the rest of it starts as zeros.
template <typename State, const CustomExecMethods &Methods>
Node *create_scan_state(CustomScan *plan) {
    static_assert(std::is_trivially_destructible_v<State>);
    refuse_older_plan(plan);
    auto *state = static_cast<CustomScanState *>(palloc0(sizeof(State)));
    NodeSetTag(state, T_CustomScanState);
    state->methods = &Methods;
    return as_node(state);
}

inline const List *private_list(const CustomScanState *node, int member) {
    return nth<List>(castNode(CustomScan, node->ss.ps.plan)->custom_private, member);
}

// Plain structs as a node, which the server can copy and send to workers.
template <typename T>
Const *as_constant(std::span<const T> items) {
    auto *bytes = static_cast<bytea *>(palloc(VARHDRSZ + items.size_bytes()));
    SET_VARSIZE(bytes, VARHDRSZ + items.size_bytes());
    std::ranges::copy(std::as_bytes(items), reinterpret_cast<std::byte *>(VARDATA(bytes)));
    return makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(bytes), false, false);
}

} // namespace partials
