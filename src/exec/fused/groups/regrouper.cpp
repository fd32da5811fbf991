// An item is a record and then a tail, which is usually empty. The tail holds the record's long
// keys, and then the outside parts of its states, each after the number of its state. A record with
// no tail leaves off the zeros at its end, which are often half of it.
#include <algorithm>

#include "exec/fused/groups/regrouper.hpp"

extern "C" {
#include "utils/memutils.h"
}

namespace partials::fused {

using exchange::Partitions;

namespace {

// Groups that so many hashes in a row have kept together will not be parted.
constexpr int most_levels = 16;

} // namespace

struct Regrouper::Part {
    PortableAccumulator *accumulator;
    size_t offset;
};

Regrouper::Regrouper(Keys &keys, RecordTable &groups, MemoryContext group_memory, size_t limit)
    : keys_(keys), groups_(groups), memory_(CurrentMemoryContext), group_memory_(group_memory),
      scratch_(AllocSetContextCreate(memory_, "fused scan regrouping", ALLOCSET_SMALL_SIZES)),
      limit_(limit) {
    initStringInfo(&tail_);
}

void Regrouper::add_state(PortableAccumulator *accumulator, size_t offset, StateSize size) {
    parts_ = lappend(parts_, make<Part>(Part{accumulator, offset}));
    widening_per_row_ += size.wide;
}

bool Regrouper::begin(exchange::Meeting *meeting) {
    sink_ = Partitions::create(memory_, meeting);
    if (sink_->takes_items())
        return true;
    seal();
    return false;
}

void Regrouper::put_away() {
    if (sink_ == nullptr)
        sink_ = Partitions::create(memory_, nullptr);
    for (size_t index = 0; index < groups_.size(); ++index)
        put_away(groups_.record(index));
    MemoryContextReset(group_memory_);
    keys_.forget();
    groups_.forget();
}

void Regrouper::put_away(char *record) {
    resetStringInfo(&tail_);
    const uint64 hash = keys_.export_record(record, list_length(sources_), &tail_);
    for (int number = 0; number < list_length(parts_); ++number) {
        const Part *part = nth<Part>(parts_, number);
        if (const varlena *outside =
                part->accumulator->take_outside_part(record + part->offset, scratch_)) {
            append_aligned(&tail_, {reinterpret_cast<char *>(&number), sizeof number});
            append_aligned(&tail_, {reinterpret_cast<const char *>(outside), VARSIZE(outside)});
            MemoryContextReset(scratch_);
        }
    }
    size_t size = groups_.record_size();
    while (tail_.len == 0 && size > sizeof(uint32) &&
           load<uint32>(record + size - sizeof(uint32)) == 0)
        size -= sizeof(uint32);
    sink_->add(hash >> 32, {record, size}, {tail_.data, static_cast<size_t>(tail_.len)});
}

bool Regrouper::end_input() {
    if (sink_->is_unused()) {
        close();
        return true;
    }
    put_away();
    seal();
    return false;
}

void Regrouper::seal() {
    sink_->seal();
    MemoryContext caller = MemoryContextSwitchTo(memory_);
    sources_ = lappend(sources_, std::exchange(sink_, nullptr));
    MemoryContextSwitchTo(caller);
}

bool Regrouper::fetch() {
    while (sources_ != NIL) {
        auto *source = static_cast<Partitions *>(llast(sources_));
        if (!source->claim()) {
            sources_ = list_delete_last(sources_);
            source->destroy();
            continue;
        }
        // Partitions are alike in size.
        groups_.reserve(last_size_);
        while (read_batch(*source)) {
            if (is_full(keys_.import_records(rows_, items_, tails_)))
                put_away();
            merge_batch();
        }
        last_size_ = sink_ == nullptr ? groups_.size() : 0;
        if (sink_ == nullptr)
            return true;
        put_away();
        seal();
    }
    return false;
}

bool Regrouper::read_batch(Partitions &source) {
    const size_t size = groups_.record_size();
    const int most = largest_batch(limit_, size + widening_per_row_);
    if (padded_ == nullptr)
        padded_ = static_cast<char *>(MemoryContextAlloc(memory_, most * size));
    memset(padded_, 0, most * size);
    int count = 0;
    while (count < most) {
        const std::string_view item = source.next_item();
        if (item.empty()) {
            if (count > 0 || !source.next_block())
                break;
            continue;
        }
        rows_.positions[count] = count;
        char *record = padded_ + count * size;
        items_[count] = record;
        tails_[count++] = item.substr(item.copy(record, size));
    }
    rows_.count = count;
    return count > 0;
}

bool Regrouper::is_full(size_t key_growth) const {
    const size_t growth = key_growth + groups_.growth(rows_.count) +
                          rows_.count * widening_per_row_ + ALLOCSET_SMALL_MAXSIZE;
    return groups_.size() > 1 && list_length(sources_) < most_levels &&
           group_memory_->mem_allocated + growth > limit_;
}

void Regrouper::merge_batch() {
    const size_t known = groups_.size();
    groups_.find(keys_.words(), rows_, records_);
    for (const Part *part : each<Part>(parts_)) {
        for (size_t added = known; added < groups_.size(); ++added)
            part->accumulator->start(groups_.record(added) + part->offset);
        part->accumulator->merge(rows_, items_, {records_, part->offset});
    }
    for (const int row : rows_)
        if (!tails_[row].empty())
            merge_outside_parts(row);
    peak_memory_ = std::max(peak_memory_, group_memory_->mem_allocated);
}

void Regrouper::merge_outside_parts(int row) {
    for (std::string_view tail = tails_[row]; !tail.empty();) {
        const Part *part = nth<Part>(parts_, load<int>(tail.data()));
        const auto *outside = reinterpret_cast<const varlena *>(tail.data() + sizeof(int));
        part->accumulator->merge_outside_part(records_[row] + part->offset, outside);
        tail.remove_prefix(sizeof(int) + INTALIGN(VARSIZE(outside)));
    }
}

void Regrouper::close() {
    if (sink_ != nullptr)
        std::exchange(sink_, nullptr)->destroy();
    for (; sources_ != NIL; sources_ = list_delete_last(sources_))
        static_cast<Partitions *>(llast(sources_))->destroy();
}

} // namespace partials::fused
