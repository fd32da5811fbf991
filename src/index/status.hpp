// How one summary index is doing now, and what would help it.
#pragma once

#include "index/definition.hpp"
#include "index/format.hpp"

namespace partials::index {

// The server's defaults serve a table of fewer pages well enough.
inline constexpr BlockNumber large_table = 1000;

// How far apart a time measure's values lie within ranges.
struct TimeSpread {
    double days = 0;       // the sum over the ranges of their spans
    double straddling = 0; // how many ranges are expected to hold a midnight
};

struct Status {
    BlockNumber pages_per_range = 0;
    BlockNumber pages = 0;      // of the table, less the empty ones at its end
    Totals usable{};            // the summaries that a query could use now
    uint64 unreduced_pages = 0; // in ranges of that state
    uint64 too_large_pages = 0;
    std::array<TimeSpread, INDEX_MAX_KEYS> spreads{}; // for each measure
};

// Sentences, as C strings, the most useful first.
List *advice_for(Relation table, Relation index, const Status &status);

} // namespace partials::index
