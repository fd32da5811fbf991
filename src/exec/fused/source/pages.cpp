#include <algorithm>

#include "exec/fused/source/pages.hpp"

#include "pg/compatibility.hpp"

extern "C" {
#include "miscadmin.h"
#include "storage/bufmgr.h"
}

namespace partials::fused {

void PageReader::join(ParallelTableScanDesc shared) {
    scan_ = table_beginscan_parallel(table_, shared);
}

// Like the server's scan of a large table, one that comes to read much keeps to a ring of buffers.
void PageReader::limit_to(BlockNumber first, BlockNumber end) {
    ItemPointerData from;
    ItemPointerData until;
    ItemPointerSet(&from, first, FirstOffsetNumber);
    ItemPointerSet(&until, end - 1, MaxOffsetNumber);
    position_ = visible_ = 0;
    if (scan_ == nullptr)
        scan_ = table_beginscan_tidrange(table_, snapshot_, &from, &until);
    pages_within_limits_ += end - first;
    if (pages_within_limits_ > static_cast<uint64>(NBuffers / 4) &&
        (scan_->rs_flags & SO_ALLOW_STRAT) == 0) {
        table_endscan(scan_);
        scan_ = table_->rd_tableam->scan_begin(table_, snapshot_, 0, nullptr, nullptr,
                                               SO_TYPE_TIDRANGESCAN | SO_ALLOW_PAGEMODE |
                                                   SO_ALLOW_STRAT);
    }
    table_rescan_tidrange(scan_, &from, &until);
}

bool PageReader::next(HeapBatch &batch, int most) {
    CHECK_FOR_INTERRUPTS();
    position_ += batch.size();
    if (position_ >= visible_) {
        if (!next_page())
            return false;
        aim_ahead(batch);
    }
    const auto *heap = reinterpret_cast<HeapScanDesc>(scan_);
    const int count = std::min(most, visible_ - position_);
    batch.load(BufferGetPage(heap->rs_cbuf), heap->rs_vistuples + position_, count);
    return true;
}

bool PageReader::next_page() {
    if (scan_ == nullptr)
        scan_ = table_beginscan(table_, snapshot_, 0, nullptr);
    if ((scan_->rs_flags & SO_ALLOW_PAGEMODE) == 0)
        elog(ERROR, "a fused scan needs an MVCC snapshot");
    if (heap_getnext(scan_, ForwardScanDirection) == nullptr)
        return false;

    auto *heap = reinterpret_cast<HeapScanDesc>(scan_);
    position_ = 0;
    visible_ = static_cast<int>(heap->rs_ntuples);
    heap->rs_cindex = heap->rs_ntuples - 1;
    count_tuples_read(table_, visible_ - 1);
    note_position();
    return true;
}

// A scan may begin in the middle of the table, to keep in step with others.
void PageReader::note_position() {
    const auto *heap = reinterpret_cast<HeapScanDesc>(scan_);
    const auto *shared = reinterpret_cast<ParallelBlockTableScanDesc>(scan_->rs_parallel);
    const BlockNumber first = shared != nullptr ? shared->phs_startblock : heap->rs_startblock;
    const BlockNumber before =
        heap->rs_cblock - first + (heap->rs_cblock < first ? heap->rs_nblocks : 0);
    if (share_ == 0)
        missed_ = shared != nullptr ? before : 0;
    share_ = (before - missed_ + 1.0) / (heap->rs_nblocks - missed_);
}

double PageReader::missed_share() const {
    return static_cast<double>(missed_) / reinterpret_cast<HeapScanDesc>(scan_)->rs_nblocks;
}

// Consecutive blocks usually lie in consecutive buffers. Of a page with few tuples, most is never
// read.
void PageReader::aim_ahead(HeapBatch &batch) {
    constexpr int few_tuples = 24;
    const char *page = BufferGetPage(reinterpret_cast<HeapScanDesc>(scan_)->rs_cbuf);
    const size_t header = SizeOfPageHeaderData + visible_ * sizeof(ItemIdData);
    const size_t bytes = batch.reads_tuples() && visible_ > few_tuples ? BLCKSZ : header;
    const bool in_sequence = std::exchange(expected_page_, page + BLCKSZ) == page;
    batch.read_ahead.aim(expected_page_, in_sequence ? bytes : 0);
    batch.read_ahead.step();
}

void PageReader::rewind() {
    position_ = visible_ = 0;
    share_ = 0;
    if (scan_ != nullptr)
        table_rescan(scan_, nullptr);
}

void PageReader::close() {
    if (scan_ != nullptr)
        table_endscan(scan_);
}

} // namespace partials::fused
