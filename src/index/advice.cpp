// The advice of partials_index_status(). It reads the catalog, and runs no user's code.
#include <algorithm>

#include "index/method.hpp"
#include "index/pages.hpp"
#include "index/status.hpp"
#include "pg/executor/access_method.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "pgtime.h"
#include "postmaster/autovacuum.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
}

namespace partials::index {

namespace {

// A smaller share of the table is not worth a word.
constexpr double notable_share = 0.02;

constexpr double advised_scale_factor = 0.005;

// Fewer rows for each cell than this, and reading cells gains little.
constexpr uint64 good_reduction = 10;

// A report by day then reads this share of the ranges from the heap.
constexpr double many_straddle = 0.25;

class Adviser {
public:
    Adviser(Relation table, Relation index, const Status &status)
        : table_(table), index_(index), status_(status), roles_(index),
          table_name_(sql_name_of(table)), index_name_(sql_name_of(index)) {}

    List *advise() {
        if (!index_->rd_index->indisvalid)
            return list_make1(psprintf("The index is not valid, so no query uses it. Unless it is "
                                       "still being built, run REINDEX INDEX %s.",
                                       index_name_));
        if (!all_visible_holds_for_every_snapshot())
            return list_make1(pstrdup("No query uses the index while old_snapshot_threshold is "
                                      "set. Set it to -1."));
        on_vacuum();
        on_keys();
        on_times();
        on_table_options();
        if (pages_per_range_option(index_) != status_.pages_per_range)
            add(psprintf("The new pages_per_range takes effect with REINDEX INDEX %s.",
                         index_name_));
        return advice_;
    }

private:
    const char *text_of(int column) const {
        return text_to_cstring(DatumGetTextPP(
            DirectFunctionCall3(pg_get_indexdef_ext, ObjectIdGetDatum(RelationGetRelid(index_)),
                                Int32GetDatum(column + 1), BoolGetDatum(true))));
    }

    void add(char *sentence) { advice_ = lappend(advice_, sentence); }

    double share(uint64 pages) const {
        return static_cast<double>(pages) / std::max<BlockNumber>(status_.pages, 1);
    }

    void on_vacuum() {
        const uint64 seen =
            status_.usable.pages + status_.unreduced_pages + status_.too_large_pages;
        if (status_.pages > 0 && seen == 0)
            add(psprintf("Nothing is summarized: the index covers only pages that VACUUM has found "
                         "visible to every transaction. Run VACUUM %s.",
                         table_name_));
        else if (status_.pages > 0 && 1 - share(seen) > notable_share)
            add(psprintf("%.0f%% of the pages are new or changed, or in a range with such a page. "
                         "Run VACUUM %s.",
                         100 * (1 - share(seen)), table_name_));
    }

    void on_keys() {
        if (share(status_.too_large_pages) > notable_share)
            add(psprintf("The cells of %.0f%% of the pages did not fit in memory. Raise "
                         "maintenance_work_mem or lower pages_per_range, and run REINDEX INDEX %s.",
                         100 * share(status_.too_large_pages), index_name_));
        const bool reduces_little = status_.usable.ranges > 1 &&
                                    status_.usable.cells * good_reduction > status_.usable.rows;
        if (share(status_.unreduced_pages) <= notable_share && !reduces_little)
            return;
        const int key = most_distinct_key();
        add(psprintf("The keys reduce too little: a range has too many cells, or too large ones, "
                     "for its rows. Drop or coarsen %s, move it to INCLUDE if reports only "
                     "aggregate it, or raise pages_per_range.",
                     key >= 0 ? psprintf("the key %s", text_of(key)) : "a key"));
    }

    // The only key, or the one that ANALYZE found the most values of; or -1.
    int most_distinct_key() const {
        const bool is_alone = std::ranges::count(roles_, Role::key) == 1;
        int best = -1;
        double most = is_alone ? -1 : 0;
        for (int column = 0; column < roles_.count; ++column) {
            const double values = roles_.of[column] == Role::key ? distinct_values(column) : -1;
            if (values == 0 && !is_alone)
                return -1;
            if (values > most) {
                best = column;
                most = values;
            }
        }
        return best;
    }

    // 0 if unknown.
    double distinct_values(int column) const {
        const AttrNumber in_table = index_->rd_index->indkey.values[column];
        HeapTuple row = SearchSysCache3(
            STATRELATTINH, ObjectIdGetDatum(RelationGetRelid(in_table != 0 ? table_ : index_)),
            Int16GetDatum(static_cast<int16>(in_table != 0 ? in_table : column + 1)),
            BoolGetDatum(false));
        if (!HeapTupleIsValid(row))
            return 0;
        const double values = reinterpret_cast<Form_pg_statistic>(GETSTRUCT(row))->stadistinct;
        ReleaseSysCache(row);
        return values >= 0 ? values : -values * std::max(table_->rd_rel->reltuples, 0.0F);
    }

    void on_times() {
        const Totals &usable = status_.usable;
        const auto ranges = static_cast<double>(usable.ranges);
        for (int column = 0, measure = 0; column < roles_.count && usable.ranges > 1; ++column) {
            if (roles_.of[column] == Role::key)
                continue;
            const TimeSpread &spread = status_.spreads[measure++];
            if (spread.straddling < many_straddle * ranges || is_in_a_key(column))
                continue;
            const double cells_by_day =
                static_cast<double>(usable.cells) * (1 + spread.days / ranges);
            const char *time = text_of(column);
            if (cells_by_day * good_reduction <= static_cast<double>(usable.rows))
                add(psprintf("Reports by day of %s read %.0f%% of the ranges from the table. For "
                             "those, add the key %s.",
                             time, 100 * spread.straddling / ranges, day_key(column, time)));
            else
                add(psprintf("A range spans too much of %s for reports by day. If you need those, "
                             "store the rows in its order, or lower pages_per_range.",
                             time));
        }
    }

    const char *day_key(int column, const char *time) const {
        const Oid type = getBaseType(TupleDescAttr(RelationGetDescr(index_), column)->atttypid);
        if (type == TIMESTAMPTZOID)
            return psprintf("((%s AT TIME ZONE %s)::date)", time,
                            quote_literal_cstr(pg_get_timezone_name(session_timezone)));
        return type == TIMESTAMPOID ? psprintf("(%s::date)", time) : time;
    }

    // Whether a key is, or is computed from, what this measure is.
    bool is_in_a_key(int measure) const {
        const Bitmapset *inputs = inputs_of(measure);
        for (int column = 0; column < roles_.count; ++column)
            if (roles_.of[column] == Role::key && bms_overlap(inputs, inputs_of(column)))
                return true;
        return false;
    }

    Bitmapset *inputs_of(int column) const {
        const int16 *in_table = index_->rd_index->indkey.values;
        if (in_table[column] != 0)
            return bms_make_singleton(in_table[column] - FirstLowInvalidHeapAttributeNumber);
        bool is_null = false;
        const Datum stored =
            SysCacheGetAttr(INDEXRELID, index_->rd_indextuple, Anum_pg_index_indexprs, &is_null);
        const auto *expressions =
            static_cast<const List *>(stringToNode(TextDatumGetCString(stored)));
        const auto number = static_cast<int>(std::count(in_table, in_table + column, 0));
        Bitmapset *inputs = nullptr;
        pull_varattnos(nth<Node>(expressions, number), 1, &inputs);
        return inputs;
    }

    void on_table_options() {
        const auto *options = reinterpret_cast<const StdRdOptions *>(table_->rd_options);
        if (options != nullptr &&
            options->vacuum_index_cleanup == STDRD_OPTION_VACUUM_INDEX_CLEANUP_OFF)
            add(psprintf("VACUUM never summarizes while the table's vacuum_index_cleanup is off. "
                         "Run ALTER TABLE %s SET (vacuum_index_cleanup = on).",
                         table_name_));
        if (status_.pages < large_table || RelationUsesLocalBuffers(table_))
            return;
        const auto in_effect = [&](double AutoVacOpts::*option, double setting) {
            return options != nullptr && options->autovacuum.*option >= 0
                       ? options->autovacuum.*option
                       : setting;
        };
        const double waits_for =
            std::max(in_effect(&AutoVacOpts::vacuum_scale_factor, autovacuum_vac_scale),
                     in_effect(&AutoVacOpts::vacuum_ins_scale_factor, autovacuum_vac_ins_scale));
        if (options != nullptr && !options->autovacuum.enabled)
            add(psprintf("Autovacuum is off for the table. Run VACUUM %s after each load.",
                         table_name_));
        else if (waits_for > notable_share)
            add(psprintf("Autovacuum waits until %.0f%% of the rows have changed. Run ALTER TABLE "
                         "%s SET (autovacuum_vacuum_insert_scale_factor = %g, "
                         "autovacuum_vacuum_scale_factor = %g).",
                         100 * waits_for, table_name_, advised_scale_factor, advised_scale_factor));
    }

    Relation table_;
    Relation index_;
    const Status &status_;
    Roles roles_;
    const char *table_name_;
    const char *index_name_;
    List *advice_ = NIL;
};

} // namespace

List *advice_for(Relation table, Relation index, const Status &status) {
    return Adviser(table, index, status).advise();
}

} // namespace partials::index
