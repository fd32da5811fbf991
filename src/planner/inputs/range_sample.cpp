#include <algorithm>
#include <cmath>
#include <span>

#include "planner/inputs/range_sample.hpp"

extern "C" {
#include "access/table.h"
#include "utils/memutils.h"
}

namespace partials {

RangeSample::RangeSample(Oid table, BlockNumber pages, Relation summary_index, int measure_count)
    : extents_(static_cast<Extents *>(palloc0(sizeof(Extents) * measure_count))) {
    // A reader holds a whole summary, and a query may have one for each of many partitions.
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "summary index sample", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    Relation heap = table_open(table, NoLock);
    index::Reader *reader = index::Reader::open(heap, summary_index, nullptr);
    const BlockNumber pages_per_range = reader->pages_per_range();
    const BlockNumber ranges = (pages - 1) / pages_per_range + 1;
    const BlockNumber samples = std::min<BlockNumber>(ranges, most_ranges);
    double sampled = 0;
    double covered = 0;
    for (uint64 sample = 0; sample < samples; ++sample) {
        const auto range = static_cast<uint32>((2 * sample + 1) * ranges / 2 / samples);
        sampled += std::min(pages_per_range, pages - range * pages_per_range);
        const index::RangeSummary *summary = reader->peek(range);
        if (summary == nullptr)
            continue;
        covered += summary->covered.size();
        for (int measure = 0; measure < measure_count && summary->cells.count > 0; ++measure)
            extents_[measure].add(summary->cells.measures[measure]);
    }
    covered_share_ = covered / sampled;
    reader->close();
    table_close(heap, NoLock);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(memory);
}

void RangeSample::Extents::add(const index::MeasureColumns &measure) {
    if (measure.counts.greatest == 0)
        return;
    is_unknown |= measure.role == index::Role::counted || measure.has_wide_cells() ||
                  !measure.scales.is_constant();
    const double unit = std::pow(10, -measure.scales.least);
    const double least = static_cast<double>(measure.min.least) * unit;
    const double greatest = static_cast<double>(measure.max.greatest) * unit;
    middles[count] = (least + greatest) / 2;
    lengths[count++] = greatest - least;
}

// The values' span is judged by the middle half of the ranges, which no far date in a few distorts.
std::optional<double> RangeSample::width(int measure) const {
    Extents sorted = extents_[measure];
    const int count = sorted.count;
    if (sorted.is_unknown || count == 0)
        return std::nullopt;
    std::ranges::sort(std::span(sorted.middles).first(count));
    const int low = count / 4;
    const int high = count - 1 - low;
    const double span =
        (sorted.middles[high] - sorted.middles[low]) / std::max(high - low, 1) * count;
    double total = 0;
    for (const double length : std::span(sorted.lengths).first(count))
        total += length > 0 ? length / std::max(span, length) : 0;
    return total / count;
}

} // namespace partials
