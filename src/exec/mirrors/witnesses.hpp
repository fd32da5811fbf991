// The server prunes partitions at run time by a list of fixed length, and a mirror's keys are not
// one. So the list has a place for each partition, with any one key that goes there.
#pragma once

#include "exec/mirrors/image.hpp"

namespace partials::mirrors {

// Fills the table's parts. False if the table has gained partitions since it was planned.
bool find_witnesses(const Entries &entries, int32 key_count, const PrunedTable &pruned,
                    EState *estate, Part *parts);

} // namespace partials::mirrors
