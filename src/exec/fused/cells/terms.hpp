// How a cell adds to a feed's state: by its summary of a measure, perhaps times a steady factor, or
// by a steady value as many times as it has rows. A FILTER, CASE or COALESCE chooses among those
// for each cell.
#pragma once

#include "exec/fused/cells/steadiness.hpp"
#include "exec/fused/groups/transitions.hpp"

namespace partials::fused {

// Where a scan's states are.
struct StateMemory {
    MemoryContext groups;
    const AggregateContext *aggregates; // or null
};

// As a test, it keeps the cells that it can add.
class Term : public CellTest {
public:
    virtual void prepare_to_add(CellBatch &cells, const StateMemory &memory) = 0;
    virtual void add(const Rows &rows, States states) = 0;

protected:
    ~Term() = default;
};

// Null if no cell could be added.
Term *term_of(const Contents &contents, const Feed &feed);

} // namespace partials::fused
