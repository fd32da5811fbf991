// Splits the rows of a batch, and puts them together again.
#pragma once

#include <algorithm>

#include "exec/fused/source/batch.hpp"

namespace partials::fused {

// The rows of `all` that are not in `some`.
inline Rows without(const Rows &all, const Rows &some) {
    if (some.empty() || some.count == all.count)
        return some.empty() ? all : Rows{};
    Rows rest;
    rest.count = static_cast<int>(
        std::ranges::set_difference(all, some, rest.positions.data()).out - rest.begin());
    return rest;
}

// Adds rows that are not there yet.
inline void unite(Rows &rows, const Rows &more) {
    const Rows own = rows;
    std::ranges::merge(own, more, rows.positions.data());
    rows.count += more.count;
}

} // namespace partials::fused
