// Reads a table through a summary index: cells where they answer, and heap pages where they do not.
//
// A range is sifted whole before any of its cells is given out, since one that cannot answer sends
// all of its pages to the heap. Pages that are next to each other are read in one run.
#pragma once

#include "exec/fused/cells/answers.hpp"
#include "exec/fused/source/pages.hpp"
#include "index/reader.hpp"

namespace partials::fused {

// What became of a range.
enum Outcome : uint8 { answered, skipped, read_from_heap, outcome_count };

// How the processes of a parallel scan divide the table.
struct SharedRanges {
    void initialize();
    void start(const ScanState &node);

    BlockNumber blocks;
    pg_atomic_uint64 next_range;
    std::array<pg_atomic_uint64, outcome_count> outcomes;
};

class RangeReader {
public:
    RangeReader(ScanState &node, Oid summary_index, Scope &scope, HeapBatch &batch,
                PageReader &pages);

    void prepare(const List *conditions, const List *keys, const Feeds &feeds,
                 const StateMemory &memory);

    // Reads only this process's share of the table; or, given null, stops doing so.
    void join(SharedRanges *shared);

    // Loads up to `most` rows or cells; false at the end of the table. Live cells have passed the
    // conditions.
    bool next(int most);

    bool holds_cells() const { return holds_cells_; }
    const Answers &answers() const { return *answers_; }

    // The rows that the cells of answered and skipped ranges have stood for, since the last call.
    uint64 take_rows_summarized() { return std::exchange(rows_summarized_, 0); }

    // The mean in the range whose cells the batch holds.
    double rows_per_cell() const { return rows_per_cell_; }

    // As for a PageReader.
    double missed_share() const { return static_cast<double>(missed_) / blocks_; }
    double share() const;

    Relation summary_index() const { return index_; }

    // In all scans and processes.
    uint64 count(Outcome outcome) const;

    void rewind();
    void close();

private:
    struct Pages {
        BlockNumber first = 0;
        BlockNumber end = 0;

        bool empty() const { return first == end; }
    };

    void start();
    bool claim();
    void examine_range(int most);
    Outcome sift(const index::Cells &cells, int most);
    bool give_cells(int most);
    bool find_run();
    void read_run();

    ScanState &node_;
    MemoryContext memory_;
    Relation index_;
    Contents contents_;
    HeapBatch &batch_;
    PageReader &pages_;
    CellBatch cell_batch_;
    Answers *answers_ = nullptr;
    index::Reader *reader_ = nullptr;

    SharedRanges own_{};
    SharedRanges *shared_ = &own_;
    bool is_started_ = false;
    BlockNumber blocks_ = 0;
    BlockNumber pages_per_range_ = 0;
    BlockNumber missed_ = InvalidBlockNumber;

    Pages claimed_;                           // not yet examined
    Pages range_;                             // what is left of the one in hand
    const index::PageSet *covered_ = nullptr; // null if it is all to be read
    Pages run_;                               // to be read
    bool is_reading_ = false;

    const index::Cells *cells_ = nullptr; // of the range in hand, while some are to be given
    int next_cell_ = 0;
    bool is_loaded_ = false; // the batch holds them all, as they were sifted
    bool is_given_ = false;  // the batch holds those from `next_cell_` on
    bool *passes_ = nullptr;
    int capacity_ = 0;
    bool holds_cells_ = false;
    uint64 rows_summarized_ = 0;
    double rows_per_cell_ = 1;
};

} // namespace partials::fused
