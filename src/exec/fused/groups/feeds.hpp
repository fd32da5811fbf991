// How the fused scan lowers pieces: those with the same argument and filter share one accumulator.
#pragma once

#include "plan/piece.hpp"

namespace partials::fused {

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

    // False if one of the pieces is beyond the fused scan.
    bool lower(const List *pieces);

private:
    int share(const Feed &wanted);
};

} // namespace partials::fused
