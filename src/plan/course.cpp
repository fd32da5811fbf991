#include "plan/course.hpp"

#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

namespace partials {
namespace {

using From = Conversion::From;

// For a step that reads a field by its name, which is a constant; otherwise -1.
int field_of(const FunctionCall &call) {
    if (list_length(call.arguments) != 2)
        return -1;
    return time_field_code(TextDatumGetCString(nth<Const>(call.arguments, 0)->constvalue));
}

// Adding months puts the last days of a long one out of order.
std::optional<Course> course_of_adding(const Expr *span, Expr *time) {
    const auto *constant = reinterpret_cast<const Const *>(span);
    if (!IsA(span, Const) || constant->constisnull)
        return std::nullopt;
    const Interval *length = DatumGetIntervalP(constant->constvalue);
    if (length->month != 0)
        return std::nullopt;
    if (length->day == 0 || base_type_of(time) != TIMESTAMPTZOID)
        return Course{time};
    // Days are added on the clock. Any hours that came after would hide the instant that they gave.
    if (length->time != 0)
        return std::nullopt;
    return Course{
        .argument = time, .conversion = {From::instants, nullptr, false}, .converts_back = true};
}

std::optional<Course> course_of_move(const FunctionCall &call, Expr *argument) {
    switch (call.function) {
    case F_TIMESTAMP_TIMESTAMPTZ:
        return Course{argument, {From::instants}};
    case F_TIMESTAMPTZ_TIMESTAMP:
    case F_TIMESTAMPTZ_DATE:
        return Course{argument, {From::clock_times}};
    case F_TIMEZONE_TEXT_TIMESTAMPTZ:
        return Course{argument, {From::instants, nth<Expr>(call.arguments, 0)}};
    case F_TIMEZONE_TEXT_TIMESTAMP:
        return Course{argument, {From::clock_times, nth<Expr>(call.arguments, 0)}};
    case F_TIMEZONE_INTERVAL_TIMESTAMP:
    case F_TIMEZONE_INTERVAL_TIMESTAMPTZ:
        return Course{argument};
    case F_INTERVAL_MUL:
    case F_MUL_D_INTERVAL:
        return std::nullopt;
    default:
        for (const Expr *operand : each<Expr>(call.arguments))
            if (base_type_of(operand) == INTERVALOID)
                return course_of_adding(operand, argument);
        return Course{argument};
    }
}

// Below a day, a truncation keeps the offset that the time itself has.
Course course_of_rounding(const FunctionCall &call, const BucketStep &step) {
    const bool may_change = step.run >= SECS_PER_DAY;
    switch (call.function) {
    case F_DATE_TIMESTAMPTZ:
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
        return {step.argument, {From::instants, nullptr, may_change}};
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
        return {step.argument, {From::instants, nth<Expr>(call.arguments, 2), may_change}};
    default:
        return {step.argument};
    }
}

Course course_of_field(const FunctionCall &call, const BucketStep &step) {
    Course course{.argument = step.argument, .period = step.span / step.scale};
    if (base_type_of(step.argument) == TIMESTAMPTZOID && field_of(call) != DTK_EPOCH)
        course.conversion = {From::instants, nullptr, step.run >= SECS_PER_DAY};
    return course;
}

// True for an integer, and for a numeric whose values all have the same scale.
bool has_fixed_scale(const Expr *number) {
    number = without_relabeling(number);
    int32 modifier = exprTypmod(as_node(number));
    const Oid type = getBaseTypeAndTypmod(type_of(number), &modifier);
    if (type != NUMERICOID)
        return is_integer_type(type);
    if (modifier >= 0)
        return true;
    const std::optional<BucketStep> step = bucket_step(number);
    if (!step)
        return false;
    if (step->form == Form::reads_field)
        return field_of(function_call(number)) != DTK_JULIAN;
    return step->form == Form::rounds ||
           (step->form == Form::moves && has_fixed_scale(step->argument));
}

} // namespace

std::optional<Course> course_of(const Expr *expression) {
    const std::optional<BucketStep> step = bucket_step(expression);
    if (!step || base_type_of(step->argument) == INTERVALOID)
        return std::nullopt;
    const FunctionCall call = function_call(expression);
    switch (step->form) {
    case Form::moves:
        return course_of_move(call, step->argument);
    case Form::rounds:
        return course_of_rounding(call, *step);
    case Form::reads_field:
        return course_of_field(call, *step);
    case Form::divides:
        if (base_type_of(step->argument) != NUMERICOID)
            return Course{step->argument};
        if (has_fixed_scale(step->argument))
            return Course{.argument = step->argument, .needs_few_digits = true};
        break;
    case Form::prints:
    case Form::folds:
        break;
    }
    return std::nullopt;
}

Conversion conversion_to_compare(Oid own, Oid other) {
    return {other == TIMESTAMPTZOID && own != other ? From::clock_times : From::nothing};
}

bool has_one_form(const Expr *expression) {
    const Oid type = base_type_of(expression);
    return type == NUMERICOID ? has_fixed_scale(expression) : type != INTERVALOID;
}

} // namespace partials
