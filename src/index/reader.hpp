// Gives a query the summaries that are true for its snapshot.
#pragma once

#include "index/cells.hpp"
#include "index/format.hpp"

extern "C" {
#include "utils/snapshot.h"
}

namespace partials::index {

struct Statistics {
    BlockNumber pages_per_range;
    Totals totals;
};

// Reads one page.
Statistics statistics_of(Relation index);

// Range r is the heap pages from r * pages_per_range on.
struct RangeSummary {
    PageSet covered; // the range's other pages must be read from the heap
    uint32 rows = 0;
    Cells cells;
};

class Reader {
public:
    // The caller has locked both relations, and keeps the snapshot, an MVCC one, until the last
    // read. The first read takes the predicate lock of a sequential scan. The reader lives as long
    // as the current memory context.
    static Reader *open(Relation table, Relation index, Snapshot snapshot);

    virtual BlockNumber pages_per_range() const = 0;

    // Exactly the rows that the snapshot sees on the covered pages, less those that fail the
    // predicate; or null, if the whole range must be read from the heap. The result lasts until the
    // next call. Any order of ranges will do, and ascending is the fastest.
    virtual const RangeSummary *read(uint32 range) = 0;

    // What `read` would give now, for estimates. It needs no snapshot, and leaves no trace.
    virtual const RangeSummary *peek(uint32 range) = 0;

    // Adds to idx_scan in pg_stat_user_indexes. Each cell read adds to idx_tup_read.
    virtual void count_scan() = 0;

    // Releases its buffers. It may read again afterwards.
    virtual void close() = 0;

protected:
    ~Reader() = default;
};

} // namespace partials::index
