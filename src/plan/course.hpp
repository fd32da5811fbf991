// When a step of a bucket is sure to keep its argument's order, or to reverse it. Its results for
// the values between two others then lie between its results for those two.
//
// Unlike the lengths in buckets.hpp, these are promises. They hold where the argument and the
// result are finite at both ends, and times are far from overflow.
#pragma once

#include <optional>

#include "plan/buckets.hpp"

namespace partials {

// A conversion that a step makes in a time zone.
struct Conversion {
    enum class From : uint8 { nothing, instants, clock_times };

    From from = From::nothing;
    Expr *zone = nullptr;   // a constant; null for the session's
    bool may_change = true; // the offset need not be the same between the ends
};

struct Course {
    Expr *argument;

    // It must itself keep the times between the ends between theirs.
    Conversion conversion{};

    // In seconds, for a field that comes round again. The ends must be less than half of this
    // apart, and their results in the same order as they are.
    double period = unbounded;

    // A numeric quotient is rounded to 16 digits or more. The argument must have no more than that.
    bool needs_few_digits = false;

    // It makes an instant of a clock time again. Its results must pass `conversion` as well, and be
    // as far apart as the ends are.
    bool converts_back = false;
};

std::optional<Course> course_of(const Expr *expression);

// What a built-in comparison does to its operand of type `own`.
Conversion conversion_to_compare(Oid own, Oid other);

// True for a number or a time whose equal values have the same bytes, NaN and -0 aside. Only bucket
// steps are looked into.
bool has_one_form(const Expr *expression);

} // namespace partials
