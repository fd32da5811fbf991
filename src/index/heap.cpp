#include <algorithm>
#include <utility>

#include "index/heap.hpp"

#include "pg/executor/access_method.hpp"

extern "C" {
#include "access/heapam.h"
#include "access/visibilitymap.h"
}

namespace partials::index {

PageSet VisibilityMap::all_visible(uint32 range, BlockNumber end) {
    const uint64 first = uint64{range} * pages_per_range_;
    const uint64 last = std::min<uint64>(first + pages_per_range_, end);
    PageSet pages;
    for (uint64 block = first; block < last; ++block)
        if (VM_ALL_VISIBLE(table_, block, &buffer_))
            pages.add(block - first);
    return pages;
}

void VisibilityMap::close() {
    if (BufferIsValid(buffer_))
        ReleaseBuffer(std::exchange(buffer_, InvalidBuffer));
}

void HeapPage::lock(BlockNumber block) {
    close();
    pause_for_vacuum_cost();
    buffer_ = ReadBufferExtended(table_, MAIN_FORKNUM, block, RBM_NORMAL, strategy_);
    LockBuffer(buffer_, BUFFER_LOCK_SHARE);
}

bool HeapPage::read(BlockNumber block) {
    lock(block);
    Page contents = page();
    const bool is_all_visible = PageIsAllVisible(contents);
    const OffsetNumber last = PageGetMaxOffsetNumber(contents);
    const auto is_live = [&](OffsetNumber offset, ItemId item) {
        HeapTupleData row{ItemIdGetLength(item),
                          {},
                          RelationGetRelid(table_),
                          reinterpret_cast<HeapTupleHeader>(PageGetItem(contents, item))};
        ItemPointerSet(&row.t_self, block, offset);
        return HeapTupleSatisfiesVisibility(&row, SnapshotSelf, buffer_);
    };
    int count = 0;
    for (OffsetNumber offset = FirstOffsetNumber; offset <= last; ++offset) {
        ItemId item = PageGetItemId(contents, offset);
        if (ItemIdIsNormal(item) && (is_all_visible || is_live(offset, item)))
            offsets_[count++] = offset;
    }
    count_ = count;
    LockBuffer(buffer_, BUFFER_LOCK_UNLOCK);
    return is_all_visible;
}

BlockNumber HeapPage::blocks_in_use() {
    BlockNumber blocks = RelationGetNumberOfBlocks(table_);
    for (; blocks > 0; --blocks) {
        lock(blocks - 1);
        OffsetNumber last = PageGetMaxOffsetNumber(page());
        while (last >= FirstOffsetNumber && !ItemIdIsUsed(PageGetItemId(page(), last)))
            --last;
        LockBuffer(buffer_, BUFFER_LOCK_UNLOCK);
        if (last >= FirstOffsetNumber)
            break;
    }
    close();
    return blocks;
}

void HeapPage::close() {
    if (BufferIsValid(buffer_))
        ReleaseBuffer(std::exchange(buffer_, InvalidBuffer));
}

bool is_speculative(Relation table, ItemPointer row) {
    const Buffer buffer = ReadBuffer(table, ItemPointerGetBlockNumber(row));
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    Page page = BufferGetPage(buffer);
    auto *header = reinterpret_cast<HeapTupleHeader>(
        PageGetItem(page, PageGetItemId(page, ItemPointerGetOffsetNumber(row))));
    const bool result = HeapTupleHeaderIsSpeculative(header);
    UnlockReleaseBuffer(buffer);
    return result;
}

} // namespace partials::index
