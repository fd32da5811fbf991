// What a summary index groups by, and what it keeps for each group.
#pragma once

#include <array>

#include "pg/list.hpp"

extern "C" {
#include "utils/relcache.h"
}

namespace partials::index {

// What a cell holds for a column of the index. These numbers are stored.
enum class Role : uint8 {
    key = 1,
    counted = 2,  // how many values are not NULL
    time = 3,     // date, time, timestamp, timestamptz: the count and the extremes
    decimal = 4,  // integers and numeric: a numeric_summary
    floating = 5, // a float_summary
    interval = 6, // an interval_summary
};

Role role_of_measure(Oid type);

struct Measure {
    Expr *expression;
    Role role;
};

// The expressions are fresh copies over relation 1, simplified as the planner's are.
struct Definition {
    List *keys = NIL;      // Expr
    List *measures = NIL;  // Measure
    List *predicate = NIL; // clauses that must all hold
};

// True for the access method `partials`. It is cheap for the built-in ones.
bool is_summary_method(Oid access_method);

Definition definition_of(Relation index);

// The role of each column, the included ones last. Unlike the definition, this runs no user's code.
struct Roles {
    explicit Roles(Relation index);

    const Role *begin() const { return of.data(); }
    const Role *end() const { return of.data() + count; }

    // ALTER TABLE keeps an index when an included column becomes a type with the same bytes, as
    // from integer to oid. This tells whether the stored cells are still those of today's columns.
    uint32 shape() const;

    int count;
    std::array<Role, INDEX_MAX_KEYS> of{};
};

} // namespace partials::index
