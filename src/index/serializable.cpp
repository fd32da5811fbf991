#include <utility>

#include "index/serializable.hpp"

#include "pg/executor/buffers.hpp"

extern "C" {
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "storage/predicate.h"
#include "utils/rel.h"
}

namespace partials::index {

namespace {

bool has_other_writers(Relation table) {
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, MyDatabaseId, RelationGetRelid(table));
    int writers = 0;
    pfree(GetLockConflicts(&tag, ShareLock, &writers));
    return writers > 0;
}

} // namespace

void SerializableRead::enter(uint32 range) {
    if (!std::exchange(has_predicate_lock_, true) && IsolationIsSerializable()) {
        PredicateLockRelation(table_, snapshot_);
        has_earlier_writers_ = has_other_writers(table_);
    }
    if (has_earlier_writers_)
        wait_for_writers(range);
}

// A page that a writer has locked is in the buffer pool, so no other is read.
void SerializableRead::wait_for_writers(uint32 range) {
    const PageSet all_visible = map_.all_visible(range);
    for (BlockNumber page = 0; page < pages_per_range_; ++page) {
        const BlockNumber block = range * pages_per_range_ + page;
        if (!all_visible.has(page) || !is_in_buffer_pool(table_, block))
            continue;
        const Buffer buffer = ReadBuffer(table_, block);
        LockBuffer(buffer, BUFFER_LOCK_SHARE);
        UnlockReleaseBuffer(buffer);
    }
}

} // namespace partials::index
