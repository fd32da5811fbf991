// The access method `partials`: what the server calls. The steps that comments here cite, and why
// they are enough, are in docs/architecture.md.
#pragma once

#include "index/summarizer.hpp"

extern "C" {
#include "access/genam.h"
#include "nodes/execnodes.h"
}

namespace partials::index {

void register_method(SummarizerMaker maker);

// What the next build will use.
BlockNumber pages_per_range_option(Relation index);

// build.cpp
IndexBuildResult *build(Relation table, Relation index, IndexInfo *info);
void build_empty(Relation index);
char *build_phase_name(int64 phase);

// insert.cpp
bool insert(Relation index, Datum *values, bool *nulls, ItemPointer row, Relation table,
            IndexUniqueCheck check, bool is_unchanged, IndexInfo *info);
void forget_cached_meta(Relation index);

// vacuum.cpp
IndexBulkDeleteResult *bulk_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *result,
                                   IndexBulkDeleteCallback is_dead, void *argument);
IndexBulkDeleteResult *vacuum_cleanup(IndexVacuumInfo *info, IndexBulkDeleteResult *result);

} // namespace partials::index
