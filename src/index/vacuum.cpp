// VACUUM: step 4 before it frees dead rows' places, and steps 1 and 2 at its end.
#include "index/directory.hpp"
#include "index/heap.hpp"
#include "index/method.hpp"
#include "index/refresh.hpp"
#include "pg/executor/access_method.hpp"

extern "C" {
#include "access/table.h"
#include "utils/rel.h"
}

namespace partials::index {

namespace {

IndexBulkDeleteResult *or_new(IndexBulkDeleteResult *result) {
    return result != nullptr ? result : palloc_copy(IndexBulkDeleteResult{});
}

} // namespace

// The index holds no row pointers, so it asks about none.
IndexBulkDeleteResult *bulk_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *result,
                                   IndexBulkDeleteCallback /*is_dead*/, void * /*argument*/) {
    Relation table = table_open(info->index->rd_index->indrelid, AccessShareLock);
    Meta meta = read_meta(info->index);
    Directory directory(info->index, meta);
    VisibilityMap map(table, meta.pages_per_range);
    for (uint64 range = 0; range < directory.size(); ++range) {
        pause_for_vacuum_cost();
        const PageSet covered = directory.read(range).covered;
        if (!covered.empty() && !covered.is_within(map.all_visible(range)))
            directory.drop(range);
    }
    map.close();
    directory.close();
    table_close(table, AccessShareLock);
    return or_new(result);
}

IndexBulkDeleteResult *vacuum_cleanup(IndexVacuumInfo *info, IndexBulkDeleteResult *result) {
    // Only a rebuild makes an index valid. This one may have failed on a row that is still there.
    if (info->analyze_only || !info->index->rd_index->indisvalid)
        return result;
    Relation table = table_open(info->index->rd_index->indrelid, AccessShareLock);
    const Refreshed refreshed = refresh(table, info->index, Occasion::vacuum, info->strategy);
    table_close(table, AccessShareLock);
    ereport(DEBUG1, errmsg_internal("index \"%s\": ranges redone: " UINT64_FORMAT,
                                    RelationGetRelationName(info->index), refreshed.ranges_redone));

    result = or_new(result);
    result->num_pages = RelationGetNumberOfBlocks(info->index);
    result->num_index_tuples = static_cast<double>(refreshed.totals.cells);
    return result;
}

} // namespace partials::index
