// What follows from declaring a shard's column as another type than it has.
#pragma once

#include "pg/server.hpp"

namespace partials::check {

// A column's type, under any domains and arrays.
struct BaseType {
    Oid built_in;     // invalid for any other, whose OID differs between servers
    const char *name; // without its schema
    int32 modifier;
    bool is_array;
    bool is_enum;
};

enum class Conversion {
    none,
    harmless,  // to values and to plans
    widening,  // keeps every value, but hides the column from its indexes
    narrowing, // rounds, cuts or refuses some values
    other,
};

Conversion conversion_between(const BaseType &actual, const BaseType &declared);

} // namespace partials::check
