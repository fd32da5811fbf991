#include "core/tallies/json.hpp"

#include "core/numbers/decimal.hpp"
#include "core/numbers/dyadic.hpp"

namespace partials {
namespace {

constexpr const char *entries_hint = R"(Write "entries": [[value, count], ...].)";

// JSON has no such numbers, so they are strings.
constexpr std::array<std::pair<Category, std::string_view>, 3> special_names{{
    {Category::negative_infinity, "-Infinity"},
    {Category::positive_infinity, "Infinity"},
    {Category::nan, "NaN"},
}};

void write_special(Category category, JsonWriter &out) {
    for (const auto &[special, name] : special_names)
        if (special == category)
            out.literal('"' + std::string(name) + '"');
}

Category category_of(const JsonValue &json) {
    const auto lower = [](char letter) { return letter >= 'A' ? letter | 0x20 : letter; };
    for (const auto &[special, name] : special_names)
        if (std::ranges::equal(json.text, name, {}, lower, lower))
            return special;
    return Category::finite;
}

} // namespace

void key_to_json(const NumericKey &key, JsonWriter &out) {
    if (const Extended<Decimal> number = key.value(); number.is_finite())
        out.literal(decimal_text(number.value));
    else
        write_special(number.category, out);
}

void key_from_json(const JsonValue &json, NumericKey &key, Workspace &scratch) {
    if (category_of(json) != Category::finite) {
        key = NumericKey(category_of(json));
        return;
    }
    const std::optional<Decimal> number = parse_decimal(json_number(json, NumericKey::kind));
    const auto parsed = number ? NumericKey::from_decimal(*number, scratch) : std::nullopt;
    if (!parsed)
        refuse_json_number(json, NumericKey::kind);
    key = *parsed;
}

void key_to_json(const FloatKey &key, JsonWriter &out) {
    if (std::isfinite(key.value()))
        out.literal(double_text(key.value()));
    else
        write_special(category_of(key.value()), out);
}

void key_from_json(const JsonValue &json, FloatKey &key, Workspace & /*scratch*/) {
    const std::optional<double> number = category_of(json) != Category::finite
                                             ? to_double({category_of(json)})
                                             : parse_double(json_number(json, FloatKey::kind));
    if (!number)
        refuse_json_number(json, FloatKey::kind);
    key = FloatKey(*number);
}

void key_to_json(const IntervalKey &key, JsonWriter &out) {
    if (key.category() == Category::finite)
        interval_to_json(out, key);
    else
        write_special(key.category(), out);
}

void key_from_json(const JsonValue &json, IntervalKey &key, Workspace & /*scratch*/) {
    const Category category = category_of(json);
    if (category == Category::negative_infinity || category == Category::positive_infinity)
        key = IntervalKey::from({category});
    else if (json.type == JsonValue::Type::object)
        key = IntervalKey::from({.value = interval_from_json(json, IntervalKey::kind)});
    else
        refuse_json(IntervalKey::kind, "Each value must be a JSON object.",
                    R"(Write an interval as {"months": 0, "days": 1, "microseconds": 0}.)");
}

int64_t json_entry_count(const JsonValue &entry, StateKind kind) {
    const JsonValue *value = entry.type == JsonValue::Type::array ? entry.first : nullptr;
    if (value == nullptr || value->next == nullptr || value->next->next != nullptr)
        refuse_json(kind, "An entry is not an array of a value and its count.", entries_hint);
    return json_count(*value->next, kind);
}

void check_tally_json(const JsonValue &json, StateKind kind, int64_t total) {
    const JsonObject object(json, kind, {"count", "entries"});
    const int64_t count = json_count(object.require("count"), kind);
    if ((count != 0 || object.find("entries") != nullptr) &&
        object.require("entries").type != JsonValue::Type::array)
        refuse_json(kind, R"(The value of "entries" must be an array.)", entries_hint);
    if (count != total)
        refuse_inconsistent(kind, "The count is " + std::to_string(count) +
                                      ", but the entries add up to " + std::to_string(total) + ".");
}

} // namespace partials
