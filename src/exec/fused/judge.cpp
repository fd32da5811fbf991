#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "exec/fused/judge.hpp"

namespace partials::fused {

namespace {

// For all of this process's rows, those to come included.
Cost cost_of_rows(const RowPrices &prices, const Progress &now) {
    return (prices.read * now.rows_read + prices.passed * now.rows_passed) / now.share;
}

} // namespace

Cost Judge::usual_cost(const Progress &now) const {
    return cost_of_rows(stakes_.usual, now) / (1 - now.missed_share);
}

Cost Judge::held(const Progress &now) const {
    const double grown = std::max(now.state_bytes - now.groups * stakes_.usual_state_bytes, 0.0);
    return now.groups * stakes_.per_group + grown * stakes_.per_state_byte;
}

// New groups are taken to thin out at the rate at which they have so far. That is exact for keys in
// random order, and for keys that come in runs, which do not thin out at all.
bool Judge::gives_up_when_due(const Progress &now, Cost finished) {
    const Progress before = std::exchange(last_, now);
    next_share_ = 2 * now.share;
    if (before.share == 0)
        return false;
    const double step = now.share - before.share;
    const double steps_left = (1 - now.share) / step;
    const Cost added = std::max(held(now) - held(before), 0.0);
    const Cost added_before = held(before) / before.share * step;
    if (added >= added_before)
        return gives_up(now, added * steps_left, finished);
    const double ratio = added / added_before;
    return gives_up(now, added * ratio * (1 - std::pow(ratio, steps_left)) / (1 - ratio), finished);
}

// The memory will fill again as fast as it just has.
bool Judge::gives_up_at_flush(const Progress &now, Cost finished) {
    next_share_ = std::numeric_limits<double>::infinity();
    const double rows_to_fill = std::max(now.rows_read - flushed_at_row_, 1.0);
    const double rows_left = now.rows_read / now.share - now.rows_read;
    const bool verdict = gives_up(now, held(now) * rows_left / rows_to_fill, finished);
    flushed_at_row_ = now.rows_read;
    emitted_ += held(now);
    return verdict;
}

// What is already spent is lost either way. Keys that come round in a cycle look unique at first,
// so no projection counts before the groups have outgrown the plan.
bool Judge::gives_up(const Progress &now, Cost more, Cost finished) const {
    if (emitted_ + held(now) <= stakes_.planned)
        return false;
    const Cost groups = held(now) + more;
    const Cost rows = cost_of_rows(stakes_.fused, now) * (1 - now.share);
    return emitted_ + groups > stakes_.tolerated && groups + rows > usual_cost(now) + finished;
}

} // namespace partials::fused
