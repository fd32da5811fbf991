// Lets the library load without the planner, whose definition takes precedence.
#include "planner/remote/postgres_fdw.hpp"

[[gnu::weak]] bool partials::shard_query_of(const ForeignScan * /*scan*/, ShardQuery * /*query*/) {
    return false;
}
