#include <algorithm>
#include <bit>

#include "exec/exchange/meeting.hpp"

extern "C" {
#include "miscadmin.h"
#include "utils/wait_event.h"
}

namespace partials::exchange {
namespace {

constexpr int writing_phase = 0;
constexpr size_t memory_per_partition = 16384;

const char *file_name(int writer) {
    return psprintf("writer%d", writer);
}

} // namespace

int partitions_that_fit() {
    return static_cast<int>(std::bit_floor(
        std::clamp<size_t>(get_hash_memory_limit() / memory_per_partition, 4, most_partitions)));
}

size_t Meeting::size(const ParallelContext *context) {
    return sizeof(Meeting) + (context->nworkers + 1) * sizeof(Directory);
}

Meeting *Meeting::create(void *place, const ParallelContext *context) {
    if (context->seg == nullptr)
        return nullptr;
    auto *meeting = static_cast<Meeting *>(place);
    meeting->segment_ = dsm_segment_handle(context->seg);
    meeting->processes_ = context->nworkers + 1;
    meeting->partitions_ = partitions_that_fit();
    SharedFileSetInit(&meeting->files_, context->seg);
    pg_atomic_init_u32(&meeting->is_cancelled_, 0);
    meeting->start();
    return meeting;
}

// The last process to detach removes the files, and after an error that need not be the leader.
Meeting *Meeting::attach(void *place) {
    auto *meeting = static_cast<Meeting *>(place);
    SharedFileSetAttach(&meeting->files_, dsm_find_mapping(meeting->segment_));
    return meeting;
}

void Meeting::start() {
    pg_atomic_init_u32(&writers_, 0);
    pg_atomic_init_u32(&claimed_, 0);
    BarrierInit(&barrier_, 0);
    std::fill_n(&directory(0), processes_, Directory{});
}

void Meeting::reset() {
    SharedFileSetDeleteAll(&files_);
    start();
}

std::optional<int> Meeting::join() {
    if (BarrierAttach(&barrier_) == writing_phase)
        return pg_atomic_fetch_add_u32(&writers_, 1);
    BarrierDetach(&barrier_);
    return std::nullopt;
}

void Meeting::wait() {
    BarrierArriveAndWait(&barrier_, PG_WAIT_EXTENSION);
    BarrierDetach(&barrier_);
}

void Meeting::leave() {
    BarrierArriveAndDetach(&barrier_);
}

std::optional<int> Meeting::claim() {
    const auto partition = static_cast<int>(pg_atomic_fetch_add_u32(&claimed_, 1));
    if (partition >= partitions_ || pg_atomic_read_u32(&is_cancelled_) != 0)
        return std::nullopt;
    return partition;
}

BufFile *Meeting::create_file(int writer) {
    return create_shared_file(&files_, file_name(writer));
}

BufFile *Meeting::open_file(int writer) {
    return open_shared_file(&files_, file_name(writer));
}

} // namespace partials::exchange
