// The statement by which a shard sends only its own first row for each key.
#pragma once

#include "planner/shard_sql/select_list.hpp"

namespace partials {

struct FirstRowsSelect {
    const char *sql;
    bool follows_keys; // it has one row for each of the query's keys, in their order
};

// The items that the shard does not tell rows apart by no longer count in the list's estimate.
FirstRowsSelect select_first_rows(const RemoteScope &scope, const Layout &layout,
                                  const SelectList &list, const char *from);

} // namespace partials
