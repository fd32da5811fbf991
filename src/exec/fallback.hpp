// The server's own plan, which a Partials node runs instead of its merge if a fused scan finds that
// its groups do not pay. That happens only before the node's first row, and holds for its rescans.
#pragma once

#include "exec/fused/judge.hpp"

extern "C" {
#include "nodes/execnodes.h"
}

namespace partials {

class Fallback final : public fused::Supervisor {
public:
    // Null if the node has no such plan. Its merge is already initialized, with these flags.
    static Fallback *of(CustomScanState *presenter, int flags);

    Fallback(CustomScanState *presenter, int flags) : presenter_(presenter), flags_(flags) {}

    void abandon() override;
    bool is_taken() const { return is_taken_; }

    // The rest are for a fallback that is taken.
    PlanState *plan() const { return plan_; }
    TupleTableSlot *next_row();
    void rescan();
    void shut_down();
    void end();
    void show_as_child();

private:
    CustomScanState *presenter_;
    int flags_;
    bool is_taken_ = false;
    PlanState *plan_ = nullptr;
};

void register_fallback_setting();

} // namespace partials
