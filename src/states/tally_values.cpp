#include "states/tally_values.hpp"

#include "core/numbers/ranks.hpp"
#include "pg/interval.hpp"

extern "C" {
#include "catalog/pg_type_d.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/json.h"
#include "utils/uuid.h"
}

namespace partials {
namespace {

void write_plain_string(std::string_view text, JsonWriter &out) {
    out.literal('"' + std::string(text) + '"');
}

// The parser ends every string with a zero byte.
const char *json_string(const JsonValue &json, StateKind kind) {
    if (json.type != JsonValue::Type::string)
        refuse_json(kind, "Each value must be a JSON string.", "Put it in double quotes.");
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

const char *date_text(const DateKey &key) {
    return JsonEncodeDateTime(nullptr, DateADTGetDatum(key.days), DATEOID, nullptr);
}

} // namespace

// ---- numeric

NumericKey long_numeric_key(NumericView value) {
    return guarded([&] {
        ContextWorkspace scratch;
        return NumericKey::from_view(value, scratch);
    });
}

Datum key_datum(const NumericKey &key) {
    return numeric_datum(key.value());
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

Datum interpolated_datum(const FloatKey &lower, const FloatKey &upper, double proportion) {
    return Float8GetDatum(proportion == 0 ? lower.value()
                                          : interpolate(lower.value(), upper.value(), proportion));
}

// ---- interval

IntervalKey interval_key(Datum datum) {
    return guarded([&] { return IntervalKey::from(interval_value(datum)); });
}

Datum key_datum(const IntervalKey &key) {
    return interval_datum({key.category(), key});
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

void key_from_json(const JsonValue &json, TextKey &key, Workspace & /*scratch*/) {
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
    return PointerGetDatum(ContextWorkspace().create<decltype(key.bytes())>(key.bytes()));
}

void key_to_json(const UuidKey &key, JsonWriter &out) {
    const Datum value = key_datum(key);
    write_plain_string(
        DatumGetCString(call_server([&] { return DirectFunctionCall1(uuid_out, value); })), out);
}

void key_from_json(const JsonValue &json, UuidKey &key, Workspace & /*scratch*/) {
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
void key_from_json(const JsonValue &json, DateKey &key, Workspace & /*scratch*/) {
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
