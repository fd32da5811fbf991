// One of the server's timeouts polls the sockets, and is set again while an answer is outstanding.
// It runs in a signal handler, so it reads no data, allocates nothing and raises no error.
#include <algorithm>
#include <cmath>
#include <new>
#include <poll.h>

#include "exec/lookout.hpp"

extern "C" {
#include "portability/instr_time.h"
#include "storage/latch.h"
#include "utils/timeout.h"
}

namespace partials {
namespace {

constexpr int time_between_looks = 5; // milliseconds
constexpr double unseen = HUGE_VAL;

static_assert(std::atomic<double>::is_always_lock_free);

std::atomic<Lookout *> lookouts = nullptr;
TimeoutId timer = MAX_TIMEOUTS;

} // namespace

double clock_now() {
    instr_time now;
    INSTR_TIME_SET_CURRENT(now);
    return INSTR_TIME_GET_MILLISEC(now);
}

Lookout *Lookout::make(MemoryContext memory) {
    // Not at load time: a backend forgets the postmaster's timeouts.
    if (timer == MAX_TIMEOUTS)
        timer = RegisterTimeout(USER_TIMEOUT, look_around);
    auto *lookout = new (MemoryContextAlloc(memory, sizeof(Lookout))) Lookout;
    lookout->on_end_ = {unlink, lookout, nullptr};
    MemoryContextRegisterResetCallback(memory, &lookout->on_end_);
    lookout->next_ = lookouts.load();
    lookouts = lookout;
    return lookout;
}

void Lookout::unlink(void *lookout) {
    std::atomic<Lookout *> *link = &lookouts;
    while (link->load() != lookout)
        link = &link->load()->next_;
    *link = link->load()->next_.load();
}

void Lookout::start(pgsocket socket, int events, AsyncRequest *const *pending) {
    stop();
    socket_ = socket;
    events_ = events;
    pending_ = pending;
    request_ = pending != nullptr ? *pending : nullptr;
    seen_at_ = unseen;
    is_started_ = true;
    if (!get_timeout_active(timer))
        enable_timeout_after(timer, time_between_looks);
}

double Lookout::arrival(double latest) const {
    return is_started_ ? std::min(seen_at_.load(), latest) : latest;
}

bool Lookout::sees_answer() const {
    pollfd socket = {socket_,
                     static_cast<short>(((events_ & WL_SOCKET_READABLE) != 0 ? POLLIN : 0) |
                                        ((events_ & WL_SOCKET_WRITEABLE) != 0 ? POLLOUT : 0)),
                     0};
    return (pending_ != nullptr && *pending_ != request_) || poll(&socket, 1, 0) > 0;
}

void Lookout::look_around() {
    bool is_any_outstanding = false;
    for (Lookout *lookout = lookouts; lookout != nullptr; lookout = lookout->next_) {
        if (!lookout->is_started_ || lookout->seen_at_ != unseen)
            continue;
        if (lookout->sees_answer())
            lookout->seen_at_ = clock_now();
        else
            is_any_outstanding = true;
    }
    if (is_any_outstanding)
        enable_timeout_after(timer, time_between_looks);
}

} // namespace partials
