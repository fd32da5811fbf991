// The extension's tables of declarations, which it treats as the server treats its catalogs: it
// needs no privilege on them, and sees their latest committed rows whatever its snapshot.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "access/htup.h"
#include "utils/relcache.h"
}

namespace partials {

class ExtensionTable {
public:
    // Writers take turns until their transactions end.
    enum class Access { read, write };

    ExtensionTable(const char *name, Access access);

    // Makes changes visible to the rest of the transaction. After an error the server closes it.
    void close();

    // Copies of all rows; or, in the index's order, of those whose first column is this name.
    List *rows() const;
    List *rows_named(const char *index_name, const char *name) const;

    // A column of type text, counted from 0. NULL reads as empty.
    const char *text_in(HeapTuple row, int column) const;

    // No value is NULL.
    void insert(const Datum *values);
    void update(HeapTuple changed_row);
    void remove(HeapTuple row);

    // Has every session remake the plans that depend on the table.
    void invalidate_plans();

private:
    Relation table_;
    Access access_;
};

} // namespace partials
