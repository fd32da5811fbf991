// The pieces of the text format. The host parses JSON into a tree, which the states read.
#pragma once

#include "core/formats/bytes.hpp"

#include <initializer_list>

namespace partials {

struct JsonValue {
    enum class Type : uint8_t { null, boolean, number, string, array, object };

    Type type = Type::null;
    std::string_view key;             // where this is a member of an object
    std::string_view text;            // a number as written, a string's content, true or false
    const JsonValue *first = nullptr; // of the elements or members
    const JsonValue *next = nullptr;
};

[[noreturn]] void refuse_json(StateKind kind, const std::string &detail, const std::string &hint);

// An object with the given keys at most, each once.
class JsonObject {
public:
    JsonObject(const JsonValue &value, StateKind kind, std::span<const std::string_view> keys);
    JsonObject(const JsonValue &value, StateKind kind, std::initializer_list<std::string_view> keys)
        : JsonObject(value, kind, std::span(keys.begin(), keys.size())) {}

    bool has(std::string_view key) const { return member(key) != nullptr; }
    const JsonValue *find(std::string_view key) const; // null if absent or JSON's null
    const JsonValue &require(std::string_view key) const;

private:
    const JsonValue *member(std::string_view key) const;

    const JsonValue *first_;
    StateKind kind_;
};

// The text of a number, which may be quoted: many JSON libraries cannot write long ones bare.
std::string_view json_number(const JsonValue &value, StateKind kind);

// A whole number of at most `bits` bits beside its sign, in any notation.
Int128 json_whole(const JsonValue &value, StateKind kind, int bits);
int64_t json_count(const JsonValue &value, StateKind kind);

bool json_boolean(const JsonValue &value, StateKind kind);

// Says that the member is no number that `kind` can hold there.
[[noreturn]] void refuse_json_number(const JsonValue &value, StateKind kind);

// Writes JSON spaced as jsonb is, and places the commas.
class JsonWriter {
public:
    JsonWriter &open(char bracket);
    JsonWriter &close(char bracket);
    JsonWriter &key(std::string_view name);
    JsonWriter &literal(std::string_view text); // a number, null, or a string already quoted
    JsonWriter &number(int64_t value) { return literal(std::to_string(value)); }

    const std::string &text() const { return text_; }

private:
    std::string text_;
    bool needs_comma_ = false;
};

} // namespace partials
