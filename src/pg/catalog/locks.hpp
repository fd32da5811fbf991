// The locks that this session holds.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "miscadmin.h"
#include "storage/lock.h"
}

namespace partials {

inline bool holds_lock(Oid relation, LOCKMODE weakest) {
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, MyDatabaseId, relation);
#if PG_VERSION_NUM >= 170000
    return LockHeldByMe(&tag, weakest, true);
#else
    for (LOCKMODE mode = weakest; mode <= MaxLockMode; ++mode)
        if (LockHeldByMe(&tag, mode))
            return true;
    return false;
#endif
}

} // namespace partials
