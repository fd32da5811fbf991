#include "index/reader.hpp"

#include "index/serializable.hpp"
#include "index/summaries.hpp"

extern "C" {
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/rel.h"
}

namespace partials::index {

namespace {

class QueryReader final : public Reader {
public:
    QueryReader(Relation table, Relation index, Snapshot snapshot)
        : index_(index), summaries_(table, index, summary_.cells),
          serializable_(table, summaries_.pages_per_range(), snapshot) {}

    BlockNumber pages_per_range() const override { return summaries_.pages_per_range(); }

    const RangeSummary *read(uint32 range) override {
        CHECK_FOR_INTERRUPTS();
        serializable_.enter(range);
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

    void close() override {
        serializable_.close();
        summaries_.close();
    }

private:
    Relation index_;
    RangeSummary summary_;
    Summaries summaries_;
    SerializableRead serializable_;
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
