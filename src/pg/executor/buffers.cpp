#include "pg/executor/buffers.hpp"

extern "C" {
#include "storage/buf_internals.h"
#include "utils/rel.h"
}

namespace partials {

bool is_in_buffer_pool(Relation relation, BlockNumber block) {
    BufferTag tag;
#if PG_VERSION_NUM >= 160000
    InitBufferTag(&tag, &relation->rd_locator, MAIN_FORKNUM, block);
#else
    INIT_BUFFERTAG(tag, relation->rd_node, MAIN_FORKNUM, block);
#endif
    const uint32 hash = BufTableHashCode(&tag);
    LWLock *partition = BufMappingPartitionLock(hash);
    LWLockAcquire(partition, LW_SHARED);
    const bool is_there = BufTableLookup(&tag, hash) >= 0;
    LWLockRelease(partition);
    return is_there;
}

} // namespace partials
