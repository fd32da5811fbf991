// What postgres_fdw's options say that things are called on a foreign server.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "foreign/foreign.h"
}

namespace partials {

struct RemoteName {
    const char *schema;
    const char *table;

    const char *quoted() const;
};

RemoteName remote_name_of(Oid foreign_table);
const char *remote_column_name(Oid foreign_table, AttrNumber column);

// The OIDs of those of our extensions that the server is said to have.
List *listed_extensions(const ForeignServer *server);

} // namespace partials
