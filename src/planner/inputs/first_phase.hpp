// The first phase: one path on which every input of a query level sends its rows of the layout.
#pragma once

#include "planner/inputs/offer.hpp"

namespace partials {

class FirstPhase {
public:
    // Asks each input for its offer.
    FirstPhase(const QueryLevel *level, const Request &request);

    const Terms &terms() const { return terms_; }

    // True if some input has taken up the request's paging.
    bool is_paged() const;

    // An Append of the offers, and of an Agg over the rows of the inputs that made none. If the top
    // level is paged, its rows come in the paging's order.
    Path *path() const;

    // The same, except that a level's only shard is left bare, to run beside other levels' shards.
    Way bare_way() const;

private:
    List *streams_in_turn() const;

    const QueryLevel *level_;
    const Layout &layout_;
    const Paging *paging_;
    Terms terms_;
    List *streams_ = NIL;   // Path
    List *streaming_ = NIL; // Input, for each of those
    List *shared_ = NIL;    // Way: local, and safe for workers
    List *unshared_ = NIL;  // Path: local
    List *remote_ = NIL;    // Path
    List *unoffered_ = NIL; // Input
};

} // namespace partials
