#include <algorithm>

#include "exec/fused/loop.hpp"

#include "exec/fused/cells/ranges.hpp"
#include "exec/fused/groups/accumulator.hpp"
#include "exec/fused/groups/canonical.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "miscadmin.h"
#include "utils/memutils.h"
}

namespace partials::fused {

namespace {

// Where the memory fills with nearly a group for each row, a large table only misses the cache. The
// scan then holds few groups at a time, and after some times as many rows it tries again.
constexpr double useless_groups_per_row = 0.9;
constexpr size_t groups_while_passing_through = 1024;
constexpr uint64 fills_to_pass_through = 8;

} // namespace

struct Loop::Stage {
    Expression *filter; // or null
    Accumulator *accumulator;
    size_t offset;
};

bool can_be_whole(const List *keys, const Feeds &feeds) {
    for (const Expr *key : each<Expr>(keys))
        if (!can_be_canonical(key))
            return false;
    return keys != NIL && !feeds.has_general();
}

size_t record_size(const List *keys, const Feeds &feeds) {
    size_t size = 0;
    for (Node *key : each<Node>(keys))
        size += Keys::words_for(exprType(key)) * sizeof(uint64);
    for (const Feed *feed : each<Feed>(feeds.feeds))
        size += state_size(*feed).fixed;
    return size;
}

Loop::Loop(ScanState &node, const Task &task, const Stakes &stakes)
    : node_(node),
      limit_(get_hash_memory_limit() - (task.is_whole ? exchange::Partitions::buffer_memory() : 0)),
      group_memory_(
          AllocSetContextCreate(CurrentMemoryContext, "fused scan groups", ALLOCSET_SMALL_SIZES)),
      batch_(RelationGetDescr(node.ss_currentRelation)),
      scope_(&node.ps, batch_, batch_budget(limit_)),
      pages_(node.ss_currentRelation, node.ps.state->es_snapshot),
      conditions_(scope_, task.conditions),
      keys_(scope_, task.keys, group_memory_, limit_, task.is_whole),
      emits_from_both_ends_(task.criteria.sort_keys != NIL), stakes_(stakes), judge_(stakes) {
    if (!feeds_.lower(task.pieces))
        elog(ERROR, "a fused scan was planned for an aggregate that it cannot compute");
    if (feeds_.has_general())
        aggregates_ = make<AggregateContext>(node.ps.state);

    const size_t key_size = keys_.word_count() * sizeof(uint64);
    size_t offset = key_size;
    for (const Feed *feed : each<Feed>(feeds_.feeds)) {
        auto *filter = feed->filter != nullptr ? make<Expression>(scope_, feed->filter) : nullptr;
        Accumulator *accumulator = feed->family == Family::general
                                       ? make_transitions(scope_, *feed, *aggregates_)
                                       : make_accumulator(scope_, *feed, group_memory_);
        stages_ = lappend(stages_, make<Stage>(Stage{filter, accumulator, offset}));
        offset += state_size(*feed).fixed;
        widening_per_row_ += state_size(*feed).wide;
    }
    if (OidIsValid(task.summary_index)) {
        ranges_ = make<RangeReader>(node, task.summary_index, scope_, batch_, pages_);
        ranges_->prepare(task.conditions, task.keys, feeds_, {group_memory_, aggregates_});
    }
    groups_ = make<RecordTable>(group_memory_, limit_, keys_.word_count(), offset - key_size);
    if (task.is_whole) {
        regrouper_ = make<Regrouper>(keys_, *groups_, group_memory_, limit_);
        for (int index = 0; index < list_length(stages_); ++index) {
            const Stage *stage = nth<Stage>(stages_, index);
            regrouper_->add_state(static_cast<PortableAccumulator *>(stage->accumulator),
                                  stage->offset, state_size(*nth<Feed>(feeds_.feeds, index)));
        }
    }

    const size_t per_row = groups_->record_size() + widening_per_row_;
    largest_batch_ = task.keys == NIL ? max_rows : largest_batch(limit_, per_row);
}

bool Loop::next(TupleTableSlot *slot, MemoryContext memory) {
    while (emitted_ == groups_->size()) {
        drop_groups();
        if (phase_ == Phase::finished) {
            drop_remembered_values();
            return false;
        }
        advance();
    }

    // Groups often arrive from worst to best, and in that order each would be the best so far.
    const size_t turn = emitted_++;
    const char *record = groups_->record(!emits_from_both_ends_ ? turn
                                         : turn % 2 == 0        ? turn / 2
                                                                : groups_->size() - 1 - turn / 2);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    int column = keys_.output(record, slot);
    for (const Output *output : each<Output>(feeds_.outputs)) {
        const Stage *stage = nth<Stage>(stages_, output->feed);
        const NullableDatum result = stage->accumulator->result(record + stage->offset, *output);
        slot->tts_values[column] = result.value;
        slot->tts_isnull[column++] = result.isnull;
    }
    MemoryContextSwitchTo(caller);
    return true;
}

void Loop::advance() {
    if (phase_ == Phase::unstarted)
        phase_ = regrouper_ == nullptr || regrouper_->begin(meeting_) ? Phase::reading
                                                                      : Phase::regrouping;
    if (phase_ == Phase::reading)
        fill();
    else if (is_stopped() || !regrouper_->fetch())
        phase_ = Phase::finished;
}

void Loop::fill() {
    while (std::exchange(batch_waits_, false) || read_batch()) {
        if (is_full())
            return flush_early();
        accumulate();
        if (is_supervised() && judge_.is_due(share()) &&
            judge_.gives_up_when_due(progress(), supervisor_->finished))
            return give_up();
    }
    finish();
}

// True if the batch in hand might not fit. Transition states are taken to grow as they last did.
bool Loop::is_full() const {
    if (groups_->size() == 0 || (keys_.word_count() == 0 && aggregates_ == nullptr))
        return false;
    if (rows_passed_ < passes_through_until_ && groups_->size() >= groups_while_passing_through)
        return true;
    const int rows = scope_.batch.live.count;
    const size_t of_records =
        keys_.word_count() == 0 ? 0 : groups_->growth(rows) + rows * widening_per_row_;
    const size_t growth = batch_growth_ + of_records + 2 * state_growth_ + ALLOCSET_SMALL_MAXSIZE;
    return group_memory_->mem_allocated + state_bytes_ + growth > limit_;
}

void Loop::flush_early() {
    if (is_supervised() && judge_.gives_up_at_flush(progress(), supervisor_->finished))
        return give_up();
    batch_waits_ = true;
    count_flush();
    if (regrouper_ != nullptr)
        regrouper_->put_away();
}

void Loop::count_flush() {
    if (rows_passed_ - rows_in_groups_ < passes_through_until_) {
        rows_passed_through_ += rows_in_groups_;
        return;
    }
    InstrCountFiltered2(&node_, 1);
    if (groups_->size() > groups_while_passing_through &&
        static_cast<double>(groups_->size()) >
            useless_groups_per_row * static_cast<double>(rows_in_groups_))
        passes_through_until_ = rows_passed_ + fills_to_pass_through * rows_in_groups_;
}

void Loop::finish() {
    if (is_stopped())
        return give_up();
    phase_ = Phase::finished;
    if (is_supervised() && rows_read_ > 0) {
        Progress all = progress();
        all.share = 1;
        if (judge_.gives_up_at_flush(all, supervisor_->finished))
            return give_up();
        supervisor_->finished += judge_.usual_cost(all);
    }
    if (regrouper_ != nullptr && !regrouper_->end_input())
        phase_ = Phase::regrouping;
    // An aggregate's result over no rows need not be what its merge makes of no results.
    if (keys_.word_count() == 0 && aggregates_ != nullptr && groups_->size() == 0) {
        scope_.batch.live.count = 0;
        accumulate();
    }
}

void Loop::give_up() {
    phase_ = Phase::finished;
    drop_groups();
    if (is_supervised()) {
        gave_up_ = true;
        supervisor_->abandon();
    }
    // Only now, so that those who wait for this process find the scan stopped.
    if (regrouper_ != nullptr)
        regrouper_->close();
}

void Loop::meet_at(exchange::Meeting *meeting) {
    if (std::exchange(meeting_, meeting) != nullptr)
        regrouper_->close();
}

size_t Loop::peak_memory() const {
    return std::max(peak_memory_, regrouper_ != nullptr ? regrouper_->peak_memory() : 0);
}

void Loop::stop() {
    if (stop_flag_ != nullptr)
        pg_atomic_write_u32(stop_flag_, 1);
}

bool Loop::is_stopped() const {
    return stop_flag_ != nullptr && pg_atomic_read_u32(stop_flag_) != 0;
}

bool Loop::holds_cells() const {
    return ranges_ != nullptr && ranges_->holds_cells();
}

double Loop::share() const {
    return ranges_ != nullptr ? ranges_->share() : pages_.share();
}

Progress Loop::progress() const {
    // The context's first block is there with no state in it.
    const size_t state_bytes =
        state_bytes_ - std::min<size_t>(state_bytes_, ALLOCSET_DEFAULT_INITSIZE);
    return {ranges_ != nullptr ? ranges_->missed_share() : pages_.missed_share(),
            share(),
            static_cast<double>(rows_read_),
            static_cast<double>(rows_passed_) + rows_behind_cells_,
            static_cast<double>(groups_->size()),
            static_cast<double>(state_bytes)};
}

// Reads on until some rows pass the conditions, and evaluates their keys.
bool Loop::read_batch() {
    Rows &live = scope_.batch.live;
    do {
        batch_size_ = scope_.next_batch_size(batch_size_, largest_batch_, state_growth_);
        MemoryContextReset(scope_.batch_memory);
        if (is_stopped() ||
            !(ranges_ != nullptr ? ranges_->next(batch_size_) : pages_.next(batch_, batch_size_)))
            return false;
        ++scope_.batch_number;
        if (ranges_ != nullptr)
            rows_read_ += ranges_->take_rows_summarized();
        if (holds_cells()) {
            if (!live.empty())
                batch_growth_ = keys_.evaluate(ranges_->answers().keys());
            rows_behind_cells_ += live.count * (ranges_->rows_per_cell() - 1);
            continue;
        }
        conditions_.narrow(live);
        if (!live.empty())
            batch_growth_ = keys_.evaluate();
        rows_read_ += scope_.batch.size();
        InstrCountTuples2(&node_, scope_.batch.size());
        InstrCountFiltered1(&node_, scope_.batch.size() - live.count);
    } while (live.empty());
    return true;
}

void Loop::accumulate() {
    const Rows &live = scope_.batch.live;
    const size_t known = groups_->size();
    groups_->find(keys_.words(), live, records_);
    for (int feed = 0; feed < list_length(stages_); ++feed) {
        const Stage *stage = nth<Stage>(stages_, feed);
        for (size_t added = known; added < groups_->size(); ++added)
            stage->accumulator->start(groups_->record(added) + stage->offset);
        scope_.batch.read_ahead.step();
        const States states{records_, stage->offset};
        if (live.empty())
            continue;
        if (holds_cells())
            ranges_->answers().add(feed, live, states);
        else
            add_rows(*stage, states);
    }
    rows_passed_ += live.count;
    rows_in_groups_ += live.count;
    if (aggregates_ != nullptr) {
        const size_t before = std::exchange(state_bytes_, aggregates_->bytes());
        state_growth_ = state_bytes_ - std::min(before, state_bytes_);
    }
    peak_memory_ = std::max(peak_memory_, group_memory_->mem_allocated + state_bytes_);
}

void Loop::add_rows(const Stage &stage, States states) const {
    const Rows &live = scope_.batch.live;
    if (stage.filter == nullptr)
        return stage.accumulator->add(live, states);
    Rows passing = live;
    stage.filter->narrow(passing);
    if (!passing.empty())
        stage.accumulator->add(passing, states);
}

void Loop::drop_groups() {
    if (aggregates_ != nullptr) {
        aggregates_->reset();
        state_bytes_ = aggregates_->bytes();
    }
    MemoryContextReset(group_memory_);
    keys_.forget();
    groups_->forget();
    emitted_ = 0;
    rows_in_groups_ = 0;
}

void Loop::drop_remembered_values() {
    MemoryContextReset(scope_.scan_memory);
    ++scope_.scan_number;
}

void Loop::restart() {
    drop_groups();
    pages_.rewind();
    if (ranges_ != nullptr)
        ranges_->rewind();
    drop_remembered_values();
    batch_waits_ = false;
    phase_ = Phase::unstarted;
    if (regrouper_ != nullptr)
        regrouper_->close();
    judge_ = Judge(stakes_);
    rows_read_ = rows_passed_ = passes_through_until_ = 0;
    rows_behind_cells_ = 0;
}

void Loop::end() {
    drop_groups();
    pages_.close();
    if (ranges_ != nullptr)
        ranges_->close();
    if (regrouper_ != nullptr)
        regrouper_->close();
}

} // namespace partials::fused
