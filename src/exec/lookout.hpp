// Notes when a shard's answer arrives, while the coordinator may be busy with something else.
// Without that, its own work would count as the time of every shard that it has asked, or of none.
#pragma once

#include <atomic>

#include "pg/server.hpp"

extern "C" {
#include "nodes/execnodes.h"
}

namespace partials {

// In milliseconds, on a clock that never goes back.
double clock_now();

// True if the statement's nodes are timed, as by EXPLAIN ANALYZE. Only then are lookouts used.
inline bool is_timed(const EState *estate) {
    return (estate->es_instrument & INSTRUMENT_TIMER) != 0;
}

class Lookout {
public:
    // It ends with that memory.
    static Lookout *make(MemoryContext memory);

    // Looks for one of the events, which are those of a wait set. postgres_fdw may read an answer
    // between two looks, so a change of its `pending` request counts too.
    void start(pgsocket socket, int events, AsyncRequest *const *pending = nullptr);

    bool is_started() const { return is_started_; }

    // When the answer was seen, or `latest` if that is earlier or it was not.
    double arrival(double latest) const;

    void stop() { is_started_ = false; }

private:
    static void look_around();
    static void unlink(void *lookout);
    bool sees_answer() const;

    std::atomic<Lookout *> next_ = nullptr;
    MemoryContextCallback on_end_{};
    pgsocket socket_ = PGINVALID_SOCKET;
    int events_ = 0;
    AsyncRequest *const *pending_ = nullptr;
    const AsyncRequest *request_ = nullptr;

    // A signal handler reads the members above only while this is set.
    std::atomic<bool> is_started_ = false;
    std::atomic<double> seen_at_ = 0;
};

} // namespace partials
