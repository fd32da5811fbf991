// Turns rows into cells. The fused scan supplies this, so that its accumulators are the only ones.
#pragma once

#include "index/definition.hpp"

extern "C" {
#include "storage/bufpage.h"
}

namespace partials::index {

struct MeasureValue {
    int64 count = 0; // if 0, the rest means nothing
    int64 min = 0;   // of a time
    int64 max = 0;
    const varlena *summary = nullptr; // of a number or an interval
};

class Summarizer {
public:
    // Evaluates the predicate and every expression for these rows, also once it has overflowed.
    virtual void add(Page page, const OffsetNumber *offsets, int count) = 0;

    // True if the cells outgrew their memory, and so are incomplete.
    virtual bool has_overflowed() const = 0;

    virtual int cell_count() const = 0;

    // These allocate in the current memory context. A key may be toasted.
    virtual const NullableDatum *keys(int cell) = 0;
    virtual int64 rows(int cell) const = 0;
    virtual MeasureValue measure(int cell, int measure) const = 0;

    // Forgets its cells.
    virtual void reset() = 0;

    virtual void close() = 0;

protected:
    ~Summarizer() = default;
};

// Makes one that stays within about `memory` bytes.
using SummarizerMaker = Summarizer *(*)(Relation table, const Definition &definition,
                                        size_t memory);

} // namespace partials::index
