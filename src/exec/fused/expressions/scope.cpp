#include "exec/fused/expressions/scope.hpp"

extern "C" {
#include "executor/executor.h"
}

namespace partials::fused {

Scope::Scope(PlanState *node, Batch &batch, size_t budget)
    : batch(batch), node(node), budget(budget), evaluator(CreateExprContext(node->state)),
      batch_memory(
          AllocSetContextCreate(CurrentMemoryContext, "fused scan batch", ALLOCSET_SMALL_SIZES)),
      scan_memory(AllocSetContextCreate(CurrentMemoryContext, "fused scan constants",
                                        ALLOCSET_SMALL_SIZES)) {}

} // namespace partials::fused
