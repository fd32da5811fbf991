#include "index/definition.hpp"

#include "index/method.hpp"
#include "index/pages.hpp"

extern "C" {
#include "access/amapi.h"
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
}

namespace partials::index {

namespace {

bool is_measure_family(Oid family) {
    HeapTuple row = SearchSysCache1(OPFAMILYOID, ObjectIdGetDatum(family));
    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for operator family %u", family);
    const char *name = NameStr(reinterpret_cast<Form_pg_opfamily>(GETSTRUCT(row))->opfname);
    const bool is_measure = strcmp(name, "partials_measure_ops") == 0;
    ReleaseSysCache(row);
    return is_measure;
}

Expr *column_of(Oid table, AttrNumber column) {
    Oid type = InvalidOid;
    int32 modifier = -1;
    Oid collation = InvalidOid;
    get_atttypetypmodcoll(table, column, &type, &modifier, &collation);
    return as_expr(makeVar(1, column, type, modifier, collation, 0));
}

} // namespace

Role role_of_measure(Oid type) {
    switch (getBaseType(type)) {
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case NUMERICOID:
        return Role::decimal;
    case FLOAT4OID:
    case FLOAT8OID:
        return Role::floating;
    case INTERVALOID:
        return Role::interval;
    case DATEOID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return Role::time;
    default:
        return Role::counted;
    }
}

bool is_summary_method(Oid access_method) {
    if (access_method < FirstNormalObjectId)
        return false;
    const IndexAmRoutine *routine = GetIndexAmRoutineByAmId(access_method, true);
    return routine != nullptr && routine->ambuild == build;
}

Roles::Roles(Relation index) : count(IndexRelationGetNumberOfAttributes(index)) {
    for (int column = 0; column < count; ++column) {
        const bool is_key = column < IndexRelationGetNumberOfKeyAttributes(index) &&
                            !is_measure_family(index->rd_opfamily[column]);
        of[column] =
            is_key ? Role::key
                   : role_of_measure(TupleDescAttr(RelationGetDescr(index), column)->atttypid);
    }
}

uint32 Roles::shape() const {
    return checksum_of(0, of.data(), count);
}

Definition definition_of(Relation index) {
    const Roles roles(index);
    const List *expressions = RelationGetIndexExpressions(index);
    int next_expression = 0;
    Definition definition{.predicate = RelationGetIndexPredicate(index)};
    for (int column = 0; column < roles.count; ++column) {
        const AttrNumber in_table = index->rd_index->indkey.values[column];
        Expr *expression = in_table != 0 ? column_of(index->rd_index->indrelid, in_table)
                                         : nth<Expr>(expressions, next_expression++);
        if (roles.of[column] == Role::key)
            definition.keys = lappend(definition.keys, expression);
        else
            definition.measures =
                lappend(definition.measures, palloc_copy(Measure{expression, roles.of[column]}));
    }
    return definition;
}

} // namespace partials::index
