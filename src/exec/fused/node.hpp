// The fused scan as a CustomScan.
#pragma once

#include <optional>

#include "exec/fused/loop.hpp"

extern "C" {
#include "nodes/extensible.h"
}

namespace partials::fused {

constexpr const char *node_name = "Fused Scan";

// A scan of range table entry `table`. `names` are Vars of no table, one for each key and piece, by
// which the target list and the task's criteria read them.
CustomScan *make_fused_scan(Index table, const Task &task, const Stakes &stakes, const List *names);

// These are null for a node of another kind.
Loop *loop_of(PlanState *node);
std::optional<Task> task_in(const Plan *plan);

void register_node();

} // namespace partials::fused
