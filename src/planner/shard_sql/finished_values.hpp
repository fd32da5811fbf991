// An expression that a shard cannot compute is finished on the coordinator. The shard groups by its
// operands, the largest parts that it can compute, so the expression has one value in each group.
#pragma once

#include "planner/shard_sql/sender.hpp"

namespace partials {

// Where a part stands in the expression.
struct Place {
    bool is_always_reached = true; // no FILTER, CASE, AND or the like can skip it
    int depth = 0;

    Place below(bool is_reached) const { return {is_always_reached && is_reached, depth + 1}; }

    // Each level tries all that is below it, so only a limit keeps planning linear.
    bool is_too_deep() const { return depth > 16; }
};

constexpr Place maybe_unreached{.is_always_reached = false};

// True if computing the part for every row raises no error that stock would not.
bool is_safe_for_all_rows(const Expr *part, Place place);

// The expression over the operands that this selects; null if it has one that cannot be sent.
Expr *finished_value(Sender &sender, Expr *value, Place place = {});

} // namespace partials
