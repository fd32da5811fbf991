// The accumulators that keep a summary, one for each family, and what they share.
#pragma once

#include "core/summaries/summary.hpp"
#include "pg/datum.hpp"

#include "exec/fused/groups/accumulator.hpp"

namespace partials::fused {

StateSize decimal_state_size(const Feed &feed);
StateSize float_state_size();
StateSize interval_state_size();

PortableAccumulator *make_decimal_sums(Scope &scope, const Feed &feed, MemoryContext memory);
PortableAccumulator *make_float_sums(Scope &scope, const Feed &feed, MemoryContext memory);
PortableAccumulator *make_interval_sums(Scope &scope, const Feed &feed);

// A bound on a core accumulator's wide form, with the allocator's rounding.
constexpr size_t wide_form_size = 1100;

inline Parts parts_of(const SummaryNeeds &needs) {
    return {needs.min, needs.max, needs.squares};
}

template <typename T, typename Convert>
NullableDatum nullable(const std::optional<T> &value, Convert convert) {
    return value ? NullableDatum{convert(*value), false} : NullableDatum{0, true};
}

template <typename AnyAccumulator>
const varlena *written(const AnyAccumulator &accumulator, MemoryContext memory) {
    MemoryContext caller = MemoryContextSwitchTo(memory);
    const Datum summary = guarded([&] { return summary_datum(accumulator.summary()); });
    MemoryContextSwitchTo(caller);
    return reinterpret_cast<const varlena *>(DatumGetPointer(summary));
}

template <typename AnyAccumulator>
void merge_written(AnyAccumulator &into, const varlena *summary, Workspace &workspace) {
    ByteReader in(varlena_bytes(PointerGetDatum(summary)), decltype(into.summary())::kind);
    into.merge_stored(in, workspace);
}

// For a family whose every cell with a value has a summary.
template <typename Sums>
void add_wide_cells(Sums &sums, const Rows &rows, States states, const Summaries &summaries) {
    for (const int row : rows)
        if (const size_t cell = summaries.first_cell + row; summaries.measure.counts[cell] > 0)
            sums.merge_outside_part(&states.of<char>(row), summaries.measure.summary(cell));
}

} // namespace partials::fused
