// Steps 1 and 2: summarizes the ranges whose entries are not those of today's all-visible pages.
#pragma once

#include "index/format.hpp"
#include "index/summarizer.hpp"

extern "C" {
#include "storage/bufmgr.h"
}

namespace partials::index {

void summarize_with(SummarizerMaker maker);

// A range may have so many cells for so many rows, and still be worth its summary.
constexpr bool is_reduced(uint64 cells, uint64 rows) {
    return cells <= 16 || cells <= rows / 4;
}

struct Refreshed {
    Totals totals;
    uint64 pages = 0;         // in use
    uint64 pages_covered = 0; // also in ranges that store nothing
    uint64 ranges_redone = 0;
    uint64 rows_read = 0;
};

// A build also reads the pages that it cannot cover: it counts their rows, and tries the
// expressions on them, so that a row which they fail for stops CREATE INDEX and not every VACUUM.
enum class Occasion : uint8 { build, vacuum };

Refreshed refresh(Relation table, Relation index, Occasion occasion, BufferAccessStrategy strategy);

} // namespace partials::index
