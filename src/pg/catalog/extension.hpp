// Finds this extension's SQL objects in the current database, whatever schema they are in.
#pragma once

#include <initializer_list>

#include "pg/server.hpp"

namespace partials {

// Both are invalid where the extension is not installed. They are cached.
Oid extension_oid();
Oid extension_schema();

// These raise an error if the object is missing.
Oid extension_table(const char *name);
Oid extension_function(const char *name, std::initializer_list<Oid> argument_types);

// A function that came after the first release: InvalidOid where the database is not yet updated.
Oid newer_extension_function(const char *name, std::initializer_list<Oid> argument_types);

// The function with exactly this signature, or InvalidOid.
Oid find_function(Oid schema, const char *name, std::initializer_list<Oid> argument_types);

} // namespace partials
