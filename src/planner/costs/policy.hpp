// When a two-phase plan is worth having.
#pragma once

#include "planner/grouping.hpp"
#include "planner/inputs/offer.hpp"

namespace partials {

// False if one of the shard's tables has never been analyzed here.
bool has_statistics(const Input *shard);

// True if the shard is to send totals whatever the estimates say.
bool must_be_asked(const Input *shard);

// A cheap test for a query that reads no shard: why to plan no further, or null.
const char *no_local_gain(const Grouping &grouping);

// True if the server's join reads shards that no row of the other side can match.
bool pairing_spares_shards(const QueryLevel *level);

// Each of these says why the shards had better send rows, or returns null. They are in the order of
// how much planning they need.
const char *too_many_aggregates(const Grouping &grouping);
const char *too_many_branches(const Grouping &grouping, const Layout &layout);
const char *cannot_stream(const List *asked_shards, const Paging *paging);
const char *cannot_probe(const List *asked_shards, const Grouping &grouping, const Layout &layout);
const char *little_reduction(const List *asked_shards, const Layout &layout);

// postgres_fdw's own path for the whole aggregation, if it has one and that is better than ours.
Path *better_whole_pushdown(const Grouping &grouping, const Layout &layout);

} // namespace partials
