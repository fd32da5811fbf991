// partials_check(): a row for each thing that is wrong with a table's shards.
#include <array>
#include <climits>
#include <cmath>

#include "check/checks.hpp"
#include "pg/executor/returned_rows.hpp"

extern "C" {
#include "access/relation.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
}

namespace partials::check {
namespace {

int milliseconds_in(Datum timeout) {
    const double milliseconds =
        1000 * DatumGetFloat8(OidFunctionCall2(F_DATE_PART_TEXT_INTERVAL,
                                               CStringGetTextDatum("epoch"), timeout));
    if (milliseconds < 1 || milliseconds > INT_MAX)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("timeout is out of range"),
                errdetail("It must be at least a millisecond, and at most 24 days."),
                errhint("Pass an interval such as '30 seconds'."));
    return static_cast<int>(std::lround(milliseconds));
}

bool can_have_shards(char kind) {
    return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
           kind == RELKIND_FOREIGN_TABLE || kind == RELKIND_VIEW;
}

void require_table(Oid relation) {
    const char *name = get_rel_name(relation);
    if (name == nullptr)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("relation with OID %u does not exist", relation));
    if (!can_have_shards(get_rel_relkind(relation)))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" cannot have shards", name),
                errhint("Name a partitioned table, a parent, a view or a foreign table."));
}

void require_right_to_read(Oid relation, bool reads_rows) {
    const char *name = get_rel_name(relation);
    if (pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
        aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(relation)), name);
    if (reads_rows && check_enable_rls(relation, InvalidOid, true) == RLS_ENABLED)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("cannot check the bounds of table \"%s\"", name),
                errdetail("That would reveal rows which row-level security hides."),
                errhint("Check it as its owner, or as a role with BYPASSRLS."));
}

List *relations_in_view(Oid view) {
    Relation relation = relation_open(view, AccessShareLock);
    List *relations = NIL;
    List *functions = NIL;
    bool has_policies = false;
    extract_query_dependencies(as_node(get_view_query(relation)), &relations, &functions,
                               &has_policies);
    relation_close(relation, NoLock);
    return relations;
}

struct Found {
    List *tables = NIL;
    List *read_through = NIL; // for each
};

// As in a query, the right to read a parent serves for its children. A view's does not serve for
// its tables, because their shards are asked as the caller and not as its owner.
Found foreign_tables_under(Oid named, bool reads_rows) {
    Found found;
    List *relations = list_make1_oid(named);
    for (int i = 0; i < list_length(relations); ++i) {
        const Oid relation = list_nth_oid(relations, i);
        if (!can_have_shards(get_rel_relkind(relation)))
            continue;
        require_right_to_read(relation, reads_rows);
        LockRelationOid(relation, AccessShareLock);
        if (get_rel_relkind(relation) == RELKIND_VIEW)
            relations = list_concat_unique_oid(relations, relations_in_view(relation));
        const List *family = find_all_inheritors(relation, AccessShareLock, nullptr);
        for (int member = 0; member < list_length(family); ++member)
            if (const Oid table = list_nth_oid(family, member);
                get_rel_relkind(table) == RELKIND_FOREIGN_TABLE &&
                !list_member_oid(found.tables, table))
                found = {lappend_oid(found.tables, table),
                         lappend_oid(found.read_through, relation)};
    }
    return found;
}

List *findings_of(Oid relation, bool with_bounds, int time_limit) {
    require_table(relation);
    const auto [tables, read_through] = foreign_tables_under(relation, with_bounds);
    EState *estate = CreateExecutorState();
    Survey survey(estate, time_limit);
    for (int i = 0; i < list_length(tables); ++i)
        survey.add_table(list_nth_oid(tables, i), list_nth_oid(read_through, i));
    if (tables == NIL)
        survey.report(nullptr, Severity::note, "not checked: the table has no foreign tables",
                      "Name the table whose partitions are foreign tables of postgres_fdw. Shards "
                      "of Citus are not checked.");
    check_servers(survey);
    check_replicas(survey);
    check_zones(survey);
    check_columns(survey);
    check_statistics(survey);
    if (with_bounds)
        check_bounds(survey);
    FreeExecutorState(estate);
    return survey.findings();
}

HeapTuple finding_row(TupleDesc shape, const Finding &finding) {
    constexpr std::array severities{"error", "warning", "note"};
    const bool is_ours = finding.server == nullptr;
    std::array values{DirectFunctionCall1(namein, CStringGetDatum(is_ours ? "" : finding.server)),
                      CStringGetTextDatum(severities[static_cast<int>(finding.severity)]),
                      CStringGetTextDatum(finding.text), CStringGetTextDatum(finding.hint)};
    std::array nulls{is_ours, false, false, false};
    return heap_form_tuple(shape, values.data(), nulls.data());
}

} // namespace

extern "C" {

PG_FUNCTION_INFO_V1(partials_check);
Datum partials_check(PG_FUNCTION_ARGS) {
    return next_returned_row(fcinfo, [&](TupleDesc shape) {
        List *rows = NIL;
        for (const Finding *finding : each<Finding>(findings_of(
                 PG_GETARG_OID(0), PG_GETARG_BOOL(1), milliseconds_in(PG_GETARG_DATUM(2)))))
            rows = lappend(rows, finding_row(shape, *finding));
        return rows;
    });
}
}

} // namespace partials::check
