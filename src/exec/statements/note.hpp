// What the planner tells each execution of a statement that aggregates shards or a large table.
#pragma once

#include <optional>

#include "pg/server.hpp"

extern "C" {
#include "nodes/plannodes.h"
}

namespace partials::statements {

struct Note {
    const char *declined; // what the plan passed over and why, or null
};

// The note survives copying, and so the plan cache.
void attach_note(PlannedStmt *plan, const Note &note);

// Its text lasts until the next note is attached.
std::optional<Note> note_of(const PlannedStmt *plan);

} // namespace partials::statements
