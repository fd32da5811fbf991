#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <string_view>

#include "plan/buckets.hpp"

#include "pg/catalog/locale.hpp"
#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

namespace partials {
namespace {

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();
constexpr double day = SECS_PER_DAY;
constexpr double year = DAYS_PER_YEAR * day;

// Beside the server's DTK_ codes.
constexpr int no_field = -1;
constexpr int second_of_day = -2;

struct TimeField {
    int code;
    double seconds;
    double values = unbounded; // before they repeat
};

constexpr std::array time_fields{
    TimeField{DTK_MICROSEC, 1e-6, 6e7},
    TimeField{DTK_MILLISEC, 1e-3, 6e4},
    TimeField{DTK_SECOND, 1, 60},
    TimeField{DTK_MINUTE, 60, 60},
    TimeField{DTK_HOUR, 3600, 24},
    TimeField{DTK_DAY, day, 31},
    TimeField{DTK_DOW, day, 7},
    TimeField{DTK_ISODOW, day, 7},
    TimeField{DTK_DOY, day, 366},
    TimeField{DTK_JULIAN, day},
    TimeField{DTK_WEEK, 7 * day, 53},
    TimeField{DTK_MONTH, year / 12, 12},
    TimeField{DTK_QUARTER, year / 4, 4},
    TimeField{DTK_YEAR, year},
    TimeField{DTK_ISOYEAR, year},
    TimeField{DTK_DECADE, 10 * year},
    TimeField{second_of_day, 1, day},
    TimeField{DTK_CENTURY, 100 * year},
    TimeField{DTK_MILLENNIUM, 1000 * year},
};

const TimeField *find_field(int code) {
    const auto *found = std::ranges::find(time_fields, code, &TimeField::code);
    return found != time_fields.end() ? found : nullptr;
}

// The patterns of to_char() that print a field, each before any that it starts with.
struct Pattern {
    std::string_view text;
    int field;
};

constexpr auto patterns = std::to_array<Pattern>({
    {"fm", no_field},     {"tm", no_field},        {"a.m.", no_field},   {"p.m.", no_field},
    {"am", no_field},     {"pm", no_field},        {"us", DTK_MICROSEC}, {"ff", DTK_MICROSEC},
    {"ms", DTK_MILLISEC}, {"ssss", second_of_day}, {"ss", DTK_SECOND},   {"mi", DTK_MINUTE},
    {"hh", DTK_HOUR},     {"day", DTK_DOW},        {"dy", DTK_DOW},      {"ddd", DTK_DOY},
    {"dd", DTK_DAY},      {"d", DTK_DOW},          {"iddd", DTK_DOY},    {"id", DTK_DOW},
    {"j", DTK_JULIAN},    {"iw", DTK_WEEK},        {"ww", DTK_WEEK},     {"w", DTK_WEEK},
    {"mon", DTK_MONTH},   {"mm", DTK_MONTH},       {"rm", DTK_MONTH},    {"q", DTK_QUARTER},
    {"y", DTK_YEAR},      {"i", DTK_ISOYEAR},      {"cc", DTK_CENTURY},
});

// A call of which only one argument reads the row.
struct Call {
    const List *arguments;
    int varying;
    Oid type;

    Expr *argument() const { return nth<Expr>(arguments, varying); }

    const Const *constant(int index) const {
        const Node *node = nth<Node>(arguments, index);
        const auto *value = reinterpret_cast<const Const *>(node);
        return IsA(node, Const) && !value->constisnull ? value : nullptr;
    }

    double number(int index) const {
        const Const *value = constant(index);
        return value != nullptr ? position_of(value->constvalue, value->consttype) : unknown;
    }

    double size(int index) const { return std::fabs(number(index)); }

    const char *word(int index) const {
        const Const *value = constant(index);
        return value != nullptr ? TextDatumGetCString(value->constvalue) : "";
    }
};

using Step = std::optional<BucketStep>;

Step shift(const Call &call) {
    return BucketStep{call.argument()};
}

Step days_between(const Call &call) {
    return BucketStep{.argument = call.argument(), .scale = 1 / day};
}

Step days_later(const Call &call) {
    return BucketStep{.argument = call.argument(), .scale = call.varying == 0 ? 1 : day};
}

Step product(const Call &call) {
    return BucketStep{.argument = call.argument(), .scale = call.size(1 - call.varying)};
}

Step quotient(const Call &call) {
    return BucketStep{.argument = call.argument(), .scale = 1 / call.size(1)};
}

Step whole_quotient(const Call &call) {
    return BucketStep{call.argument(), call.size(1), 1 / call.size(1)};
}

Step modulo(const Call &call) {
    return BucketStep{.argument = call.argument(),
                      .span = call.size(1),
                      .values = call.type != NUMERICOID ? call.size(1) : unbounded};
}

Step whole_number(const Call &call) {
    return BucketStep{call.argument(), 1};
}

Step to_digits(const Call &call) {
    return BucketStep{call.argument(), std::pow(10, -call.number(1))};
}

Step to_modifier(const Call &call) {
    if (call.constant(1) == nullptr)
        return std::nullopt;
    const NumericModifier declared(DatumGetInt32(call.constant(1)->constvalue));
    return BucketStep{call.argument(), std::pow(10, -declared.scale)};
}

Step equal_widths(const Call &call) {
    const double run = std::fabs(call.number(2) - call.number(1)) / call.number(3);
    return BucketStep{call.argument(), run, 1 / run, call.number(3) + 2, call.number(3) + 2};
}

Step listed_widths(const Call &call) {
    if (call.constant(1) == nullptr)
        return std::nullopt;
    const ArrayType *bounds = DatumGetArrayTypeP(call.constant(1)->constvalue);
    const double values = ArrayGetNItems(ARR_NDIM(bounds), ARR_DIMS(bounds)) + 1;
    return BucketStep{call.argument(), unknown, unknown, values, values};
}

Step sign(const Call &call) {
    return BucketStep{call.argument(), unknown, unknown, 3, 3};
}

Step calendar_day(const Call &call) {
    return BucketStep{call.argument(), day};
}

Step time_of_day(const Call &call) {
    return BucketStep{.argument = call.argument(), .span = day};
}

Step stride(const Call &call) {
    return BucketStep{call.argument(), call.size(0)};
}

Step truncation(const Call &call) {
    const TimeField *field = find_field(time_field_code(call.word(0)));
    return BucketStep{call.argument(), field != nullptr ? field->seconds : unknown};
}

Step extraction(const Call &call) {
    const int code = time_field_code(call.word(0));
    if (code == DTK_EPOCH)
        return shift(call);
    const TimeField *field = find_field(code);
    if (field == nullptr)
        return std::nullopt;
    BucketStep step{
        .argument = call.argument(), .scale = 1 / field->seconds, .span = field->values};
    if (code != DTK_MILLISEC && code != DTK_SECOND && code != DTK_JULIAN) { // which have fractions
        step.run = field->seconds;
        step.values = field->values;
    }
    return step;
}

Step formatting(const Call &call) {
    BucketStep step{.argument = call.argument(), .run = unknown, .scale = unknown, .values = 1};
    bool is_quoted = false;
    for (std::string_view rest = lowercase(call.word(1)); !rest.empty();) {
        const auto *pattern = std::ranges::find_if(
            patterns, [&](const Pattern &known) { return rest.starts_with(known.text); });
        is_quoted ^= rest.front() == '"';
        const bool matches = !is_quoted && pattern != patterns.end();
        if (const TimeField *field = matches ? find_field(pattern->field) : nullptr) {
            step.run = std::fmin(step.run, field->seconds);
            step.values *= field->values;
        }
        rest.remove_prefix(matches ? pattern->text.size() : 1);
    }
    return std::isnan(step.run) ? Step{} : step;
}

// The shortest time that a format may tell apart, wherever its patterns start and end.
double finest_printed(const char *format) {
    const char *text = lowercase(format);
    const auto has = [&](std::initializer_list<const char *> marks) {
        return std::ranges::any_of(marks, [&](const char *mark) { return strstr(text, mark); });
    };
    if (has({"ss", "ms", "us", "ff", "tz"}))
        return 0;
    if (has({"mi"}))
        return SECS_PER_MINUTE;
    return has({"hh", "am", "pm", "a.m.", "p.m."}) ? SECS_PER_HOUR : day;
}

constexpr int either = -1;

struct Kind {
    Step (*describe)(const Call &);
    Form form;
    int argument; // the one that may vary
    std::initializer_list<Oid> functions;
};

// clang-format off
const std::initializer_list<Kind> kinds{
    {truncation, Form::rounds, 1,
     {F_DATE_TRUNC_TEXT_TIMESTAMP, F_DATE_TRUNC_TEXT_TIMESTAMPTZ,
      F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, F_DATE_TRUNC_TEXT_INTERVAL}},
    {stride, Form::rounds, 1,
     {F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP, F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ}},
    {calendar_day, Form::rounds, 0, {F_DATE_TIMESTAMP, F_DATE_TIMESTAMPTZ}},
    {time_of_day, Form::reads_field, 0, {F_TIME_TIMESTAMP, F_TIME_TIMESTAMPTZ}},
    {extraction, Form::reads_field, 1,
     {F_EXTRACT_TEXT_DATE, F_EXTRACT_TEXT_TIME, F_EXTRACT_TEXT_TIMESTAMP,
      F_EXTRACT_TEXT_TIMESTAMPTZ, F_EXTRACT_TEXT_INTERVAL, F_DATE_PART_TEXT_DATE,
      F_DATE_PART_TEXT_TIME, F_DATE_PART_TEXT_TIMESTAMP, F_DATE_PART_TEXT_TIMESTAMPTZ,
      F_DATE_PART_TEXT_INTERVAL}},
    {formatting, Form::prints, 0, {F_TO_CHAR_TIMESTAMP_TEXT, F_TO_CHAR_TIMESTAMPTZ_TEXT}},
    {whole_number, Form::rounds, 0,
     {F_FLOOR_FLOAT8, F_FLOOR_NUMERIC, F_CEIL_FLOAT8, F_CEIL_NUMERIC, F_CEILING_FLOAT8,
      F_CEILING_NUMERIC, F_ROUND_FLOAT8, F_ROUND_NUMERIC, F_TRUNC_FLOAT8, F_TRUNC_NUMERIC,
      F_INT2_FLOAT4, F_INT2_FLOAT8, F_INT2_NUMERIC, F_INT4_FLOAT4, F_INT4_FLOAT8, F_INT4_NUMERIC,
      F_INT8_FLOAT4, F_INT8_FLOAT8, F_INT8_NUMERIC}},
    {to_digits, Form::rounds, 0,
     {F_ROUND_NUMERIC_INT4, F_TRUNC_NUMERIC_INT4, F_TIMESTAMP_TIMESTAMP_INT4,
      F_TIMESTAMPTZ_TIMESTAMPTZ_INT4}},
    {to_modifier, Form::rounds, 0, {F_NUMERIC_NUMERIC_INT4}},
    {equal_widths, Form::divides, 0,
     {F_WIDTH_BUCKET_FLOAT8_FLOAT8_FLOAT8_INT4, F_WIDTH_BUCKET_NUMERIC_NUMERIC_NUMERIC_INT4}},
    {listed_widths, Form::rounds, 0, {F_WIDTH_BUCKET_ANYCOMPATIBLE_ANYCOMPATIBLEARRAY}},
    {sign, Form::rounds, 0, {F_SIGN_FLOAT8, F_SIGN_NUMERIC}},
    {whole_quotient, Form::rounds, 0,
     {F_INT2DIV, F_INT24DIV, F_INT28DIV, F_INT42DIV, F_INT4DIV, F_INT48DIV, F_INT82DIV, F_INT84DIV,
      F_INT8DIV, F_DIV}},
    {quotient, Form::divides, 0,
     {F_FLOAT4DIV, F_FLOAT48DIV, F_FLOAT84DIV, F_FLOAT8DIV, F_NUMERIC_DIV, F_INTERVAL_DIV}},
    {modulo, Form::folds, 0,
     {F_INT2MOD, F_INT4MOD, F_INT8MOD, F_NUMERIC_MOD, F_MOD_INT2_INT2, F_MOD_INT4_INT4,
      F_MOD_INT8_INT8, F_MOD_NUMERIC_NUMERIC}},
    {product, Form::moves, either,
     {F_INT2MUL, F_INT24MUL, F_INT28MUL, F_INT42MUL, F_INT4MUL, F_INT48MUL, F_INT82MUL, F_INT84MUL,
      F_INT8MUL, F_FLOAT4MUL, F_FLOAT48MUL, F_FLOAT84MUL, F_FLOAT8MUL, F_NUMERIC_MUL,
      F_INTERVAL_MUL, F_MUL_D_INTERVAL}},
    {days_between, Form::moves, either, {F_DATE_MI}},
    {days_later, Form::moves, either, {F_DATE_PLI, F_DATE_MII}},
    // Sums and differences.
    {shift, Form::moves, either,
     {F_INT2PL, F_INT24PL, F_INT28PL, F_INT42PL, F_INT4PL, F_INT48PL, F_INT82PL, F_INT84PL,
      F_INT8PL, F_FLOAT4PL, F_FLOAT48PL, F_FLOAT84PL, F_FLOAT8PL, F_NUMERIC_ADD, F_INT2MI,
      F_INT24MI, F_INT28MI, F_INT42MI, F_INT4MI, F_INT48MI, F_INT82MI, F_INT84MI, F_INT8MI,
      F_FLOAT4MI, F_FLOAT48MI, F_FLOAT84MI, F_FLOAT8MI, F_NUMERIC_SUB, F_INT2UM, F_INT4UM, F_INT8UM,
      F_FLOAT4UM, F_FLOAT8UM, F_NUMERIC_UMINUS, F_DATE_PL_INTERVAL, F_DATE_MI_INTERVAL,
      F_TIMESTAMP_PL_INTERVAL, F_TIMESTAMP_MI_INTERVAL, F_TIMESTAMP_MI, F_TIMESTAMPTZ_PL_INTERVAL,
      F_TIMESTAMPTZ_MI_INTERVAL, F_TIMESTAMPTZ_MI, F_INTERVAL_PL, F_INTERVAL_MI}},
    // Casts that keep a value in its place.
    {shift, Form::moves, 0,
     {F_INT2_INT4, F_INT2_INT8, F_INT4_INT2, F_INT4_INT8, F_INT8_INT2, F_INT8_INT4, F_FLOAT4_INT2,
      F_FLOAT4_INT4, F_FLOAT4_INT8, F_FLOAT4_FLOAT8, F_FLOAT4_NUMERIC, F_FLOAT8_INT2, F_FLOAT8_INT4,
      F_FLOAT8_INT8, F_FLOAT8_FLOAT4, F_FLOAT8_NUMERIC, F_NUMERIC_INT2, F_NUMERIC_INT4,
      F_NUMERIC_INT8, F_NUMERIC_FLOAT4, F_NUMERIC_FLOAT8, F_TIMESTAMP_DATE, F_TIMESTAMP_TIMESTAMPTZ,
      F_TIMESTAMPTZ_DATE, F_TIMESTAMPTZ_TIMESTAMP, F_TO_TIMESTAMP_FLOAT8}},
    {shift, Form::moves, 1,
     {F_TIMEZONE_TEXT_TIMESTAMP, F_TIMEZONE_TEXT_TIMESTAMPTZ, F_TIMEZONE_INTERVAL_TIMESTAMP,
      F_TIMEZONE_INTERVAL_TIMESTAMPTZ}},
};
// clang-format on

const Kind *kind_of(Oid function) {
    for (const Kind &kind : kinds)
        if (std::ranges::find(kind.functions, function) != kind.functions.end())
            return &kind;
    return nullptr;
}

// x - x % n, the one bucket that reads its argument twice.
Step without_remainder(const Expr *expression, const List *operands) {
    if (!IsA(expression, OpExpr) || list_length(operands) != 2)
        return std::nullopt;
    const Expr *remainder = nth<Expr>(operands, 1);
    const FunctionCall inner = function_call(remainder);
    const Kind *kind = kind_of(inner.function);
    if (kind == nullptr || kind->describe != modulo ||
        !equal(linitial(inner.arguments), linitial(operands)) ||
        strcmp(get_opname(reinterpret_cast<const OpExpr *>(expression)->opno), "-") != 0)
        return std::nullopt;
    const Step folded = bucket_step(remainder);
    return folded
               ? BucketStep{.argument = folded->argument, .run = folded->span, .form = Form::moves}
               : Step{};
}

} // namespace

std::optional<BucketStep> bucket_step(const Expr *expression) {
    const auto [function, arguments] = function_call(expression);
    const Kind *kind = kind_of(function);
    if (kind == nullptr)
        return std::nullopt;
    int varying = either;
    for (int index = 0; index < list_length(arguments); ++index) {
        if (!contain_var_clause(nth<Node>(arguments, index)))
            continue;
        if (varying != either)
            return without_remainder(expression, arguments);
        varying = index;
    }
    if (varying == either || (kind->argument != either && kind->argument != varying))
        return std::nullopt;
    Step step = kind->describe({arguments, varying, type_of(expression)});
    if (step)
        step->form = kind->form;
    return step;
}

int64 clock_grain(const Expr *expression) {
    const Step step = bucket_step(expression);
    if (!step || !(step->run > 0))
        return 0;
    const auto [function, arguments] = function_call(expression);
    const auto describe = kind_of(function)->describe;
    const Oid type = base_type_of(step->argument);
    if ((type != TIMESTAMPOID && type != TIMESTAMPTZOID) ||
        (describe != truncation && describe != extraction && describe != formatting))
        return 0;
    const double seconds =
        describe == formatting ? finest_printed(Call{arguments, 0, type}.word(1)) : step->run;
    return std::llround(std::min(seconds, day) * USECS_PER_SEC);
}

const char *printed_unit(const Expr *expression) {
    const char *format = lowercase(Call{function_call(expression).arguments, 0, TEXTOID}.word(1));
    const double seconds = finest_printed(format);
    if (seconds == 0 || strstr(format, "of") != nullptr)
        return nullptr;
    if (seconds < day)
        return seconds < SECS_PER_HOUR ? "minute" : "hour";
    return strpbrk(format, "dwji") != nullptr ? "day" : "month";
}

double position_of(Datum value, Oid type) {
    switch (type) {
    case INT2OID:
        return DatumGetInt16(value);
    case INT4OID:
        return DatumGetInt32(value);
    case INT8OID:
        return static_cast<double>(DatumGetInt64(value));
    case FLOAT4OID:
        return DatumGetFloat4(value);
    case FLOAT8OID:
        return DatumGetFloat8(value);
    case NUMERICOID:
        return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
    case DATEOID:
        return DatumGetDateADT(value) * day;
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return static_cast<double>(DatumGetInt64(value)) / USECS_PER_SEC;
    case INTERVALOID: {
        const Interval *span = DatumGetIntervalP(value);
        return span->month * year / 12 + span->day * day +
               static_cast<double>(span->time) / USECS_PER_SEC;
    }
    default:
        return unknown;
    }
}

int time_field_code(const char *field) {
    int code = 0;
    int kind = DecodeUnits(0, lowercase(field), &code);
    if (kind == UNKNOWN_FIELD)
        kind = DecodeSpecial(0, lowercase(field), &code);
    return kind == UNITS || kind == RESERV ? code : no_field;
}

} // namespace partials
