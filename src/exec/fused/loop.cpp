#include <algorithm>

#include "exec/fused/loop.hpp"

#include "exec/fused/groups/accumulator.hpp"
#include "pg/walk.hpp"

extern "C" {
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/memutils.h"
}

namespace partials::fused {

namespace {

// One batch may need this fraction of the memory limit, both for its values and for its new groups.
constexpr size_t batch_share = 8;

} // namespace

struct Loop::Stage {
    Conditions filter;
    bool filtered;
    Accumulator *accumulator;
    size_t offset;
};

size_t record_size(const List *keys, const Feeds &feeds) {
    size_t size = 0;
    for (Node *key : each<Node>(keys))
        size += Keys::words_for(exprType(key)) * sizeof(uint64);
    for (const Feed *feed : each<Feed>(feeds.feeds))
        size += state_size(*feed).fixed;
    return size;
}

Loop::Loop(ScanState &node, const Task &task)
    : node_(node), limit_(get_hash_memory_limit()),
      group_memory_(
          AllocSetContextCreate(CurrentMemoryContext, "fused scan groups", ALLOCSET_SMALL_SIZES)),
      scope_(&node.ps, RelationGetDescr(node.ss_currentRelation)),
      pages_(node.ss_currentRelation, node.ps.state->es_snapshot),
      conditions_(scope_, task.conditions), keys_(scope_, task.keys, group_memory_, limit_) {
    if (!feeds_.lower(task.pieces))
        elog(ERROR, "a fused scan was planned for an aggregate that it cannot compute");

    const size_t key_size = keys_.word_count() * sizeof(uint64);
    size_t offset = key_size;
    for (const Feed *feed : each<Feed>(feeds_.feeds)) {
        const Conditions filter(scope_, make_ands_implicit(feed->filter));
        Accumulator *accumulator = make_accumulator(scope_, *feed, group_memory_);
        stages_ = lappend(stages_,
                          make<Stage>(Stage{filter, feed->filter != nullptr, accumulator, offset}));
        offset += state_size(*feed).fixed;
        widening_per_row_ += state_size(*feed).wide;
    }
    groups_ = make<RecordTable>(group_memory_, limit_, keys_.word_count(), offset - key_size);

    const size_t per_row = groups_->record_size() + widening_per_row_;
    largest_batch_ =
        task.keys == NIL
            ? max_rows
            : static_cast<int>(std::clamp<size_t>(limit_ / batch_share / per_row, 1, max_rows));
}

bool Loop::next(TupleTableSlot *slot, MemoryContext memory) {
    while (emitted_ == groups_->size()) {
        drop_groups();
        if (finished_)
            return false;
        fill();
    }

    const char *record = groups_->record(emitted_++);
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

void Loop::fill() {
    while (std::exchange(batch_waits_, false) || read_batch()) {
        if (keys_.word_count() > 0 && groups_->size() > 0) {
            const int rows = scope_.batch.live.count;
            const size_t growth = batch_growth_ + groups_->growth(rows) + rows * widening_per_row_ +
                                  ALLOCSET_SMALL_MAXSIZE;
            if (group_memory_->mem_allocated + growth > limit_) {
                InstrCountFiltered2(&node_, 1);
                batch_waits_ = true;
                return;
            }
        }
        accumulate();
    }
    finished_ = true;
}

// Reads on until some rows pass the conditions, and evaluates their keys.
bool Loop::read_batch() {
    Rows &live = scope_.batch.live;
    do {
        adjust_batch_size();
        MemoryContextReset(scope_.batch_memory);
        if (!pages_.next(scope_.batch, batch_size_))
            return false;
        ++scope_.batch_number;
        conditions_.narrow(live);
        if (!live.empty())
            batch_growth_ = keys_.evaluate(limit_ / batch_share);
        InstrCountTuples2(&node_, scope_.batch.size());
        InstrCountFiltered1(&node_, scope_.batch.size() - live.count);
    } while (live.empty());
    return true;
}

void Loop::accumulate() {
    const Rows &live = scope_.batch.live;
    const size_t known = groups_->size();
    groups_->find(keys_.words(), live, records_);
    for (const Stage *stage : each<Stage>(stages_)) {
        for (size_t added = known; added < groups_->size(); ++added)
            stage->accumulator->start(groups_->record(added) + stage->offset);
        scope_.batch.read_ahead.step();
        const States states{records_, stage->offset};
        if (!stage->filtered) {
            stage->accumulator->add(live, states);
            continue;
        }
        Rows passing = live;
        stage->filter.narrow(passing);
        if (!passing.empty())
            stage->accumulator->add(passing, states);
    }
    peak_memory_ = std::max(peak_memory_, group_memory_->mem_allocated);
}

// An expression can make values of any length, so batches start small and grow while they are
// light.
void Loop::adjust_batch_size() {
    const size_t used = scope_.batch_memory->mem_allocated;
    if (used > limit_ / batch_share)
        batch_size_ = std::max(batch_size_ / 2, 1);
    else if (used <= limit_ / batch_share / 2)
        batch_size_ = std::min(batch_size_ * 2, largest_batch_);
}

void Loop::drop_groups() {
    MemoryContextReset(group_memory_);
    keys_.forget();
    groups_->forget();
    emitted_ = 0;
}

void Loop::restart() {
    drop_groups();
    pages_.rewind();
    MemoryContextReset(scope_.scan_memory);
    ++scope_.scan_number;
    batch_waits_ = false;
    finished_ = false;
}

} // namespace partials::fused
