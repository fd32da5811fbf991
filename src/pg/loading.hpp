// How this session came to have the library.
#pragma once

namespace partials {

// Call it as the library is loaded.
void note_loading();

// True if the library was there before the session's first statement.
bool is_preloaded();

// For functions that report on plans. Calling one loads the library, and so hides its absence.
void warn_unless_preloaded();

} // namespace partials
