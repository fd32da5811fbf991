// The fused scan as a CustomScan.
#pragma once

#include <optional>

#include "exec/fused/loop.hpp"

extern "C" {
#include "nodes/extensible.h"
}

namespace partials::fused {

constexpr const char *node_name = "Fused Scan";

// A scan of range table entry `table`. `stand_ins` are how the plan above names keys and pieces.
CustomScan *make_fused_scan(Index table, const Task &task, const Stakes &stakes,
                            const List *stand_ins);

// These are null for a node of another kind.
Loop *loop_of(PlanState *node);
std::optional<Task> task_in(const Plan *plan);

void register_node();

} // namespace partials::fused
