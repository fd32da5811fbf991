// What the expressions of one scan share.
#pragma once

#include "exec/fused/source/batch.hpp"
#include "pg/trees/expression_map.hpp"

extern "C" {
#include "nodes/execnodes.h"
#include "utils/memutils.h"
}

namespace partials::fused {

class Operation;

// The rows that the expression in hand has left to the server. Its operations may hold anything
// for them, except a bad pointer.
class Deferrals {
public:
    void add(size_t row) { any_ = flags_[row] = true; }
    bool has(size_t row) const { return flags_[row]; }
    bool any() const { return any_; }

    void remove_from(Rows &rows) const {
        if (any_)
            rows.select(rows, [&](int row) { return !flags_[row]; });
    }

    void clear() {
        if (std::exchange(any_, false))
            flags_.fill(false);
    }

private:
    PerRow<bool> flags_{};
    bool any_ = false;
};

struct Scope {
    Scope(PlanState *node, Batch &batch, size_t budget);

    bool is_over_budget() const { return batch_memory->mem_allocated > budget; }

    // Computed values and transition states can have any length, so batches start small and grow
    // while they are light. `growth` is what the last batch took outside `batch_memory`.
    int next_batch_size(int last, int largest, size_t growth = 0) const {
        const size_t used = std::max(batch_memory->mem_allocated, growth);
        if (used > budget)
            return std::max(last / 2, 1);
        return used <= budget / 2 ? std::min(last * 2, largest) : last;
    }

    Batch &batch;
    PlanState *node;
    size_t budget; // for the computed values of a batch, and again for remembered results
    ExprContext *evaluator;
    MemoryContext batch_memory; // computed values, which last until the next batch
    MemoryContext scan_memory;  // constants and remembered results, which last until a rescan
    uint64 batch_number = 0;
    uint64 scan_number = 1;
    int memo_count = 0;
    Deferrals deferred;
    ExpressionMap<Operation *> shared;
    ExpressionMap<ExprState *> with_subqueries; // by their bodies
};

} // namespace partials::fused
