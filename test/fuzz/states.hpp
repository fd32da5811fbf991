// What the fuzzers share. Damaged input may throw Error; anything else that goes wrong aborts.
#pragma once

#include "core/formats/bytes.hpp"

namespace partials::fuzz {

// Reads one binary state, or two of one type in a row, and puts what is accepted through
// everything that the server can do with it.
void check_binary(Bytes input);

// The same for the text of one state.
void check_text(StateKind kind, std::string_view text);

} // namespace partials::fuzz
