#include "states/tally_values.hpp"

#include "core/dyadic.hpp"
#include "core/tally_ranks.hpp"

extern "C" {
#include "catalog/pg_type_d.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/json.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"
}

namespace partials {
namespace {

// JSON has no such numbers, so they are strings.
constexpr std::pair<Category, const char *> special_names[] = {
    {Category::negative_infinity, "-Infinity"},
    {Category::positive_infinity, "Infinity"},
    {Category::nan, "NaN"},
};

void write_plain_string(std::string_view text, JsonWriter &out) {
    out.literal('"' + std::string(text) + '"');
}

void write_special(Category category, JsonWriter &out) {
    for (const auto &[special, name] : special_names)
        if (special == category)
            write_plain_string(name, out);
}

Category category_of(const JsonValue &json) {
    for (const auto &[special, name] : special_names)
        if (json.type == JsonValue::Type::string && pg_strcasecmp(json.text.data(), name) == 0)
            return special;
    return Category::finite;
}

// The parser ends every string with a zero byte.
const char *json_string(const JsonValue &json, StateKind kind) {
    if (json.type != JsonValue::Type::string)
        refuse_json(kind, "Each value must be a JSON string.");
    return json.text.data(); // NOLINT(bugprone-suspicious-stringview-data-usage)
}

// `convert` is pg_server_to_any or pg_any_to_server.
std::string_view recoded(std::string_view text, char *(*convert)(const char *, int, int)) {
    if (GetDatabaseEncoding() == PG_UTF8)
        return text;
    const char *result = convert(text.data(), static_cast<int>(text.size()), PG_UTF8);
    return result == text.data() ? text : result;
}

std::string_view in_database_encoding(const TextKey &key) {
    return call_server([&] { return recoded(key.tail(), pg_any_to_server); });
}

// The server stores infinite intervals so from version 17 on.
constexpr IntervalKey negative_infinite_interval{INT32_MIN, INT32_MIN, INT64_MIN};
constexpr IntervalKey infinite_interval{INT32_MAX, INT32_MAX, INT64_MAX};

Category category_of(const IntervalKey &key) {
    return key == infinite_interval            ? Category::positive_infinity
           : key == negative_infinite_interval ? Category::negative_infinity
                                               : Category::finite;
}

// An older server would take those for finite, and so misread a tally from a newer one.
void check_interval(const IntervalKey &key) {
    if (PG_VERSION_NUM < 170000 && category_of(key) != Category::finite)
        throw Error(sqlstate::datetime_overflow, "interval out of range",
                    "An interval_tally keeps the least and the greatest interval for the "
                    "infinities, which this server does not have.",
                    "Use PostgreSQL 17 or later.");
}

template <typename T>
T *allocated(const T &value) {
    return ContextWorkspace().create<T>(value);
}

const char *date_text(const DateKey &key) {
    return JsonEncodeDateTime(nullptr, DateADTGetDatum(key.days), DATEOID, nullptr);
}

} // namespace

// ---- numeric

Datum key_datum(const NumericKey &key) {
    return numeric_datum(key.value());
}

void key_to_json(const NumericKey &key, JsonWriter &out) {
    if (const Extended<Decimal> number = key.value(); number.is_finite())
        out.literal(decimal_text(number.value));
    else
        write_special(number.category, out);
}

void key_from_json(const JsonValue &json, NumericKey &key) {
    if (category_of(json) != Category::finite) {
        key = NumericKey(category_of(json));
        return;
    }
    ContextWorkspace scratch;
    const std::optional<Decimal> number = parse_decimal(json_number(json, NumericKey::kind));
    const auto parsed = number ? NumericKey::from_decimal(*number, scratch) : std::nullopt;
    if (!parsed)
        refuse_json_number(json, NumericKey::kind);
    key = *parsed;
}

Datum interpolated_datum(const NumericKey &lower, const NumericKey &upper, double proportion) {
    const auto as_float = [](const NumericKey &key) {
        const Datum number = key_datum(key);
        return FloatKey(DatumGetFloat8(
            call_server([&] { return DirectFunctionCall1(numeric_float8, number); })));
    };
    return interpolated_datum(as_float(lower), as_float(upper), proportion);
}

// ---- double precision

Datum key_datum(const FloatKey &key) {
    return Float8GetDatum(key.value());
}

void key_to_json(const FloatKey &key, JsonWriter &out) {
    if (std::isfinite(key.value()))
        out.literal(double_text(key.value()));
    else
        write_special(category_of(key.value()), out);
}

void key_from_json(const JsonValue &json, FloatKey &key) {
    const std::optional<double> number = category_of(json) != Category::finite
                                             ? to_double({category_of(json)})
                                             : parse_double(json_number(json, FloatKey::kind));
    if (!number)
        refuse_json_number(json, FloatKey::kind);
    key = FloatKey(*number);
}

Datum interpolated_datum(const FloatKey &lower, const FloatKey &upper, double proportion) {
    return Float8GetDatum(proportion == 0 ? lower.value()
                                          : interpolate(lower.value(), upper.value(), proportion));
}

// ---- interval

IntervalKey interval_key(Datum datum) {
    const Interval *value = DatumGetIntervalP(datum);
    const IntervalKey key{value->month, value->day, value->time};
    guarded([&] { check_interval(key); });
    return key;
}

Datum key_datum(const IntervalKey &key) {
    return IntervalPGetDatum(allocated(Interval{key.microseconds, key.days, key.months}));
}

void key_to_json(const IntervalKey &key, JsonWriter &out) {
    if (category_of(key) != Category::finite) {
        write_special(category_of(key), out);
        return;
    }
    out.open('{').key("months").number(key.months).key("days").number(key.days);
    out.key("microseconds").number(key.microseconds).close('}');
}

void key_from_json(const JsonValue &json, IntervalKey &key) {
    if (const Category category = category_of(json);
        category != Category::finite && category != Category::nan) {
        key = category == Category::positive_infinity ? infinite_interval
                                                      : negative_infinite_interval;
        return;
    }
    if (json.type != JsonValue::Type::object)
        refuse_json(IntervalKey::kind, "Each value must be a JSON object.",
                    R"(Write an interval as {"months": 0, "days": 1, "microseconds": 0}.)");
    const JsonObject fields(json, IntervalKey::kind, {"months", "days", "microseconds"});
    const auto field = [&](std::string_view name, int bits) {
        const JsonValue *value = fields.find(name);
        return value != nullptr ? json_whole(*value, IntervalKey::kind, bits) : 0;
    };
    key = {static_cast<int32_t>(field("months", 31)), static_cast<int32_t>(field("days", 31)),
           static_cast<int64_t>(field("microseconds", 63))};
}

void check_key(const IntervalKey &key, const ByteReader & /*in*/) {
    check_interval(key);
}

Datum interpolated_datum(const IntervalKey &lower, const IntervalKey &upper, double proportion) {
    const Datum from = key_datum(lower);
    const Datum to = key_datum(upper);
    if (proportion == 0)
        return from;
    return call_server([&] {
        const Datum distance = DirectFunctionCall2(interval_mi, to, from);
        const Datum part = DirectFunctionCall2(interval_mul, distance, Float8GetDatum(proportion));
        return DirectFunctionCall2(interval_pl, part, from);
    });
}

// ---- text

TextKey text_key(Datum datum) {
    return TextKey(recoded(as_text(varlena_bytes(datum)), pg_server_to_any));
}

Datum key_datum(const TextKey &key) {
    return varlena_datum(as_bytes(in_database_encoding(key)));
}

void key_to_json(const TextKey &key, JsonWriter &out) {
    const std::string text(in_database_encoding(key));
    StringInfoData quoted;
    call_server([&] {
        initStringInfo(&quoted);
        escape_json(&quoted, text.c_str());
    });
    out.literal(quoted.data);
    pfree(quoted.data);
}

void key_from_json(const JsonValue &json, TextKey &key) {
    const char *text = json_string(json, TextKey::kind);
    key = TextKey(call_server([&] { return recoded(text, pg_server_to_any); }));
}

// Text that this database's encoding cannot spell would make the tally impossible to dump.
void check_key(const TextKey &key, const ByteReader &in) {
    const auto length = static_cast<int>(key.tail().size());
    if (pg_encoding_verifymbstr(PG_UTF8, key.tail().data(), length) != length)
        in.refuse("A value is not UTF-8, or holds a zero byte.");
    if (GetDatabaseEncoding() != PG_UTF8)
        in_database_encoding(key);
}

// ---- uuid

UuidKey uuid_key(Datum datum) {
    return UuidKey::from_bytes(DatumGetUUIDP(datum)->data);
}

Datum key_datum(const UuidKey &key) {
    return PointerGetDatum(allocated(key.bytes()));
}

void key_to_json(const UuidKey &key, JsonWriter &out) {
    const Datum value = key_datum(key);
    write_plain_string(
        DatumGetCString(call_server([&] { return DirectFunctionCall1(uuid_out, value); })), out);
}

void key_from_json(const JsonValue &json, UuidKey &key) {
    const char *text = json_string(json, UuidKey::kind);
    key =
        uuid_key(call_server([&] { return DirectFunctionCall1(uuid_in, CStringGetDatum(text)); }));
}

// ---- date

Datum key_datum(const DateKey &key) {
    return DateADTGetDatum(key.days);
}

void key_to_json(const DateKey &key, JsonWriter &out) {
    write_plain_string(call_server([&] { return date_text(key); }), out);
}

// Any other spelling could depend on DateStyle, or on the day on which it is read.
void key_from_json(const JsonValue &json, DateKey &key) {
    const char *text = json_string(json, DateKey::kind);
    const bool is_iso = call_server([&] {
        key.days = DatumGetDateADT(DirectFunctionCall1(date_in, CStringGetDatum(text)));
        return pg_strcasecmp(text, date_text(key)) == 0;
    });
    if (!is_iso)
        refuse_json(DateKey::kind, "The date \"" + std::string(text) + "\" is not in ISO form.",
                    "Write dates as YYYY-MM-DD.");
}

} // namespace partials
