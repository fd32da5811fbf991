// What a summary index groups by, and what it keeps for each group.
#pragma once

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

// `column` counts from 0, over the key columns and then the included ones.
Role role_of(Relation index, int column);

} // namespace partials::index
