// Adds batches of one feed's values to a state in each group's record.
#pragma once

#include "exec/fused/expressions/expression.hpp"
#include "exec/fused/groups/feeds.hpp"
#include "index/cells.hpp"

namespace partials::fused {

// Where an accumulator's states are: at one offset in each row's record.
struct States {
    const PerRow<char *> &records;
    size_t offset;

    template <typename State>
    State &of(int row) const {
        return *reinterpret_cast<State *>(records[row] + offset);
    }
};

// The memory that each group's state takes.
struct StateSize {
    size_t fixed; // in the record
    size_t wide;  // what one row can add elsewhere, besides twice its own length
};

// What a summary index has of a measure, for a batch that holds cells from `first_cell` on.
struct Summaries {
    const index::MeasureColumns &measure;
    size_t first_cell;

    // For a feed that only counts and adds, and decimal cells that are not wide: it may be of the
    // values' squares, or of their products with a factor that is not wide either.
    bool is_squared = false;
    const DecimalVector *factors = nullptr;
};

class Accumulator {
public:
    virtual void start(char *state) const = 0;
    virtual void add(const Rows &rows, States states) = 0;

    // Adds each row so many times, which is at least once.
    virtual void add_repeated(const Rows &rows, States states, const PerRow<int64> &times) = 0;

    // Allocates in the current memory context.
    virtual NullableDatum result(const char *state, const Output &output) const = 0;

protected:
    ~Accumulator() = default;
};

// One whose states can be written out as bytes, and merged in any process.
class PortableAccumulator : public Accumulator {
public:
    // In place of its argument. The measure is of its family, unless it only counts.
    virtual void add_summaries(const Rows &rows, States states, const Summaries &summaries) = 0;

    // Takes what a state holds outside its record away from it, as a summary in `memory`; or null.
    virtual const varlena *take_outside_part(char *state, MemoryContext memory) const = 0;
    virtual void merge_outside_part(char *state, const varlena *part) = 0;

    // `from` are records with nothing outside them.
    virtual void merge(const Rows &rows, const PerRow<const char *> &from, States into) = 0;

protected:
    ~PortableAccumulator() = default;
};

StateSize state_size(const Feed &feed);

// For any feed but a general one. States that outgrow their place continue in `memory`.
PortableAccumulator *make_accumulator(Scope &scope, const Feed &feed, MemoryContext memory);

} // namespace partials::fused
