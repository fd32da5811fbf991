// Has a shard make all the branches of the layout in one scan.
#pragma once

#include "planner/shard_sql/select_list.hpp"

namespace partials {

// A SELECT of the items, grouped by those that group. `texts` has one for each item.
const char *grouped_select(const List *selected, const List *texts, const char *from);

// The same for any number of branches. Several are grouping sets.
const char *select_branches(const List *selected, int branch_count, const char *from);

List *texts_of(const List *selected);

} // namespace partials
