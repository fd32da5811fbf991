// Parses JSON with the server's lexer, which keeps every number as it was written.
#pragma once

#include "core/json.hpp"
#include "pg/server.hpp"

namespace partials {

// The tree lives in the current memory context. Reports errors, and does not throw.
const JsonValue &parse_json(std::string_view text, StateKind kind);

} // namespace partials
