// Makes a summary index's cells with the fused scan's batches, keys and accumulators.
#pragma once

#include "index/summarizer.hpp"

namespace partials::fused {

index::Summarizer *make_summarizer(Relation table, const index::Definition &definition,
                                   size_t memory);

} // namespace partials::fused
