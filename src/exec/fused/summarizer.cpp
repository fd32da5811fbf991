#include <algorithm>

#include "exec/fused/summarizer.hpp"

#include "exec/fused/expressions/conditions.hpp"
#include "exec/fused/groups/accumulator.hpp"
#include "exec/fused/groups/keys.hpp"
#include "exec/fused/source/heap_batch.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/rel.h"
}

namespace partials::fused {

namespace {

using index::Role;

Feed feed_for(const index::Measure &measure) {
    const Family family = measure.role == Role::counted    ? Family::any
                          : measure.role == Role::floating ? Family::floating
                          : measure.role == Role::interval ? Family::interval
                                                           : Family::decimal;
    return {family, measure.expression, nullptr, {true, true, measure.role != Role::time}, NIL};
}

class CellMaker final : public index::Summarizer {
public:
    // The current memory context is `node`'s.
    CellMaker(PlanState *node, Relation table, const index::Definition &definition, size_t memory)
        : limit_(memory), group_memory_(AllocSetContextCreate(
                              CurrentMemoryContext, "summary index cells", ALLOCSET_SMALL_SIZES)),
          batch_(RelationGetDescr(table)), scope_(node, batch_, batch_budget(memory)),
          predicate_(scope_, definition.predicate),
          keys_(scope_, definition.keys, group_memory_, memory, false),
          key_slot_(
              MakeSingleTupleTableSlot(ExecTypeFromExprList(definition.keys), &TTSOpsVirtual)),
          key_values_(static_cast<NullableDatum *>(
              palloc(sizeof(NullableDatum) * list_length(definition.keys)))) {
        const size_t key_size = keys_.word_count() * sizeof(uint64);
        size_t offset = key_size;
        size_t widening = 0;
        const auto add_stage = [&](const index::Measure &measure) {
            const Feed feed = feed_for(measure);
            Accumulator *accumulator = make_accumulator(scope_, feed, group_memory_);
            const StateSize size = state_size(feed);
            stages_ = lappend(stages_, make<Stage>(Stage{measure.role, accumulator, offset}));
            offset += size.fixed;
            widening += size.wide;
        };
        add_stage({nullptr, Role::counted});
        for (const index::Measure *measure : each<index::Measure>(definition.measures))
            add_stage(*measure);
        groups_ = make<RecordTable>(group_memory_, memory, keys_.word_count(), offset - key_size);
        largest_batch_ = largest_batch(memory, offset + widening);
    }

    void add(Page page, const OffsetNumber *offsets, int count) override {
        MemoryContext caller = MemoryContextSwitchTo(scope_.node->state->es_query_cxt);
        for (int done = 0; done < count; done += batch_.size()) {
            CHECK_FOR_INTERRUPTS();
            start_batch();
            batch_.load(page, offsets + done, std::min(batch_size_, count - done));
            predicate_.narrow(batch_.live);
            if (!batch_.live.empty())
                accumulate();
        }
        MemoryContextSwitchTo(caller);
    }

    bool has_overflowed() const override { return cells_lost_ > 0; }
    int cell_count() const override {
        return static_cast<int>(std::max(cells_lost_, groups_->size()));
    }

    const NullableDatum *keys(int cell) override {
        const int count = keys_.output(groups_->record(cell), key_slot_);
        for (int key = 0; key < count; ++key)
            key_values_[key] = {key_slot_->tts_values[key], key_slot_->tts_isnull[key]};
        return key_values_;
    }

    int64 rows(int cell) const override { return DatumGetInt64(result(cell, 0, Statistic::count)); }

    index::MeasureValue measure(int cell, int measure) const override {
        const int stage = measure + 1;
        const Role role = nth<Stage>(stages_, stage)->role;
        index::MeasureValue value{DatumGetInt64(result(cell, stage, Statistic::count))};
        if (value.count == 0 || role == Role::counted)
            return value;
        if (role == Role::time) {
            value.min = DatumGetInt64(result(cell, stage, Statistic::min));
            value.max = DatumGetInt64(result(cell, stage, Statistic::max));
        } else {
            value.summary = reinterpret_cast<const varlena *>(
                DatumGetPointer(result(cell, stage, Statistic::summary)));
        }
        return value;
    }

    void reset() override {
        drop_groups();
        cells_lost_ = 0;
    }

    void close() override { FreeExecutorState(scope_.node->state); }

private:
    struct Stage {
        Role role;
        Accumulator *accumulator;
        size_t offset;
    };

    void start_batch() {
        batch_size_ = scope_.next_batch_size(batch_size_, largest_batch_);
        MemoryContextReset(scope_.batch_memory);
        ++scope_.batch_number;
    }

    void accumulate() {
        keys_.evaluate();
        const size_t known = groups_->size();
        groups_->find(keys_.words(), batch_.live, records_);
        for (const Stage *stage : each<Stage>(stages_)) {
            for (size_t added = known; added < groups_->size(); ++added)
                stage->accumulator->start(groups_->record(added) + stage->offset);
            batch_.read_ahead.step();
            stage->accumulator->add(batch_.live, {records_, stage->offset});
        }
        if (group_memory_->mem_allocated > limit_) {
            cells_lost_ = std::max(cells_lost_, groups_->size());
            drop_groups();
        }
    }

    Datum result(int cell, int number, Statistic statistic) const {
        const Stage *stage = nth<Stage>(stages_, number);
        const int16 length = statistic == Statistic::summary ? -1 : sizeof(int64);
        const Output output{statistic, length < 0 ? BYTEAOID : Oid{INT8OID}, length, 0, 0};
        return stage->accumulator->result(groups_->record(cell) + stage->offset, output).value;
    }

    void drop_groups() {
        MemoryContextReset(group_memory_);
        keys_.forget();
        groups_->forget();
    }

    size_t limit_;
    MemoryContext group_memory_;
    HeapBatch batch_;
    Scope scope_;
    Conditions predicate_;
    Keys keys_;
    TupleTableSlot *key_slot_;
    NullableDatum *key_values_;
    List *stages_ = NIL; // Stage: the row count, and then each measure
    RecordTable *groups_;
    PerRow<char *> records_{};
    int largest_batch_;
    int batch_size_ = 1;
    size_t cells_lost_ = 0; // the most that were dropped at once
};

} // namespace

index::Summarizer *make_summarizer(Relation table, const index::Definition &definition,
                                   size_t memory) {
    // Expressions belong to a plan node, though all that they need of it is its executor state.
    EState *state = CreateExecutorState();
    MemoryContext caller = MemoryContextSwitchTo(state->es_query_cxt);
    PlanState *node = &makeNode(ResultState)->ps;
    node->plan = &makeNode(Result)->plan;
    node->state = state;
    index::Summarizer *summarizer = make<CellMaker>(node, table, definition, memory);
    MemoryContextSwitchTo(caller);
    return summarizer;
}

} // namespace partials::fused
