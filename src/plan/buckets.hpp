// The one description of buckets: calls that are constant over runs of one argument, as date_trunc
// is. The calls that shift, scale or fold their argument are here too, since buckets are built from
// them: floor(extract(epoch FROM at) / 60) is three steps.
//
// Numbers are measured as they are, and times in seconds. A length is nominal: months differ, and
// so do the days on which a zone's offset changes.
#pragma once

#include <limits>
#include <optional>

#include "pg/server.hpp"

namespace partials {

constexpr double unbounded = std::numeric_limits<double>::infinity();

// How a call's result follows its argument. plan/course.hpp says what that promises.
enum class Form : uint8 {
    moves,       // by a sum, a product or a cast
    rounds,      // to a multiple of something
    divides,     // and rounds the quotient to some digits
    reads_field, // of a time
    prints,
    folds,
};

// What a call makes of the one argument that changes from row to row. A measure is NaN if it
// depends on a parameter.
struct BucketStep {
    Expr *argument;
    double run = 0;            // over which the result is constant; 0 if it follows every change
    double scale = 1;          // how far the result moves as the argument moves by 1
    double span = unbounded;   // of all the results
    double values = unbounded; // how many results there can be
    Form form = Form::folds;
};

std::optional<BucketStep> bucket_step(const Expr *expression);

// For a call that reads fields of a timestamp: a day, or a part of one, in microseconds, such that
// the result is the same throughout each of them on the clock, at one offset. Unlike a run, this is
// a promise. It is 0 for any other expression.
int64 clock_grain(const Expr *expression);

// For a call that prints a timestamp: a unit of date_trunc() throughout which the result is the
// same, at any offset; or null.
const char *printed_unit(const Expr *expression);

// Where a number or a time lies. NaN for other types.
double position_of(Datum value, Oid type);

// The DTK_ code of a field such as "hour", or -1.
int time_field_code(const char *field);

} // namespace partials
