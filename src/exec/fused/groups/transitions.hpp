// The accumulator for any aggregate: it calls the server's transition and final functions.
#pragma once

#include "exec/fused/groups/accumulator.hpp"

namespace partials::fused {

// The memory of a scan's transition states, and what their functions take for an Agg node.
class AggregateContext {
public:
    explicit AggregateContext(EState *estate);

    AggState *node() const { return node_; }
    size_t bytes() const;

    // Runs the functions' shutdown callbacks, and frees every state.
    void reset();

private:
    AggState *node_;
};

// A group's part of its record.
struct TransitionState {
    NullableDatum value;
    bool awaits_first_value; // which a strict function without an initial value starts from
};

// False for a computed argument that may be long, and so is not held for a whole batch.
bool is_computed_in_batches(Expr *argument);

Accumulator *make_transitions(Scope &scope, const Feed &feed, const AggregateContext &context);

} // namespace partials::fused
