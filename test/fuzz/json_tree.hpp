// Stands in for the server's JSON parser. It is more lenient, so the decoders see odder trees.
#pragma once

#include "core/formats/json.hpp"

#include <algorithm>

namespace partials::fuzz {

class JsonTree {
public:
    JsonTree(std::string_view text, Workspace &workspace) : rest_(text), workspace_(&workspace) {}

    JsonValue *next_value(int depth = 0) {
        using Type = JsonValue::Type;
        auto *value = workspace_->create<JsonValue>();
        if (take('"')) {
            *value = {.type = Type::string, .key = {}, .text = until("\"")};
            take('"');
        } else if (depth < 8 && take('{')) {
            fill(*value, Type::object, depth);
        } else if (depth < 8 && take('[')) {
            fill(*value, Type::array, depth);
        } else {
            value->text = until(" ,:]}");
            value->type = type_of_unquoted(value->text);
        }
        return value;
    }

private:
    static JsonValue::Type type_of_unquoted(std::string_view word) {
        if (word == "true" || word == "false")
            return JsonValue::Type::boolean;
        return word == "null" ? JsonValue::Type::null : JsonValue::Type::number;
    }

    void fill(JsonValue &container, JsonValue::Type type, int depth) {
        container.type = type;
        const JsonValue **link = &container.first;
        while (!take('}') && !take(']') && !rest_.empty()) {
            JsonValue *member = next_value(depth + 1);
            if (take(':')) {
                const std::string_view key = member->text;
                member = next_value(depth + 1);
                member->key = key;
            }
            *std::exchange(link, &member->next) = member;
            take(',');
        }
    }

    bool take(char expected) {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
        const bool found = rest_.starts_with(expected);
        rest_.remove_prefix(found ? 1 : 0);
        return found;
    }

    std::string_view until(std::string_view stops) {
        const std::string_view taken = rest_.substr(0, rest_.find_first_of(stops));
        rest_.remove_prefix(taken.size());
        return taken;
    }

    std::string_view rest_;
    Workspace *workspace_;
};

} // namespace partials::fuzz
