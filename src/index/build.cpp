// CREATE INDEX and REINDEX: an empty index, and then what a vacuum would do to it.
#include "index/method.hpp"
#include "index/pages.hpp"
#include "index/refresh.hpp"
#include "index/status.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "access/tableam.h"
#include "catalog/catalog.h"
#include "commands/progress.h"
#include "pgstat.h"
#include "utils/rel.h"
}

namespace partials::index {

namespace {

constexpr int64 summarizing_phase = PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE + 1;

[[noreturn]] void refuse(Relation table, const char *detail, const char *hint) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot build this summary index on \"%s\"", RelationGetRelationName(table)),
            errdetail_internal("%s", detail), errhint("%s", hint));
}

void check_definition(Relation table, const IndexInfo *info) {
    if (table->rd_tableam != GetHeapamTableAmRoutine())
        refuse(table, "A summary index rests on the visibility map, which only a heap table has.",
               "Use the table access method heap.");
    if (IsCatalogRelation(table))
        refuse(table, "The server changes a system catalog without telling its indexes.",
               "Index a copy of it.");
    const auto is_whole_row = [](Node *node) {
        return IsA(node, Var) && castNode(Var, node)->varattno == InvalidAttrNumber;
    };
    if (any_node(as_node(info->ii_Expressions), is_whole_row) ||
        any_node(as_node(info->ii_Predicate), is_whole_row))
        refuse(table, "It refers to the whole row, which ALTER TABLE changes without a write.",
               "Name the columns instead.");
}

// Autovacuum may not come for long, and after CLUSTER or VACUUM FULL it sees no need to.
void suggest_vacuum(Relation table, Relation index, const Refreshed &built) {
    if (built.pages >= large_table && built.pages_covered < built.pages / 2)
        ereport(NOTICE,
                errmsg("summary index \"%s\" covers only %d%% of its table",
                       RelationGetRelationName(index),
                       static_cast<int>(100 * built.pages_covered / built.pages)),
                errdetail("It covers pages that VACUUM has found visible to every transaction."),
                errhint("Run VACUUM %s.", sql_name_of(table)));
}

// The usual cause is a measure among the keys.
void suggest_other_keys(Relation index, const Refreshed &built) {
    const uint64 pages_lost = built.pages_covered - built.totals.pages;
    if (built.pages >= large_table && pages_lost > built.pages / 2)
        ereport(NOTICE,
                errmsg("summary index \"%s\" stores nothing for %d%% of its table",
                       RelationGetRelationName(index),
                       static_cast<int>(100 * pages_lost / built.pages)),
                errdetail("Its keys give a range too many cells, or too large ones."),
                errhint("Put the columns that reports aggregate in INCLUDE, not among the keys. "
                        "partials_index_status() has more advice."));
}

Meta empty_meta(Relation index) {
    Meta meta{};
    meta.pages_per_range = pages_per_range_option(index);
    meta.shape = Roles(index).shape();
    return meta;
}

} // namespace

IndexBuildResult *build(Relation table, Relation index, IndexInfo *info) {
    check_definition(table, info);
    forget_cached_meta(index);
    start_fork(index, MAIN_FORKNUM, empty_meta(index));
    pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, summarizing_phase);
    BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKREAD);
    const Refreshed built = refresh(table, index, Occasion::build, strategy);
    FreeAccessStrategy(strategy);
    suggest_vacuum(table, index, built);
    suggest_other_keys(index, built);
    return palloc_copy(IndexBuildResult{static_cast<double>(built.rows_read),
                                        static_cast<double>(built.totals.cells)});
}

void build_empty(Relation index) {
    start_fork(index, INIT_FORKNUM, empty_meta(index));
}

char *build_phase_name(int64 phase) {
    if (phase == PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE)
        return pstrdup("initializing");
    return phase == summarizing_phase ? pstrdup("summarizing table") : nullptr;
}

} // namespace partials::index
