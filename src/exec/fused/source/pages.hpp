// A heap scan that yields pages instead of tuples.
//
// The server's own scan decides what is visible on a page, prunes it, takes predicate locks, checks
// for serialization conflicts, reads ahead and shares blocks among workers. We ask it for the first
// tuple of each page, take the rest from its list of visible tuples, and mark that list as read.
#pragma once

#include "exec/fused/source/batch.hpp"

extern "C" {
#include "access/heapam.h"
}

namespace partials::fused {

class PageReader {
public:
    PageReader(Relation table, Snapshot snapshot) : table_(table), snapshot_(snapshot) {}

    // Reads only this process's share of the table.
    void join(ParallelTableScanDesc shared);

    // Loads up to `most` visible rows after those of `batch`; false at the end of the table.
    bool next(Batch &batch, int most);

    void rewind();
    void close();

private:
    bool next_page();
    void aim_ahead(Batch &batch);

    Relation table_;
    Snapshot snapshot_;
    TableScanDesc scan_ = nullptr;
    int position_ = 0; // of the batch, among the page's visible tuples
    int visible_ = 0;
    const char *expected_page_ = nullptr;
};

} // namespace partials::fused
