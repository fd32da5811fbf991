// Runs all the direct reads of one statement at the same time.
#pragma once

#include "exec/direct/shard.hpp"

extern "C" {
#include "nodes/execnodes.h"
#include "storage/latch.h"
}

namespace partials::direct {

class Scheduler {
public:
    // The statement's scheduler. It ends, and returns its connections, with the executor's memory.
    static Scheduler *of(EState *estate);

    // The statement's scheduler, or null if it reads nothing directly.
    static Scheduler *find(const EState *estate);

    static void watch_aborts();

    Shard *shard(Oid server, Oid user);
    Shard *probe(Oid server, Oid user, int time_limit);
    SpoolMemory *spool_memory() { return &memory_; }

    // Queues a read. Nothing is sent until one of the next three is called.
    void add(Shard *shard, Read *read);

    // Returns once the shards are at work, so that the coordinator can do its own meanwhile.
    void launch();

    // Serves every read until this one is answered, or has failed.
    void await(const Read *read);

    // Takes what has arrived, without waiting.
    void poll();

private:
    explicit Scheduler(EState *estate);

    template <typename Done>
    void run(Done done, bool may_sleep);
    void step_shards();
    void serve_sockets(bool may_sleep);
    List *running_copies() const;
    long sleep_limit() const;
    void stop_waiting();
    void release();

    const EState *estate_;
    Scheduler *next_ = nullptr; // of the session's schedulers
    MemoryContextCallback on_end_{};
    SpoolMemory memory_;
    MemoryContext scratch_;
    WaitEventSet *wait_set_ = nullptr;

    List *shards_ = NIL;
    List *queued_ = NIL; // shards with work, held back by the cap
    List *active_ = NIL;

    // Only time spent waiting counts, so a busy coordinator never takes a shard for a slow one.
    Moment now_ = 0;
};

} // namespace partials::direct
