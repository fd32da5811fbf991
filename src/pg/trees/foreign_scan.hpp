// What a foreign scan's plan node says about its tables.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "executor/executor.h"
#include "miscadmin.h"
}

namespace partials {

// Whose mapping postgres_fdw would use: a view's owner, or else the current user.
inline Oid connecting_user(const ForeignScan *scan, [[maybe_unused]] EState *estate) {
#if PG_VERSION_NUM >= 160000
    const Oid user = scan->checkAsUser;
#else
    const Oid user = exec_rt_fetch(bms_next_member(scan->fs_relids, -1), estate)->checkAsUser;
#endif
    return OidIsValid(user) ? user : GetUserId();
}

// Its range table indexes, without those of outer joins.
inline Bitmapset *scanned_tables(const ForeignScan *scan) {
#if PG_VERSION_NUM >= 160000
    return scan->fs_base_relids;
#else
    return scan->fs_relids;
#endif
}

} // namespace partials
