// The fused scan's loop: read a page, filter it, find each row's group, add to the group's states.
//
// Every step is a tight loop over a batch, so the cost of choosing what to do is paid once a page.
// When the groups might pass the memory limit they are emitted and the scan goes on with none.
#pragma once

#include "exec/fused/expressions/condition.hpp"
#include "exec/fused/groups/feeds.hpp"
#include "exec/fused/groups/keys.hpp"
#include "exec/fused/source/pages.hpp"

namespace partials::fused {

// What a fused scan computes. The expressions are over the table's own columns.
struct Task {
    List *keys;
    List *pieces; // Piece
    List *conditions;
};

// The bytes in a group's record.
size_t record_size(const List *keys, const Feeds &feeds);

class Loop {
public:
    Loop(ScanState &node, const Task &task);

    // Fills the start of `slot` with the next group, allocating in `memory`; false after the last.
    bool next(TupleTableSlot *slot, MemoryContext memory);

    void restart();

    PageReader &pages() { return pages_; }
    size_t peak_memory() const { return peak_memory_; }

private:
    struct Stage;

    void fill();
    bool read_batch();
    void accumulate();
    void adjust_batch_size();
    void drop_groups();

    ScanState &node_;
    size_t limit_;
    MemoryContext group_memory_;
    Scope scope_;
    PageReader pages_;
    Conditions conditions_;
    Keys keys_;
    Feeds feeds_;
    List *stages_ = NIL; // Stage, one for each feed
    RecordTable *groups_;
    PerRow<char *> records_{};

    size_t widening_per_row_ = 0;
    int largest_batch_;
    int batch_size_ = 1;
    size_t batch_growth_ = 0; // the most that the keys of the batch in hand can take
    bool batch_waits_ = false;
    bool finished_ = false;
    size_t emitted_ = 0;
    size_t peak_memory_ = 0;
};

} // namespace partials::fused
