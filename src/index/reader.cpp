#include <utility>

#include "index/reader.hpp"

#include "index/summaries.hpp"

extern "C" {
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/rel.h"
}

namespace partials::index {

namespace {

class QueryReader final : public Reader {
public:
    QueryReader(Relation table, Relation index, Snapshot snapshot)
        : table_(table), index_(index), snapshot_(snapshot),
          summaries_(table, index, summary_.cells) {}

    BlockNumber pages_per_range() const override { return summaries_.pages_per_range(); }

    const RangeSummary *read(uint32 range) override {
        CHECK_FOR_INTERRUPTS();
        if (!std::exchange(has_predicate_locks_, true))
            take_predicate_locks();
        const RangeSummary *summary = peek(range);
        if (summary != nullptr)
            pgstat_count_index_tuples(index_, summary->cells.count);
        return summary;
    }

    const RangeSummary *peek(uint32 range) override {
        const Entry entry = summaries_.current_entry(range);
        if (entry.state != State::summarized || !summaries_.load(range, entry))
            return nullptr;
        summary_.covered = entry.covered;
        summary_.rows = entry.rows;
        return &summary_;
    }

    void count_scan() override { pgstat_count_index_scan(index_); }
    void close() override { summaries_.close(); }

private:
    // A writer looks for the table's lock just before it clears the page's bit in the map, and for
    // the index's lock after.
    void take_predicate_locks() const {
        PredicateLockRelation(table_, snapshot_);
        PredicateLockRelation(index_, snapshot_);
    }

    Relation table_;
    Relation index_;
    Snapshot snapshot_;
    RangeSummary summary_;
    Summaries summaries_;
    bool has_predicate_locks_ = false;
};

} // namespace

Statistics statistics_of(Relation index) {
    const Meta meta = read_meta(index);
    return {meta.pages_per_range, meta.totals};
}

Reader *Reader::open(Relation table, Relation index, Snapshot snapshot) {
    return new (palloc(sizeof(QueryReader))) QueryReader(table, index, snapshot);
}

} // namespace partials::index
