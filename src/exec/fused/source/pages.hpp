// A heap scan that yields pages instead of tuples.
//
// The server's own scan decides what is visible on a page, prunes it, takes predicate locks, checks
// for serialization conflicts, reads ahead and shares blocks among workers. We ask it for the first
// tuple of each page, take the rest from its list of visible tuples, and mark that list as read.
#pragma once

#include "exec/fused/source/heap_batch.hpp"

extern "C" {
#include "access/heapam.h"
}

namespace partials::fused {

class PageReader {
public:
    PageReader(Relation table, Snapshot snapshot) : table_(table), snapshot_(snapshot) {}

    // Reads only this process's share of the table.
    void join(ParallelTableScanDesc shared);

    // From now on reads only these pages, which are at least one. A scan is joined or limited.
    void limit_to(BlockNumber first, BlockNumber end);

    // The page that was read last.
    BlockNumber block() const { return reinterpret_cast<HeapScanDesc>(scan_)->rs_cblock; }

    // Loads up to `most` visible rows after those of `batch`; false at the end of the table.
    bool next(HeapBatch &batch, int most);

    // The share of the table that other processes had taken when this one read its first page.
    double missed_share() const;

    // The share of the rest that is read or taken, which is above 0 from the first page on.
    double share() const { return share_; }

    void rewind();
    void close();

private:
    bool next_page();
    void note_position();
    void aim_ahead(HeapBatch &batch);

    Relation table_;
    Snapshot snapshot_;
    TableScanDesc scan_ = nullptr;
    int position_ = 0; // of the batch, among the page's visible tuples
    int visible_ = 0;
    const char *expected_page_ = nullptr;
    BlockNumber missed_ = 0;
    double share_ = 0;
    uint64 pages_within_limits_ = 0;
};

} // namespace partials::fused
