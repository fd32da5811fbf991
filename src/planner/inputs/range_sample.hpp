// What a few ranges of a summary index, evenly spread, say of them all.
#pragma once

#include <array>
#include <optional>

#include "index/reader.hpp"

namespace partials {

class RangeSample {
public:
    // The table is locked, and is taken to have `pages`, which are at least one.
    RangeSample(Oid table, BlockNumber pages, Relation summary_index, int measure_count);

    // Of the table's pages, that usable summaries cover now.
    double covered_share() const { return covered_share_; }

    // The share of a measure's values that lie between a range's extremes, on average: near 0 if
    // the table is in its order, and 1 if even a few rows of each range are far out of place.
    // Unknown where cells keep their extremes in summaries, or not at all.
    std::optional<double> width(int measure) const;

private:
    static constexpr int most_ranges = 32;

    struct Extents {
        void add(const index::MeasureColumns &measure);

        std::array<double, most_ranges> middles;
        std::array<double, most_ranges> lengths;
        int count;
        bool is_unknown;
    };

    double covered_share_ = 0;
    Extents *extents_; // for each measure
};

} // namespace partials
