#include "exec/mirrors/witnesses.hpp"

extern "C" {
#include "access/table.h"
#include "miscadmin.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/partcache.h"
#include "utils/rel.h"
}

namespace partials::mirrors {
namespace {

// The index of the partition whose bounds hold the value, or -1.
int partition_of(PartitionKey key, PartitionBoundInfo bounds, Datum value) {
    bool is_equal = false;
    if (key->strategy == PARTITION_STRATEGY_HASH) {
        bool is_null = false;
        const uint64 hash =
            compute_partition_hash_value(1, key->partsupfunc, key->partcollation, &value, &is_null);
        return bounds->indexes[hash % bounds->nindexes];
    }
    if (key->strategy == PARTITION_STRATEGY_RANGE)
        return bounds
            ->indexes[1 + partition_range_datum_bsearch(key->partsupfunc, key->partcollation,
                                                        bounds, 1, &value, &is_equal)];
    const int offset =
        partition_list_bsearch(key->partsupfunc, key->partcollation, bounds, value, &is_equal);
    return offset >= 0 && is_equal ? bounds->indexes[offset] : -1;
}

// The bounds that this execution's pruning goes by, whatever is attached meanwhile.
PartitionDesc partitions_of(Relation table, EState *estate) {
    if (estate->es_partition_directory == nullptr)
        estate->es_partition_directory = CreatePartitionDirectory(estate->es_query_cxt, false);
    return PartitionDirectoryLookup(estate->es_partition_directory, table);
}

} // namespace

bool find_witnesses(const Entries &entries, int32 key_count, const PrunedTable &pruned,
                    EState *estate, Part *parts) {
    Relation table = table_open(pruned.table, AccessShareLock);
    PartitionKey key = RelationGetPartitionKey(table);
    const PartitionDescData *partitions = partitions_of(table, estate);
    const bool has_room = partitions->nparts < pruned.witnesses;
    const bool by_value = entries.columns[pruned.column].dimension.storage.by_value;
    // A hash leaves no key without a partition, unless one is missing.
    int wanted = partitions->nparts + (key->strategy == PARTITION_STRATEGY_HASH ? 0 : 1);
    if (!has_room || partitions->nparts == 0)
        wanted = 0;
    for (int32 entry = 0; entry < key_count && wanted > 0; ++entry) {
        CHECK_FOR_INTERRUPTS();
        const int index =
            partition_of(key, partitions->boundinfo, entries.key(entry, pruned.column));
        Part &part = parts[index + 1];
        if (part.is_present || (index < 0 && key->strategy == PARTITION_STRATEGY_HASH))
            continue;
        part = {entries.field(entry, pruned.column), true, by_value};
        --wanted;
    }
    table_close(table, NoLock);
    return has_room;
}

} // namespace partials::mirrors
