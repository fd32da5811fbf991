// Which aggregates the fused scan computes, and which of them share an accumulator.
#pragma once

#include "planner/inputs/heap.hpp"

namespace partials::fused {

enum class Statistic : uint8 { count, sum, squares, min, max, var_pop, summary };

enum class Family : uint8 {
    any,     // only counted
    decimal, // integers and numeric; for extremes, also dates and times
    floating,
};

// The values that one accumulator sees, and the parts of them that it keeps.
struct Feed {
    Family family;
    Expr *argument; // null for count(*)
    Expr *filter;   // or null
    SummaryNeeds needs;
};

struct Output {
    Statistic statistic;
    Oid type;
    int feed; // a position in `Feeds::feeds`
};

struct Feeds {
    List *feeds = NIL;   // Feed
    List *outputs = NIL; // Output, one for each piece

    // Takes FusedPiece. False if one of them is beyond the fused scan.
    bool read(const List *pieces);

private:
    int share(const Feed &wanted);
};

} // namespace partials::fused
