// What is asked of every input, and what it answers.
//
// An input answers with paths or with a reason, and changes nothing: the answer may be thrown away.
// One that has no offer sends its plain rows through an Agg node.
#pragma once

#include "plan/layout.hpp"
#include "planner/inputs/levels.hpp"
#include "planner/requests/paging.hpp"
#include "planner/requests/shortlist.hpp"

namespace partials {

struct WholeGroups;

struct Request {
    const Layout &layout;
    List *gates;     // the one-time conditions that are tested above all inputs
    int shard_count; // that share work_mem
    bool is_chosen;  // the plan is sure to be used, so InitPlans may be added to the query
    const Paging *paging = nullptr;
    const Shortlist *shortlist = nullptr;
    List *extremes = NIL;               // Extreme, if those are all that the query asks for
    bool fuses_at_any_cost = false;     // the plan will be judged as a whole
    const WholeGroups *whole = nullptr; // asked of heap tables alone
};

// Some of an input's rows of the layout, as one process would make them and as workers would.
struct Way {
    Path *serial;
    Path *partial = nullptr;
    bool is_stream = false; // the rows come in the order of the request's paging
};

struct AskedShard {
    const Input *input;
    double rows_sent;                   // as few as the evidence allows
    bool is_paged = false;              // it need not find all of its groups or values
    const char *why_finished = nullptr; // why it also groups by an expression's operands
    const char *why_keyed = nullptr;    // why it also groups by the key of a join
};

struct Refusal {
    const Input *input;
    const char *reason;
};

// What goes with some offers besides their paths.
struct Terms {
    List *shards = NIL;     // AskedShard
    List *refusals = NIL;   // Refusal
    List *functions = NIL;  // OIDs of those that are called where the server checks no rights
    List *subqueries = NIL; // SubqueryOutputs
    List *routes = NIL;     // a text for each dimension of a join
    bool is_fused = false;
    bool guesses_groups = false;   // of a join's fact
    bool lacks_init_plans = false; // ask again with `is_chosen` before using the paths

    void add(const Terms &more);
};

struct Offer {
    List *ways = NIL; // Way, which together make all the input's rows of the layout
    Terms terms{};

    static Offer of(Path *path, bool is_stream = false) {
        return {list_make1(palloc_copy(Way{path, nullptr, is_stream}))};
    }
    static Offer refusal(const Input *input, const char *reason) {
        return {NIL, {.refusals = list_make1(palloc_copy(Refusal{input, reason}))}};
    }
};

// The kinds of input. Each answers for an input of another kind with an empty offer.
Offer offer_from_shard(const Input *input, const Request &request);
Offer offer_from_join(const Input *input, const Request &request);
Offer offer_from_subquery(const Input *input, const Request &request);
Offer offer_from_index_ends(const Input *input, const Request &request);
Offer offer_from_rows_in_order(const Input *input, const Request &request);
Offer offer_first_rows_in_order(const Input *input, const Request &request);
Offer offer_from_heap(const Input *input, const Request &request);

// True for an ordinary table that could be read, or its summary index, for less than `cost`.
bool might_fuse(const Input *input, Cost cost);

// The one-time conditions among `conditions` that the input has to test itself.
List *own_gates(const Input *input, const List *conditions, const Request &request);

// What an Agg node spends on a row of the layout, or on a row that it makes one from.
Cost aggregate_cost_per_row(const Layout &layout);

} // namespace partials
