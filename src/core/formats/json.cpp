#include "core/formats/json.hpp"

#include "core/error.hpp"
#include "core/numbers/decimal.hpp"

#include <algorithm>

namespace partials {
namespace {

std::string quoted(std::string_view text) {
    return '"' + std::string(text) + '"';
}

std::string subject(const JsonValue &value) {
    return value.key.empty() ? "A value" : "The value of " + quoted(value.key);
}

std::string key_hint(std::span<const std::string_view> keys) {
    std::string hint = "The keys are ";
    for (size_t i = 0; i < keys.size(); ++i)
        hint.append(i == 0 ? "" : i + 1 < keys.size() ? ", " : " and ").append(quoted(keys[i]));
    return hint + '.';
}

// Whether a sum or an extreme is given as NaN or an infinity, in any of their usual spellings.
bool is_special_part(const JsonValue &value) {
    std::string folded(value.text);
    for (char &letter : folded)
        letter = static_cast<char>(letter | 0x20);
    return (value.key.starts_with("sum") || value.key == "min" || value.key == "max") &&
           (folded.find("nan") != std::string::npos || folded.find("inf") != std::string::npos);
}

std::string number_hint(const JsonValue &value, StateKind kind) {
    if (!is_special_part(value))
        return "Write digits with an optional sign, point and exponent, and check their size.";
    const std::string place =
        kind == StateKind::pair_summary ? R"( of "special_y", "special_x" and "special_xy")" : "";
    return R"(Count such values in the keys "nan", "infinity" and "negative_infinity")" + place +
           ". " + quoted(value.key) + " covers the finite values alone.";
}

} // namespace

void refuse_json(StateKind kind, const std::string &detail, const std::string &hint) {
    throw Error(sqlstate::invalid_text,
                std::string("invalid input syntax for type ") + name_of(kind), detail, hint);
}

void refuse_json_number(const JsonValue &value, StateKind kind) {
    refuse_json(kind, subject(value) + " is not a finite number within the range of this state.",
                number_hint(value, kind));
}

JsonObject::JsonObject(const JsonValue &value, StateKind kind,
                       std::span<const std::string_view> keys)
    : first_(value.first), kind_(kind) {
    if (value.type != JsonValue::Type::object)
        refuse_json(kind,
                    (value.key.empty() ? "The input" : subject(value)) + " must be a JSON object.",
                    key_hint(keys));
    for (const JsonValue *entry = first_; entry != nullptr; entry = entry->next) {
        if (std::ranges::find(keys, entry->key) == keys.end())
            refuse_json(kind, "Key " + quoted(entry->key) + " is unknown.", key_hint(keys));
        if (member(entry->key) != entry)
            refuse_json(kind, "Key " + quoted(entry->key) + " appears more than once.",
                        "Give each key once.");
    }
}

const JsonValue *JsonObject::member(std::string_view key) const {
    const JsonValue *entry = first_;
    while (entry != nullptr && entry->key != key)
        entry = entry->next;
    return entry;
}

const JsonValue *JsonObject::find(std::string_view key) const {
    const JsonValue *entry = member(key);
    return entry != nullptr && entry->type != JsonValue::Type::null ? entry : nullptr;
}

const JsonValue &JsonObject::require(std::string_view key) const {
    const JsonValue *entry = find(key);
    if (entry == nullptr)
        refuse_json(kind_, "Key " + quoted(key) + (has(key) ? " is null." : " is missing."),
                    "Give " + quoted(key) + " a value: this state cannot do without it.");
    return *entry;
}

std::string_view json_number(const JsonValue &value, StateKind kind) {
    if (value.type != JsonValue::Type::number && value.type != JsonValue::Type::string)
        refuse_json(kind, subject(value) + " must be a number.", number_hint(value, kind));
    return value.text;
}

Int128 json_whole(const JsonValue &value, StateKind kind, int bits) {
    const std::optional<Decimal> number = parse_decimal(json_number(value, kind));
    if (!number)
        refuse_json_number(value, kind);
    const Decimal whole = with_least_scale(*number, 0);
    if (whole.scale != 0)
        refuse_json(kind, subject(value) + " must be a whole number.",
                    "Write it without a fraction.");
    // As in two's complement, the negative side reaches one further.
    if ((whole.sign() < 0 ? whole.units + 1 : whole.units).bits() > std::min(bits, 126))
        refuse_json_number(value, kind);
    return whole.units.small();
}

int64_t json_count(const JsonValue &value, StateKind kind) {
    const auto count = static_cast<int64_t>(json_whole(value, kind, 63));
    if (count < 0)
        refuse_inconsistent(kind, subject(value) + " is negative.");
    return count;
}

bool json_boolean(const JsonValue &value, StateKind kind) {
    if (value.type != JsonValue::Type::boolean)
        refuse_json(kind, subject(value) + " must be true or false.", "Write it without quotes.");
    return value.text == "true";
}

JsonWriter &JsonWriter::open(char bracket) {
    literal({&bracket, 1});
    needs_comma_ = false;
    return *this;
}

JsonWriter &JsonWriter::close(char bracket) {
    text_ += bracket;
    needs_comma_ = true;
    return *this;
}

JsonWriter &JsonWriter::key(std::string_view name) {
    literal(quoted(name) + ": ");
    needs_comma_ = false;
    return *this;
}

JsonWriter &JsonWriter::literal(std::string_view text) {
    text_.append(needs_comma_ ? ", " : "").append(text);
    needs_comma_ = true;
    return *this;
}

} // namespace partials
