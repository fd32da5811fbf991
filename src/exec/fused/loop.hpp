// The fused scan's loop: read a page, filter it, find each row's group, add to the group's states.
//
// Every step is a tight loop over a batch, so the cost of choosing what to do is paid once a page.
// When the groups might pass the memory limit they are emitted and the scan goes on with none.
// If they do not pay, the scan stops for another plan, or else holds few at a time.
//
// A scan that is to emit whole groups puts them away on disk instead, and regroups them at its end.
//
// With a summary index, some batches hold cells in place of rows: see cells/ranges.hpp.
#pragma once

#include "exec/fused/expressions/conditions.hpp"
#include "exec/fused/expressions/expression.hpp"
#include "exec/fused/groups/feeds.hpp"
#include "exec/fused/groups/keys.hpp"
#include "exec/fused/groups/regrouper.hpp"
#include "exec/fused/groups/transitions.hpp"
#include "exec/fused/judge.hpp"
#include "exec/fused/sieve.hpp"
#include "exec/fused/source/pages.hpp"

namespace partials::fused {

// What a fused scan computes. The expressions are over the table's own columns.
struct Task {
    List *keys;
    List *pieces; // Piece
    List *conditions;
    bool is_whole = false; // each group comes out once, in all processes together
    Criteria criteria{};   // for whole groups
    Oid summary_index = InvalidOid;
};

class RangeReader;

// True if a scan of these keys and feeds can emit whole groups.
bool can_be_whole(const List *keys, const Feeds &feeds);

// The bytes in a group's record.
size_t record_size(const List *keys, const Feeds &feeds);

class Loop {
public:
    Loop(ScanState &node, const Task &task, const Stakes &stakes);

    // Fills the start of `slot` with the next group, allocating in `memory`; false after the last.
    bool next(TupleTableSlot *slot, MemoryContext memory);

    void restart();
    void end();

    void report_to(Supervisor *supervisor) { supervisor_ = supervisor; }

    // The flag, in shared memory or null, by which the leader stops this scan in its workers.
    void share_stop_flag(pg_atomic_uint32 *flag) { stop_flag_ = flag; }

    // Where a parallel scan of whole groups meets its other processes, or null. What the scan had
    // from an earlier meeting is dropped.
    void meet_at(exchange::Meeting *meeting);

    // For good, in every process.
    void stop();

    PageReader &pages() { return pages_; }
    RangeReader *ranges() const { return ranges_; }
    size_t peak_memory() const;
    uint64 rows_passed_through() const { return rows_passed_through_; }
    bool gave_up() const { return gave_up_; }

private:
    struct Stage;

    enum class Phase : uint8 { unstarted, reading, regrouping, finished };

    void advance();
    void fill();
    bool read_batch();
    void accumulate();
    void add_rows(const Stage &stage, States states) const;
    bool holds_cells() const;
    double share() const;
    bool is_full() const;
    bool is_stopped() const;
    bool is_supervised() const { return supervisor_ != nullptr && supervisor_->can_abandon; }
    void flush_early();
    void count_flush();
    void finish();
    void give_up();
    Progress progress() const;
    void drop_groups();
    void drop_remembered_values();

    ScanState &node_;
    size_t limit_; // for the groups
    MemoryContext group_memory_;
    HeapBatch batch_;
    Scope scope_;
    PageReader pages_;
    RangeReader *ranges_ = nullptr; // if there is a summary index
    Conditions conditions_;
    Keys keys_;
    Feeds feeds_;
    List *stages_ = NIL; // Stage, one for each feed
    RecordTable *groups_;
    PerRow<char *> records_{};
    AggregateContext *aggregates_ = nullptr; // if there is a general feed
    Regrouper *regrouper_ = nullptr;         // if groups are to be whole
    exchange::Meeting *meeting_ = nullptr;
    bool emits_from_both_ends_;

    Stakes stakes_;
    Judge judge_;
    Supervisor *supervisor_ = nullptr;
    pg_atomic_uint32 *stop_flag_ = nullptr;
    uint64 rows_read_ = 0;
    uint64 rows_passed_ = 0;
    double rows_behind_cells_ = 0; // a cell counts as one row there; about how many more passed
    uint64 rows_in_groups_ = 0;
    uint64 passes_through_until_ = 0; // a value of `rows_passed_`
    uint64 rows_passed_through_ = 0;
    bool gave_up_ = false;

    size_t widening_per_row_ = 0;
    int largest_batch_;
    int batch_size_ = 1;
    size_t batch_growth_ = 0; // the most that the keys of the batch in hand can take
    size_t state_bytes_ = 0;
    size_t state_growth_ = 0; // in the last batch
    bool batch_waits_ = false;
    Phase phase_ = Phase::unstarted;
    size_t emitted_ = 0;
    size_t peak_memory_ = 0;
};

} // namespace partials::fused
