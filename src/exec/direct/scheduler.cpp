#include <algorithm>
#include <climits>

#include "exec/direct/scheduler.hpp"

#include "exec/direct/settings.hpp"
#include "exec/lookout.hpp"
#include "pg/executor/wait_set.hpp"
#include "pg/list.hpp"

extern "C" {
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"
}

namespace partials::direct {
namespace {

// There are several while cursors are open or statements nest.
Scheduler *schedulers = nullptr;

} // namespace

Scheduler::Scheduler(EState *estate)
    : estate_(estate), memory_{estate->es_query_cxt, int64{work_mem} * 1024},
      scratch_(AllocSetContextCreate(estate->es_query_cxt, "partials scheduler",
                                     ALLOCSET_DEFAULT_SIZES)) {}

Scheduler *Scheduler::find(const EState *estate) {
    Scheduler *scheduler = schedulers;
    while (scheduler != nullptr && scheduler->estate_ != estate)
        scheduler = scheduler->next_;
    return scheduler;
}

Scheduler *Scheduler::of(EState *estate) {
    if (Scheduler *scheduler = find(estate))
        return scheduler;
    Scheduler *scheduler = palloc_copy(Scheduler(estate));
    scheduler->on_end_.arg = scheduler;
    scheduler->on_end_.func = [](void *argument) {
        auto *ending = static_cast<Scheduler *>(argument);
        ending->release();
        Scheduler **link = &schedulers;
        while (*link != ending)
            link = &(*link)->next_;
        *link = ending->next_;
    };
    MemoryContextRegisterResetCallback(estate->es_query_cxt, &scheduler->on_end_);
    scheduler->next_ = schedulers;
    schedulers = scheduler;
    return scheduler;
}

// The memory of a failed statement can outlast it until the client says ROLLBACK.
void Scheduler::watch_aborts() {
    RegisterXactCallback(
        [](XactEvent event, void * /*argument*/) {
            if (event != XACT_EVENT_ABORT)
                return;
            for (Scheduler *each = schedulers; each != nullptr; each = each->next_)
                each->release();
        },
        nullptr);
}

Shard *Scheduler::shard(Oid server, Oid user) {
    for (Shard *shard : each<Shard>(shards_))
        if (shard->is(server, user) && !shard->is_probe())
            return shard;
    Shard *shard = palloc_copy(Shard(server, user, &memory_));
    shards_ = lappend(shards_, shard);
    return shard;
}

Shard *Scheduler::probe(Oid server, Oid user, int time_limit) {
    MemoryContext caller = MemoryContextSwitchTo(memory_.context);
    Shard *probe = palloc_copy(Shard(server, user, &memory_, time_limit));
    shards_ = lappend(shards_, probe);
    MemoryContextSwitchTo(caller);
    return probe;
}

void Scheduler::add(Shard *shard, Read *read) {
    shard->add(read);
    if (list_member_ptr(active_, shard))
        return;
    MemoryContext caller = MemoryContextSwitchTo(memory_.context);
    queued_ = list_append_unique_ptr(queued_, shard);
    MemoryContextSwitchTo(caller);
}

void Scheduler::launch() {
    const auto all_querying = [this] {
        for (const ShardCopy *copy : each<ShardCopy>(running_copies()))
            if (copy->starting())
                return false;
        return true;
    };
    run(all_querying, true);
}

void Scheduler::await(const Read *read) {
    run([read] { return read->state != Read::State::pending; }, true);
}

void Scheduler::poll() {
    if (active_ == NIL)
        return;
    int rounds = 0;
    run([&] { return rounds++ > 0 || active_ == NIL; }, false);
}

template <typename Done>
void Scheduler::run(Done done, bool may_sleep) {
    if (is_timed(estate_))
        for (Shard *shard : each<Shard>(active_))
            shard->turn_back();
    MemoryContext caller = MemoryContextSwitchTo(scratch_);
    PG_TRY();
    {
        for (step_shards(); !done(); step_shards()) {
            serve_sockets(may_sleep);
            MemoryContextReset(scratch_);
        }
    }
    PG_CATCH();
    {
        // A cursor that fails under a savepoint keeps its memory, and aborts no transaction.
        release();
        PG_RE_THROW();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(caller);
    MemoryContextReset(scratch_);
    if (is_timed(estate_))
        for (Shard *shard : each<Shard>(active_))
            shard->turn_away();
}

// Steps the active shards, and gives the places of those that finish to queued ones.
void Scheduler::step_shards() {
    // Each shard may need a second connection for a hedge.
    const int cap = std::min(settings.max_concurrent_reads, connection_limit() / 2);
    const auto admits_another = [&](int active) {
        return queued_ != NIL && active < cap && (active == 0 || make_room_for(2));
    };
    for (int i = 0; i < list_length(active_) || admits_another(i);) {
        if (i == list_length(active_)) {
            MemoryContext caller = MemoryContextSwitchTo(memory_.context);
            active_ = lappend(active_, linitial(queued_));
            MemoryContextSwitchTo(caller);
            queued_ = list_delete_first(queued_);
        }
        auto *shard = nth<Shard>(active_, i);
        shard->step(now_);
        if (shard->has_work())
            ++i;
        else
            active_ = list_delete_nth_cell(active_, i);
    }
}

void Scheduler::serve_sockets(bool may_sleep) {
    const List *copies = running_copies();
    const int size = list_length(copies) + 2;
    wait_set_ = create_wait_set(size);
    AddWaitEventToSet(wait_set_, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, nullptr);
    if (IsUnderPostmaster)
        AddWaitEventToSet(wait_set_, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, nullptr, nullptr);
    for (ShardCopy *copy : each<ShardCopy>(copies))
        AddWaitEventToSet(wait_set_, copy->awaited_events(), copy->socket(), nullptr, copy);

    // The latch may have been reset since an interrupt set it.
    CHECK_FOR_INTERRUPTS();
    auto *events = static_cast<WaitEvent *>(palloc(size * sizeof(WaitEvent)));
    instr_time before;
    instr_time after;
    INSTR_TIME_SET_CURRENT(before);
    const int count =
        WaitEventSetWait(wait_set_, may_sleep ? sleep_limit() : 0, events, size, PG_WAIT_EXTENSION);
    INSTR_TIME_SET_CURRENT(after);
    INSTR_TIME_SUBTRACT(after, before);
    now_ += INSTR_TIME_GET_MILLISEC(after);
    stop_waiting();

    for (int i = 0; i < count; ++i) {
        if ((events[i].events & WL_LATCH_SET) != 0)
            ResetLatch(MyLatch);
        else
            static_cast<ShardCopy *>(events[i].user_data)->advance(now_);
        CHECK_FOR_INTERRUPTS();
    }
}

List *Scheduler::running_copies() const {
    List *running = NIL;
    for (const Shard *shard : each<Shard>(active_))
        for (ShardCopy *copy : each<ShardCopy>(shard->copies()))
            if (copy->running())
                running = lappend(running, copy);
    return running;
}

// In milliseconds, or -1 for no limit.
long Scheduler::sleep_limit() const {
    Moment due = never;
    for (const Shard *shard : each<Shard>(active_))
        due = std::min(due, shard->next_step());
    return due == never ? -1 : std::lround(std::clamp<double>(std::ceil(due - now_), 0, INT_MAX));
}

void Scheduler::stop_waiting() {
    if (wait_set_ != nullptr)
        FreeWaitEventSet(wait_set_);
    wait_set_ = nullptr;
}

// Lets go of everything that is not memory or a temporary file; the server sees to those.
void Scheduler::release() {
    stop_waiting();
    for (const Shard *shard : each<Shard>(shards_))
        for (ShardCopy *copy : each<ShardCopy>(shard->copies()))
            copy->release();
    close_unwanted_connections();
}

} // namespace partials::direct
