// The state of a weighted ordered-set aggregate: one group's values, each with how often it occurs.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "executor/tuptable.h"
#include "utils/tuplesort.h"
}

namespace partials {

// They are kept in the server's sorter, which spills to disk.
class SortedValues {
public:
    // The state of a final function's call, in order and before its first value; null if empty.
    static SortedValues *finished(FunctionCallInfo fcinfo);

    // The transition function.
    static Datum add(FunctionCallInfo fcinfo);

    int64 total_weight() const { return total_weight_; }

    // Moves to the next value, if there is one. Equal values are not joined.
    bool next();
    int64 weight() const;
    Datum value() const; // valid until the next move

    // A copy of the value at a rank, counted by weight from 0. Ranks must not go back.
    Datum at(int64 rank);

    Datum copy(Datum value) const;
    void release(Datum copy) const;
    bool equal(Datum left, Datum right) const;
    const FormData_pg_attribute &type() const;

private:
    struct Shape;

    static SortedValues *create(FunctionCallInfo fcinfo);
    static void close(Datum state);

    Shape *shape_;
    Tuplesortstate *sorter_;
    int64 total_weight_;
    int64 weight_read_;
    bool sorted_;
};

} // namespace partials
