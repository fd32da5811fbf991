// The parameters in which shards look keys up. planner/shard_sql/expressions/lookups.cpp writes the
// SQL that reads them, and plan/mirror_shape.hpp says what each holds.
#pragma once

#include "exec/mirrors/image.hpp"

namespace partials::mirrors {

struct Contents {
    const MirrorShape &shape;
    Entries entries;
    int32 key_count;
    const uint32 *labels; // of each entry, if the shape has labels
    TupleDesc columns;    // of the dimension's rows
};

// A text or null for each part, by its number, in the current memory context.
List *sent_parts(const Contents &contents);

} // namespace partials::mirrors
