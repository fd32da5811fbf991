#include <algorithm>
#include <utility>

#include "index/refresh.hpp"

#include "index/encoder.hpp"
#include "index/heap.hpp"
#include "index/space.hpp"

extern "C" {
#include "access/xact.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/autovacuum.h"
#include "utils/memutils.h"
#include "utils/rel.h"
}

namespace partials::index {

namespace {

SummarizerMaker make_summarizer = nullptr;

// The memory is shared out in eighths: two for the cells, up to three for their columns, two for a
// summary as it grows, and one for the map of free space.
size_t eighth_of_memory() {
    const bool has_own = MyBackendType == B_AUTOVAC_WORKER && autovacuum_work_mem != -1;
    return (has_own ? autovacuum_work_mem : maintenance_work_mem) * size_t{1024} / 8;
}

class Refresh {
public:
    Refresh(Relation table, Relation index, Occasion occasion, BufferAccessStrategy strategy)
        : table_(table), index_(index), occasion_(occasion), roles_(index), meta_(read_meta(index)),
          directory_(index, meta_), map_(table, meta_.pages_per_range), heap_(table, strategy),
          blocks_(heap_.blocks_in_use()),
          range_memory_(AllocSetContextCreate(CurrentMemoryContext, "summary index range",
                                              ALLOCSET_DEFAULT_SIZES)) {}

    Refreshed run() {
        follow_shape();
        directory_.reserve((uint64{blocks_} + meta_.pages_per_range - 1) / meta_.pages_per_range);
        result_.pages = blocks_;
        report(PROGRESS_SCAN_BLOCKS_TOTAL, blocks_);
        for (uint64 range = 0; range < directory_.size(); ++range) {
            CHECK_FOR_INTERRUPTS();
            update(range, map_.all_visible(range, blocks_));
        }
        if (std::exchange(meta_.totals, result_.totals) != result_.totals)
            write_meta(index_, meta_);
        close();
        return result_;
    }

private:
    void follow_shape() {
        if (meta_.shape == roles_.shape())
            return;
        for (uint64 range = 0; range < directory_.size(); ++range)
            directory_.drop(range);
        meta_.shape = roles_.shape();
        write_meta(index_, meta_);
    }

    void update(uint32 range, const PageSet &wanted) {
        Entry entry = directory_.read(range);
        if (entry.covered != wanted || entry.state == State::building) {
            entry = redo(range, wanted);
            ++result_.ranges_redone;
        }
        if (occasion_ == Occasion::build)
            read_uncovered(range, entry.covered);
        result_.pages_covered += entry.covered.size();
        if (entry.state == State::summarized)
            result_.totals.add(entry);
    }

    Entry redo(uint32 range, const PageSet &wanted) {
        if (wanted.empty()) {
            directory_.drop(range);
            return {};
        }
        Summarizer &cells = summarizer();
        directory_.begin_summary(range, wanted);
        Entry entry{};
        uint64 rows_read = 0;
        for (BlockNumber page = 0; page < meta_.pages_per_range; ++page) {
            if (!wanted.has(page) || !heap_.read(range * meta_.pages_per_range + page))
                continue;
            entry.covered.add(page);
            rows_read += heap_.count();
            add_page();
        }
        heap_.close();
        result_.rows_read += rows_read;
        entry.state = !is_reduced(cells.cell_count(), rows_read) ? State::unreduced
                      : cells.has_overflowed()                   ? State::too_large
                                                                 : store(cells, entry);
        cells.reset();
        return directory_.publish(range, entry) ? entry : Entry{};
    }

    State store(Summarizer &cells, Entry &entry) {
        const size_t worthwhile = std::max(entry.covered.size() / 2, 1) * size_t{BLCKSZ};
        const size_t limit = std::min(worthwhile, eighth_of_memory());
        MemoryContextReset(range_memory_);
        MemoryContext caller = MemoryContextSwitchTo(range_memory_);
        std::optional<std::string_view> summary;
        using_values([&] { summary = encode(index_, roles_, cells, limit); });
        MemoryContextSwitchTo(caller);
        if (!summary)
            return limit < worthwhile ? State::too_large : State::unreduced;

        entry.cells = cells.cell_count();
        for (int cell = 0; cell < cells.cell_count(); ++cell)
            entry.rows += cells.rows(cell);
        if (!summary->empty()) {
            if (!space_)
                space_.emplace(index_, meta_, directory_, eighth_of_memory());
            entry.address = space_->store(*summary);
            entry.length = summary->size();
            entry.summary_checksum = checksum_of(0, summary->data(), summary->size());
        }
        return State::summarized;
    }

    void read_uncovered(uint32 range, const PageSet &covered) {
        const uint64 first = uint64{range} * meta_.pages_per_range;
        const uint64 end = std::min<uint64>(first + meta_.pages_per_range, blocks_);
        for (uint64 block = first; block < end; ++block) {
            if (covered.has(block - first))
                continue;
            heap_.read(block);
            result_.rows_read += heap_.count();
            if (heap_.count() > 0 && computes()) {
                add_page();
                summarizer().reset();
            }
        }
        report(PROGRESS_SCAN_BLOCKS_DONE, end);
        report(PROGRESS_CREATEIDX_TUPLES_DONE, result_.rows_read);
    }

    void add_page() {
        using_values([&] { summarizer().add(heap_.page(), heap_.offsets(), heap_.count()); });
    }

    template <typename Work>
    void using_values(Work work) {
        ErrorContextCallback context{error_context_stack, explain_error, this};
        error_context_stack = &context;
        work();
        error_context_stack = context.previous;
    }

    // VACUUM's snapshot does not keep a deleted row's TOAST values from being pruned. And where it
    // has workers for other indexes, all of it runs in parallel mode.
    static void explain_error(void *argument) {
        const auto *self = static_cast<const Refresh *>(argument);
        errcontext("while summarizing rows for index \"%s\"",
                   RelationGetRelationName(self->index_));
        if (self->occasion_ == Occasion::vacuum && geterrcode() == ERRCODE_DATA_CORRUPTED)
            errhint("If another session has just deleted or changed the row, run VACUUM again.");
        if (IsInParallelMode() && geterrcode() == ERRCODE_INVALID_TRANSACTION_STATE)
            errhint("Run VACUUM with the option PARALLEL 0.");
    }

    bool computes() const {
        return !heap_attisnull(index_->rd_indextuple, Anum_pg_index_indexprs, nullptr) ||
               !heap_attisnull(index_->rd_indextuple, Anum_pg_index_indpred, nullptr);
    }

    // Made only once there are rows: emptying a temporary table at commit must run no user's code.
    Summarizer &summarizer() {
        if (summarizer_ == nullptr)
            summarizer_ = make_summarizer(table_, definition_of(index_), 2 * eighth_of_memory());
        return *summarizer_;
    }

    void report(int counter, uint64 value) const {
        if (occasion_ == Occasion::build)
            pgstat_progress_update_param(counter, static_cast<int64>(value));
    }

    void close() {
        if (summarizer_ != nullptr)
            summarizer_->close();
        if (space_)
            space_->close();
        heap_.close();
        map_.close();
        directory_.close();
    }

    Relation table_;
    Relation index_;
    Occasion occasion_;
    Roles roles_;
    Meta meta_;
    Directory directory_;
    VisibilityMap map_;
    HeapPage heap_;
    BlockNumber blocks_; // to cover an empty page that is then cut off would spoil its range
    MemoryContext range_memory_;
    Summarizer *summarizer_ = nullptr;
    std::optional<Space> space_;
    Refreshed result_;
};

static_assert(std::is_trivially_destructible_v<Refresh>);

} // namespace

void summarize_with(SummarizerMaker maker) {
    make_summarizer = maker;
}

Refreshed refresh(Relation table, Relation index, Occasion occasion,
                  BufferAccessStrategy strategy) {
    MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "summary index refresh",
                                                 ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    const Refreshed result = Refresh(table, index, occasion, strategy).run();
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(memory);
    return result;
}

} // namespace partials::index
