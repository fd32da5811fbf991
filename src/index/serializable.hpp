// Makes a SERIALIZABLE reader of summaries conflict with the writers that a sequential scan would.
//
// A writer locks its page, looks for readers' predicate locks, and only then clears the page's bit
// in the map. A reader that comes between those two must wait for the page, or each misses the
// other.
#pragma once

#include "index/heap.hpp"

namespace partials::index {

class SerializableRead {
public:
    SerializableRead(Relation table, BlockNumber pages_per_range, Snapshot snapshot)
        : table_(table), pages_per_range_(pages_per_range), snapshot_(snapshot),
          map_(table, pages_per_range) {}

    // Comes before the look at the map that decides whether the range's summary is used.
    void enter(uint32 range);

    void close() { map_.close(); }

private:
    void wait_for_writers(uint32 range);

    Relation table_;
    BlockNumber pages_per_range_;
    Snapshot snapshot_;
    VisibilityMap map_;
    bool has_predicate_lock_ = false;
    bool has_earlier_writers_ = false; // which may have looked for the lock before it was taken
};

} // namespace partials::index
