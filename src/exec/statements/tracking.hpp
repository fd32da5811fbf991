// Logs and counts the executions of statements that carry a note: see note.hpp.
#pragma once

namespace partials::statements {

bool is_logging();  // partials.log_declined
bool is_counting(); // partials.track

void register_tracking();

} // namespace partials::statements
