#include "index/method.hpp"

#include "index/refresh.hpp"

extern "C" {
#include "access/amapi.h"
#include "access/reloptions.h"
#include "commands/vacuum.h"
#include "utils/rel.h"
}

namespace partials::index {

namespace {

struct Options {
    int32 varlena_header;
    int pages_per_range;
};

relopt_kind option_kind;

bytea *parse_options(Datum options, bool validate) {
    relopt_parse_elt option{};
    option.optname = "pages_per_range";
    option.opttype = RELOPT_TYPE_INT;
    option.offset = offsetof(Options, pages_per_range);
    return static_cast<bytea *>(
        build_reloptions(options, validate, option_kind, sizeof(Options), &option, 1));
}

// An operator class of this method has no members, so nothing in it can be wrong.
bool validate_class(Oid /*operator_class*/) {
    return true;
}

// The server plans no scan of an index that has no operators and whose first key is not optional.
void estimate_cost(PlannerInfo * /*root*/, IndexPath * /*path*/, double /*loops*/,
                   Cost * /*startup*/, Cost * /*total*/, Selectivity * /*selectivity*/,
                   double * /*correlation*/, double * /*pages*/) {
    elog(ERROR, "a summary index cannot be scanned for rows");
}

IndexAmRoutine *routine() {
    IndexAmRoutine *method = makeNode(IndexAmRoutine);
    method->amcanmulticol = true;
    method->amcaninclude = true;
    method->amusemaintenanceworkmem = true;
    // Summarizing runs the index's expressions, which need not be safe in a parallel worker.
    method->amparallelvacuumoptions = VACUUM_OPTION_NO_PARALLEL;
    // amsummarizing stays false: with it, a change to a measure could be a HOT update, and its old
    // version would be pruned without step 4.

    method->ambuild = build;
    method->ambuildempty = build_empty;
    method->ambuildphasename = build_phase_name;
    method->aminsert = insert;
    method->ambulkdelete = bulk_delete;
    method->amvacuumcleanup = vacuum_cleanup;
    method->amcostestimate = estimate_cost;
    method->amoptions = parse_options;
    method->amvalidate = validate_class;
    return method;
}

} // namespace

void register_method(SummarizerMaker maker) {
    summarize_with(maker);
    option_kind = add_reloption_kind();
    add_int_reloption(option_kind, "pages_per_range", "Heap pages that one summary covers",
                      default_pages_per_range, 1, max_pages_per_range, AccessExclusiveLock);
}

BlockNumber pages_per_range_option(Relation index) {
    const auto *options = reinterpret_cast<const Options *>(index->rd_options);
    return options != nullptr ? options->pages_per_range : default_pages_per_range;
}

extern "C" {

PG_FUNCTION_INFO_V1(partials_index_handler);
Datum partials_index_handler(FunctionCallInfo /*fcinfo*/) {
    PG_RETURN_POINTER(routine());
}
}

} // namespace partials::index
