#include <algorithm>

#include "exec/fused/cells/ranges.hpp"

extern "C" {
#include "access/genam.h"
#include "access/parallel.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
}

namespace partials::fused {

namespace {

// A process takes about this share of the table at a time, and no fewer pages than these.
constexpr BlockNumber claims_per_table = 1024;
constexpr BlockNumber fewest_claimed_pages = 32;

Index table_of(const ScanState &node) {
    return reinterpret_cast<const Scan *>(node.ps.plan)->scanrelid;
}

} // namespace

void SharedRanges::initialize() {
    pg_atomic_init_u64(&next_range, 0);
    for (pg_atomic_uint64 &count : outcomes)
        pg_atomic_init_u64(&count, 0);
}

// Pages that are added later hold no row that the snapshot sees, and their writers meet the lock.
void SharedRanges::start(const ScanState &node) {
    PredicateLockRelation(node.ss_currentRelation, node.ps.state->es_snapshot);
    blocks = RelationGetNumberOfBlocks(node.ss_currentRelation);
    pg_atomic_write_u64(&next_range, 0);
}

RangeReader::RangeReader(ScanState &node, Oid summary_index, Scope &scope, HeapBatch &batch,
                         PageReader &pages)
    : node_(node), memory_(CurrentMemoryContext),
      index_(index_open(summary_index, exec_rt_fetch(table_of(node), node.ps.state)->rellockmode)),
      contents_(index_, table_of(node)), batch_(batch), pages_(pages),
      cell_batch_(scope, batch, contents_) {
    own_.initialize();
}

void RangeReader::prepare(const List *conditions, const List *keys, const Feeds &feeds,
                          const StateMemory &memory) {
    answers_ = make<Answers>(contents_, conditions, keys, feeds);
    answers_->prepare(cell_batch_, memory);
}

void RangeReader::join(SharedRanges *shared) {
    if (shared == nullptr && shared_ != &own_)
        for (int outcome = 0; outcome < outcome_count; ++outcome)
            pg_atomic_fetch_add_u64(&own_.outcomes[outcome], static_cast<int64>(pg_atomic_read_u64(
                                                                 &shared_->outcomes[outcome])));
    shared_ = shared != nullptr ? shared : &own_;
}

uint64 RangeReader::count(Outcome outcome) const {
    const auto in = [&](const SharedRanges *ranges) {
        return pg_atomic_read_u64(const_cast<pg_atomic_uint64 *>(&ranges->outcomes[outcome]));
    };
    return in(&own_) + (shared_ != &own_ ? in(shared_) : 0);
}

void RangeReader::start() {
    is_started_ = true;
    if (reader_ == nullptr) {
        MemoryContext caller = MemoryContextSwitchTo(memory_);
        reader_ =
            index::Reader::open(node_.ss_currentRelation, index_, node_.ps.state->es_snapshot);
        MemoryContextSwitchTo(caller);
    }
    if (shared_ == &own_)
        own_.start(node_);
    blocks_ = shared_->blocks;
    pages_per_range_ = reader_->pages_per_range();
}

bool RangeReader::next(int most) {
    if (!is_started_)
        start();
    holds_cells_ = false;
    for (;;) {
        CHECK_FOR_INTERRUPTS();
        if (is_reading_ && pages_.next(batch_, most))
            return true;
        is_reading_ = false;
        if (cells_ != nullptr && give_cells(most))
            return holds_cells_ = true;
        if (find_run() || (claimed_.empty() && !run_.empty()))
            read_run();
        else if (!claimed_.empty() || claim())
            examine_range(most);
        else
            return false;
    }
}

bool RangeReader::claim() {
    const BlockNumber pages =
        shared_ == &own_ ? blocks_ : std::max(blocks_ / claims_per_table, fewest_claimed_pages);
    const uint64 count = pages / pages_per_range_ + 1;
    const uint64 first = pg_atomic_fetch_add_u64(&shared_->next_range, static_cast<int64>(count));
    const auto block = [&](uint64 range) {
        return static_cast<BlockNumber>(std::min<uint64>(range * pages_per_range_, blocks_));
    };
    if (first == 0)
        reader_->count_scan();
    claimed_ = {block(first), block(first + count)};
    missed_ = std::min(missed_, claimed_.first);
    return !claimed_.empty();
}

void RangeReader::examine_range(int most) {
    range_ = {claimed_.first,
              claimed_.first + std::min(pages_per_range_, claimed_.end - claimed_.first)};
    claimed_.first = range_.end;
    const index::RangeSummary *summary = reader_->read(range_.first / pages_per_range_);
    const Outcome outcome = summary != nullptr ? sift(summary->cells, most) : read_from_heap;
    pg_atomic_fetch_add_u64(&shared_->outcomes[outcome], 1);
    covered_ = nullptr;
    if (outcome == read_from_heap)
        return;
    const index::Cells &cells = summary->cells;
    rows_summarized_ += summary->rows;
    rows_per_cell_ = static_cast<double>(summary->rows) / std::max(cells.count, 1);
    cells_ = outcome == answered ? &cells : nullptr;
    next_cell_ = 0;
    covered_ = &summary->covered;
    if (static_cast<BlockNumber>(covered_->size()) == pages_per_range_)
        range_.first = range_.end;
}

Outcome RangeReader::sift(const index::Cells &cells, int most) {
    is_loaded_ = cells.count <= most;
    if (cells.count > capacity_) {
        capacity_ = 2 * cells.count;
        passes_ = static_cast<bool *>(MemoryContextAlloc(memory_, capacity_));
    }
    Outcome outcome = skipped;
    for (int first = 0; first < cells.count; first += max_rows) {
        CHECK_FOR_INTERRUPTS();
        cell_batch_.load(cells, first, std::min(max_rows, cells.count - first));
        Rows passing = batch_.live;
        if (!answers_->sift(passing))
            return read_from_heap;
        if (!passing.empty())
            outcome = answered;
        batch_.live = passing;
        bool *passes = passes_ + first;
        const bool all_pass = passing.count == batch_.size();
        std::fill_n(passes, batch_.size(), all_pass);
        if (!all_pass)
            passing.each([&](int row) { passes[row] = true; });
    }
    return outcome;
}

// The batch that was given last may have been ended early.
bool RangeReader::give_cells(int most) {
    if (std::exchange(is_given_, true))
        next_cell_ += batch_.size();
    else if (is_loaded_)
        return true;
    if (next_cell_ == cells_->count) {
        cells_ = nullptr;
        return is_given_ = false;
    }
    cell_batch_.load(*cells_, next_cell_, std::min(most, cells_->count - next_cell_));
    batch_.live.select(batch_.live, [&](int row) { return passes_[next_cell_ + row]; });
    return true;
}

// Adds the range's uncovered pages to the run. True if it has to be read before it can go on.
bool RangeReader::find_run() {
    for (; !range_.empty(); ++range_.first) {
        if (covered_ != nullptr && covered_->has(range_.first % pages_per_range_))
            continue;
        if (run_.empty())
            run_ = {range_.first, range_.first};
        if (run_.end != range_.first)
            return true;
        ++run_.end;
    }
    return !run_.empty() && run_.end != range_.end;
}

void RangeReader::read_run() {
    pages_.limit_to(run_.first, run_.end);
    run_ = {};
    is_reading_ = true;
}

double RangeReader::share() const {
    const BlockNumber block = is_reading_ ? pages_.block() : range_.end - 1;
    return (block - missed_ + 1.0) / (blocks_ - missed_);
}

void RangeReader::rewind() {
    is_started_ = is_reading_ = is_given_ = holds_cells_ = false;
    claimed_ = range_ = run_ = {};
    cells_ = nullptr;
    missed_ = InvalidBlockNumber;
    rows_summarized_ = 0;
}

void RangeReader::close() {
    if (reader_ != nullptr)
        reader_->close();
    index_close(index_, NoLock);
}

} // namespace partials::fused
