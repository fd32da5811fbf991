// Step 3: a new row on a covered page drops its range's summary. Its values are never looked at.
#include <utility>

#include "index/directory.hpp"
#include "index/heap.hpp"
#include "index/method.hpp"

extern "C" {
#include "access/xact.h"
#include "utils/rel.h"
}

namespace partials::index {

namespace {

// The page that a statement last added a row to. While a row of a running transaction is on it, a
// page cannot become all-visible, and so cannot become covered: its further rows need no look.
struct LastPage {
    BlockNumber block;
    TransactionId holder; // the transaction of such a row, if one is known
};

// The cached meta page is read again whenever its directory is too short for the block.
void drop_if_covered(Relation index, BlockNumber block) {
    auto *meta = static_cast<Meta *>(index->rd_amcache);
    if (meta == nullptr || block / meta->pages_per_range >= Directory(index, *meta).size()) {
        const Meta current = read_meta(index);
        if (meta == nullptr)
            index->rd_amcache = MemoryContextAlloc(index->rd_indexcxt, sizeof(Meta));
        meta = new (index->rd_amcache) Meta(current);
    }
    Directory directory(index, *meta);
    const uint32 range = block / meta->pages_per_range;
    if (range < directory.size() &&
        directory.read(range).covered.has(block % meta->pages_per_range))
        directory.drop(range);
    directory.close();
}

} // namespace

bool insert(Relation index, Datum * /*values*/, bool * /*nulls*/, ItemPointer row, Relation table,
            IndexUniqueCheck /*check*/, bool /*is_unchanged*/, IndexInfo *info) {
    // A concurrent build ends by offering every row of the table, just after step 4. That step has
    // dropped whatever was written to while the index took no inserts.
    if (info->ii_Concurrent)
        return false;

    if (info->ii_AmCache == nullptr)
        info->ii_AmCache = new (MemoryContextAlloc(info->ii_Context, sizeof(LastPage)))
            LastPage{InvalidBlockNumber, InvalidTransactionId};
    auto &last = *static_cast<LastPage *>(info->ii_AmCache);
    const BlockNumber block = ItemPointerGetBlockNumber(row);
    const TransactionId transaction = GetCurrentTransactionId();
    if (block == last.block && transaction == last.holder)
        return false;

    drop_if_covered(index, block);
    // Only a second row pays for the look at the heap.
    const bool holds = block == last.block && !is_speculative(table, row);
    last = {block, holds ? transaction : InvalidTransactionId};
    return false;
}

void forget_cached_meta(Relation index) {
    if (index->rd_amcache != nullptr)
        pfree(std::exchange(index->rd_amcache, nullptr));
}

} // namespace partials::index
