// Parses JSON with the server's lexer, which keeps every number as it was written.
#pragma once

#include "core/formats/json.hpp"
#include "pg/server.hpp"

namespace partials {

// Takes the elements of one array in the outermost object, one by one. They are left out of the
// tree, and their memory is freed after each call, so the array may be of any length.
struct JsonStream {
    std::string_view key;
    void (*take)(const JsonValue &element, void *argument); // may report, and does not throw
    void *argument;
};

// The tree is small, and lives in the current memory context. Reports errors, and does not throw.
const JsonValue &parse_json(std::string_view text, StateKind kind,
                            const JsonStream *stream = nullptr);

} // namespace partials
