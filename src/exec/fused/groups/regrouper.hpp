// Makes a scan's groups whole, where they have outgrown its memory or are spread over processes.
//
// Records go to partitions on disk as they are, by the hash of their keys. Each partition is then
// merged in the scan's own table, by one process. One that does not fit is partitioned again.
#pragma once

#include "exec/exchange/partitions.hpp"
#include "exec/fused/groups/accumulator.hpp"
#include "exec/fused/groups/keys.hpp"

namespace partials::fused {

class Regrouper {
public:
    // The keys, the table and its states live in `group_memory`, which is kept under `limit`.
    Regrouper(Keys &keys, RecordTable &groups, MemoryContext group_memory, size_t limit);

    // Declares each of a record's states, in order.
    void add_state(PortableAccumulator *accumulator, size_t offset, StateSize size);

    // Comes before any input is read; false if other processes have read it all.
    bool begin(exchange::Meeting *meeting);

    // Moves the table's groups to disk.
    void put_away();

    // Ends the input. True if the table's groups are all there is, and so are whole already.
    bool end_input();

    // Fills the empty table with some whole groups, if any; false when all have been given.
    bool fetch();

    // Drops what is on disk, and holds up no other process.
    void close();

    size_t peak_memory() const { return peak_memory_; }

private:
    struct Part;

    void put_away(char *record);
    void seal();
    bool read_batch(exchange::Partitions &source);
    bool is_full(size_t key_growth) const;
    void merge_batch();
    void merge_outside_parts(int row);

    Keys &keys_;
    RecordTable &groups_;
    MemoryContext memory_;
    MemoryContext group_memory_;
    MemoryContext scratch_;
    size_t limit_;
    List *parts_ = NIL; // Part, one for each state
    size_t widening_per_row_ = 0;
    size_t peak_memory_ = 0;
    size_t last_size_ = 0; // the groups in the last partition, if they fitted

    exchange::Partitions *sink_ = nullptr;
    List *sources_ = NIL; // Partitions, each made from a partition of the one before
    StringInfoData tail_{};

    Rows rows_;
    char *padded_ = nullptr; // a batch of records, with their zeros
    PerRow<const char *> items_{};
    PerRow<std::string_view> tails_{};
    PerRow<char *> records_{};
};

} // namespace partials::fused
