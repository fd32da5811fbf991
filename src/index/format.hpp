// The pages of a summary index. docs/formats.md has them byte by byte; none of it may change.
//
// Block 0 is the meta page. It lists the extents of the directory, which has an entry for each
// range. An entry gives the address of the range's summary: a run of bytes in the data pages.
#pragma once

#include <array>

#include "index/page_set.hpp"
#include "pg/server.hpp"

extern "C" {
#include "storage/bufpage.h"
}

namespace partials::index {

inline constexpr uint32 page_magic = 0x78646970; // "pidx", where the lowest byte comes first
inline constexpr uint16 page_version = 1;
inline constexpr BlockNumber meta_block = 0;

enum class PageKind : uint16 { meta = 1, directory = 2, data = 3 };

// A page's special space.
struct Trailer {
    uint32 magic;
    uint16 version;
    PageKind kind;
};

// What lies between the server's page header and the trailer.
inline constexpr size_t payload_offset = MAXALIGN(SizeOfPageHeaderData);
inline constexpr size_t payload_size = BLCKSZ - payload_offset - sizeof(Trailer);

struct Entry;

// What the last build or vacuum left. Writes since then have only made it less.
struct Totals {
    uint64 ranges = 0; // that have a summary; the rest is about those
    uint64 pages = 0;  // covered
    uint64 rows = 0;
    uint64 cells = 0;
    uint64 bytes = 0;

    void add(const Entry &summarized);
    bool operator==(const Totals &other) const = default;
};

struct Meta {
    uint32 checksum; // of the rest
    uint32 pages_per_range;
    uint32 shape; // a checksum of the columns' roles
    uint32 extent_count;
    Totals totals;
    std::array<BlockNumber, 32> extents; // the first block of each; extent k has 2^k pages
};

enum class State : uint32 {
    none = 0,
    building = 1,
    summarized = 2,
    unreduced = 3, // it would have nearly as many cells as rows, or as many bytes as the heap
    too_large = 4, // for the memory that the summarizer had
};

// Only the words of `covered` that pages_per_range needs are stored.
struct Entry {
    uint32 checksum; // of the range's number and the rest
    State state;
    uint32 generation; // rises whenever a summary is begun
    uint32 rows;
    uint32 cells;
    uint32 length;
    uint32 summary_checksum;
    uint32 unused;
    uint64 address; // block * payload_size + offset
    PageSet covered;
};

inline void Totals::add(const Entry &summarized) {
    ++ranges;
    pages += summarized.covered.size();
    rows += summarized.rows;
    cells += summarized.cells;
    bytes += summarized.length;
}

static_assert(sizeof(Trailer) == 8 && sizeof(Meta) == 184 && offsetof(Entry, covered) == 40);

} // namespace partials::index
