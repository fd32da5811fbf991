// What the index reads of its table: the visibility map, and the rows of single pages.
#pragma once

#include "index/page_set.hpp"
#include "pg/server.hpp"

extern "C" {
#include "access/htup_details.h"
#include "storage/bufmgr.h"
}

namespace partials::index {

class VisibilityMap {
public:
    VisibilityMap(Relation table, BlockNumber pages_per_range)
        : table_(table), pages_per_range_(pages_per_range) {}

    // The range's pages before block `end` that are marked all-visible.
    PageSet all_visible(uint32 range, BlockNumber end = InvalidBlockNumber);

    void close();

private:
    Relation table_;
    BlockNumber pages_per_range_;
    Buffer buffer_ = InvalidBuffer;
};

// The live rows of one page at a time. Its pin keeps them where they are.
class HeapPage {
public:
    HeapPage(Relation table, BufferAccessStrategy strategy) : table_(table), strategy_(strategy) {}

    // Step 1: true if the page is all-visible, judged under the lock that its rows are listed
    // under. If it is not, they are those that are committed or this transaction's, and not
    // deleted.
    bool read(BlockNumber block);

    // The table's length, less the empty pages at its end, which VACUUM may cut off.
    BlockNumber blocks_in_use();

    Page page() const { return BufferGetPage(buffer_); }
    const OffsetNumber *offsets() const { return offsets_.data(); }
    int count() const { return count_; }

    void close();

private:
    void lock(BlockNumber block);

    Relation table_;
    BufferAccessStrategy strategy_;
    Buffer buffer_ = InvalidBuffer;
    std::array<OffsetNumber, MaxHeapTuplesPerPage> offsets_{};
    int count_ = 0;
};

// True for a row of INSERT ... ON CONFLICT that may yet be taken back.
bool is_speculative(Relation table, ItemPointer row);

} // namespace partials::index
