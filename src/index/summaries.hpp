// Step 5: finds a range's entry, and fetches its summary while others may be replacing it.
#pragma once

#include "index/cells.hpp"
#include "index/directory.hpp"
#include "index/heap.hpp"

namespace partials::index {

class Summaries {
public:
    // `cells` is what `load` fills. Memory comes from the context that is current now.
    Summaries(Relation table, Relation index, Cells &cells);
    Summaries(const Summaries &) = delete;

    BlockNumber pages_per_range() const { return meta_.pages_per_range; }

    // The range's entry if each page that it covers is all-visible, and otherwise an empty one.
    Entry current_entry(uint32 range);

    // For a summarized entry. False if it has been dropped since it was read.
    bool load(uint32 range, const Entry &entry);

    void close();

private:
    Relation index_;
    Meta meta_;
    bool is_usable_;
    Directory directory_;
    VisibilityMap map_;
    Pin data_;
    CellDecoder decoder_;
    size_t capacity_ = BLCKSZ;
    char *copy_;
};

} // namespace partials::index
