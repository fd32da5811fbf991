#include "pg/catalog/extension_table.hpp"

#include "pg/catalog/extension.hpp"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/rel.h"
}

namespace partials {

ExtensionTable::ExtensionTable(const char *name, Access access)
    : table_(table_open(extension_table(name),
                        access == Access::write ? ShareRowExclusiveLock : AccessShareLock)),
      access_(access) {}

void ExtensionTable::close() {
    table_close(table_, access_ == Access::write ? NoLock : AccessShareLock);
    if (access_ == Access::write)
        CommandCounterIncrement();
}

List *ExtensionTable::rows() const {
    SysScanDesc scan = systable_beginscan(table_, InvalidOid, false, nullptr, 0, nullptr);
    List *rows = NIL;
    while (HeapTuple row = systable_getnext(scan))
        rows = lappend(rows, heap_copytuple(row));
    systable_endscan(scan);
    return rows;
}

List *ExtensionTable::rows_named(const char *index_name, const char *name) const {
    NameData padded;
    namestrcpy(&padded, name);
    ScanKeyData key;
    ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_NAMEEQ, NameGetDatum(&padded));
    Relation index = index_open(extension_table(index_name), AccessShareLock);
    SysScanDesc scan = systable_beginscan_ordered(table_, index, nullptr, 1, &key);
    List *rows = NIL;
    while (HeapTuple row = systable_getnext_ordered(scan, ForwardScanDirection))
        rows = lappend(rows, heap_copytuple(row));
    systable_endscan_ordered(scan);
    index_close(index, AccessShareLock);
    return rows;
}

const char *ExtensionTable::text_in(HeapTuple row, int column) const {
    bool is_null = false;
    const Datum value = heap_getattr(row, column + 1, RelationGetDescr(table_), &is_null);
    return is_null ? "" : text_to_cstring(DatumGetTextPP(value));
}

void ExtensionTable::insert(const Datum *values) {
    TupleDesc columns = RelationGetDescr(table_);
    auto *nulls = static_cast<bool *>(palloc0(columns->natts * sizeof(bool)));
    CatalogTupleInsert(table_, heap_form_tuple(columns, const_cast<Datum *>(values), nulls));
}

void ExtensionTable::update(HeapTuple changed_row) {
    CatalogTupleUpdate(table_, &changed_row->t_self, changed_row);
}

void ExtensionTable::remove(HeapTuple row) {
    CatalogTupleDelete(table_, &row->t_self);
}

void ExtensionTable::invalidate_plans() {
    CacheInvalidateRelcache(table_);
}

} // namespace partials
