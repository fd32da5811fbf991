// partials_index_status(). It reads every summary that a query could, and so also checks them.
#include <algorithm>

#include "index/status.hpp"

#include "index/summaries.hpp"
#include "pg/executor/returned_rows.hpp"

extern "C" {
#include "access/genam.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xlog.h"
#include "catalog/index.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
}

namespace partials::index {

namespace {

// For each measure, its units in a day; 0 if it is not a date or a timestamp.
std::array<double, INDEX_MAX_KEYS> units_in_a_day(Relation index) {
    const Roles roles(index);
    std::array<double, INDEX_MAX_KEYS> units{};
    for (int column = 0, measure = 0; column < roles.count; ++column) {
        const Oid type = getBaseType(TupleDescAttr(RelationGetDescr(index), column)->atttypid);
        if (roles.of[column] != Role::key)
            units[measure++] = type == DATEOID                                  ? 1
                               : type == TIMESTAMPOID || type == TIMESTAMPTZOID ? USECS_PER_DAY
                                                                                : 0;
    }
    return units;
}

Status status_of(Relation table, Relation index) {
    Cells cells;
    Summaries summaries(table, index, cells);
    const auto day = units_in_a_day(index);
    Status status;
    status.pages_per_range = summaries.pages_per_range();
    status.pages = HeapPage(table, nullptr).blocks_in_use();
    for (uint64 range = 0; range * status.pages_per_range < status.pages; ++range) {
        CHECK_FOR_INTERRUPTS();
        const Entry entry = summaries.current_entry(range);
        status.unreduced_pages += entry.state == State::unreduced ? entry.covered.size() : 0;
        status.too_large_pages += entry.state == State::too_large ? entry.covered.size() : 0;
        if (entry.state != State::summarized || !summaries.load(range, entry))
            continue;
        status.usable.add(entry);
        for (size_t measure = 0; measure < day.size() && cells.count > 0; ++measure) {
            if (day[measure] == 0)
                continue;
            const MeasureColumns &times = cells.measures[measure];
            const double days =
                (static_cast<double>(times.max.greatest) - static_cast<double>(times.min.least)) /
                day[measure];
            status.spreads[measure].days += days;
            status.spreads[measure].straddling += std::min(days, 1.0);
        }
    }
    summaries.close();
    return status;
}

Datum text_array(const List *strings) {
    auto *texts = static_cast<Datum *>(palloc(sizeof(Datum) * list_length(strings)));
    for (int index = 0; index < list_length(strings); ++index)
        texts[index] = CStringGetTextDatum(nth<char>(strings, index));
    return PointerGetDatum(
        construct_array(texts, list_length(strings), TEXTOID, -1, false, TYPALIGN_INT));
}

HeapTuple status_row(TupleDesc shape, Relation table, Relation index) {
    const Status status = index->rd_index->indisvalid
                              ? status_of(table, index)
                              : Status{.pages = RelationGetNumberOfBlocks(table)};
    const Totals &usable = status.usable;
    const auto ratio = [](uint64 dividend, uint64 divisor) {
        return Float8GetDatum(static_cast<double>(dividend) /
                              static_cast<double>(std::max<uint64>(divisor, 1)));
    };
    std::array values{ObjectIdGetDatum(RelationGetRelid(index)),
                      Int64GetDatum(status.pages),
                      ratio(std::min<uint64>(usable.pages, status.pages), status.pages),
                      UInt64GetDatum(usable.ranges),
                      UInt64GetDatum(usable.rows),
                      UInt64GetDatum(usable.cells),
                      ratio(usable.rows, usable.cells),
                      Int64GetDatum(int64{RelationGetNumberOfBlocks(index)} * BLCKSZ),
                      text_array(advice_for(table, index, status))};
    std::array<bool, values.size()> nulls{};
    nulls[2] = status.pages == 0;
    nulls[6] = usable.cells == 0;
    return heap_form_tuple(shape, values.data(), nulls.data());
}

void check_right_to_read(Oid table) {
    if (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
        !has_privs_of_role(GetUserId(), ROLE_PG_STAT_SCAN_TABLES))
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(table));
}

[[noreturn]] void refuse_relation(Oid relation) {
    const char *name = get_rel_name(relation);
    if (name == nullptr)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("relation with OID %u does not exist", relation));
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a summary index", name),
            errhint("Name an index that was made with CREATE INDEX ... USING partials."));
}

// A table is locked before its index, as everywhere in the server.
void add_rows(List *&rows, TupleDesc shape, Oid index_oid, bool is_named) {
    check_stack_depth();
    const Oid table_oid = IndexGetRelation(index_oid, true);
    if (is_named && !OidIsValid(table_oid))
        refuse_relation(index_oid);
    if (is_named)
        check_right_to_read(table_oid);
    Relation table = OidIsValid(table_oid) ? try_table_open(table_oid, AccessShareLock) : nullptr;
    if (table == nullptr)
        return;
    Relation index = try_relation_open(index_oid, AccessShareLock);
    if (index == nullptr)
        return table_close(table, AccessShareLock);
    if (!is_summary_method(index->rd_rel->relam))
        refuse_relation(index_oid);
    if (RELATION_IS_OTHER_TEMP(index) || (!RelationIsPermanent(index) && RecoveryInProgress()))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot read index \"%s\" in this session", RelationGetRelationName(index)),
                errdetail("It is another session's temporary index, or unlogged on a standby."));

    if (index->rd_rel->relkind == RELKIND_PARTITIONED_INDEX) {
        const List *children = find_inheritance_children(index_oid, NoLock);
        for (int child = 0; child < list_length(children); ++child)
            add_rows(rows, shape, list_nth_oid(children, child), false);
    } else {
        rows = lappend(rows, status_row(shape, table, index));
    }
    index_close(index, AccessShareLock);
    table_close(table, AccessShareLock);
}

} // namespace

extern "C" {

PG_FUNCTION_INFO_V1(partials_index_status);
Datum partials_index_status(PG_FUNCTION_ARGS) {
    return next_returned_row(fcinfo, [&](TupleDesc shape) {
        List *rows = NIL;
        add_rows(rows, shape, PG_GETARG_OID(0), true);
        return rows;
    });
}
}

} // namespace partials::index
