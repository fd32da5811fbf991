// Collects the verdicts on one statement while it is planned. Only its finished plan shows which of
// them hold, and the first that does goes with the plan as its note.
#pragma once

#include "planner/missed/verdicts.hpp"

extern "C" {
#include "nodes/plannodes.h"
}

namespace partials {

struct Hearing {
    const Query *query;
    bool is_asked; // by partials_explain or its companion, which want every verdict and no error
    MemoryContext memory;
    List *verdicts = NIL;
    bool reads_shards = false;
    bool needs_values = false; // of its parameters, if it is to be pushed

    void add(const List *more, bool asks_shards);

    // The first on that entry of the finished plan's range table, or null.
    const Verdict *verdict_on(const RangeTblEntry *scanned) const;
};

// Null for a statement that was already being planned when the library was loaded.
Hearing *current_hearing();

// True if verdicts are wanted even with pushdown and the fused scan off.
bool verdicts_are_demanded();

// True if anyone would hear of them.
bool verdicts_are_wanted();

struct HeardPlan {
    PlannedStmt *plan;
    const Hearing *hearing;
};

HeardPlan plan_with_verdicts(Query *query, const char *text);

void register_hearing();

} // namespace partials
