// How the fused scan lowers pieces: those with the same argument and filter share one accumulator.
#pragma once

#include "exec/fused/groups/definition.hpp"
#include "pg/trees/expression_map.hpp"
#include "plan/piece.hpp"

namespace partials::fused {

enum class Family : uint8 {
    any,     // only counted
    decimal, // integers and numeric; for extremes, also dates and times
    floating,
    interval,
    general, // left to the aggregate's own functions
};

// The values that one accumulator sees, and the parts of them that it keeps.
struct Feed {
    Family family;
    Expr *argument; // null for count(*), and for a general feed
    Expr *filter;   // or null
    SummaryNeeds needs;
    List *aggregates; // AggregateDefinition: those that share a general feed's state
};

struct Output {
    Statistic statistic;
    Oid type;
    int16 length;  // of the type
    int feed;      // a position in `Feeds::feeds`
    int aggregate; // a position in `Feed::aggregates`
};

class Feeds {
public:
    List *feeds = NIL;   // Feed
    List *outputs = NIL; // Output, one for each piece

    // False if one of the pieces needs its rows sorted.
    bool lower(const List *pieces);

    bool has_general() const { return has_general_; }

private:
    void share(const Feed &wanted, Output &output);
    void share(const Aggref *call, Output &output);
    int add(const Feed &feed, List *&alike);

    ExpressionMap<List *> by_input_; // the positions of the feeds with these arguments and filter
    bool has_general_ = false;
};

} // namespace partials::fused
