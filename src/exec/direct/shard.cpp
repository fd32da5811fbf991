#include <algorithm>

#include "exec/direct/shard.hpp"

#include "exec/direct/declarations.hpp"
#include "exec/direct/settings.hpp"
#include "exec/lookout.hpp"
#include "pg/list.hpp"

extern "C" {
#include "lib/stringinfo.h"
}

namespace partials::direct {
namespace {

ShardCopy *first_that(const List *copies, bool (ShardCopy::*is)() const) {
    for (ShardCopy *copy : each<ShardCopy>(copies))
        if ((copy->*is)())
            return copy;
    return nullptr;
}

int count_running(const List *copies) {
    int count = 0;
    for (const ShardCopy *copy : each<ShardCopy>(copies))
        count += copy->running() ? 1 : 0;
    return count;
}

} // namespace

Shard::Shard(Oid server, Oid user, SpoolMemory *memory, int time_limit)
    : server_(server), user_(user), memory_(memory->context), time_limit_(time_limit) {
    using Role = ShardCopy::Role;
    copies_ = list_make1(
        palloc_copy(ShardCopy(server, user, is_probe() ? Role::probed : Role::own, memory)));
    const List *replicas = is_probe() ? NIL : replicas_of(server);
    for (int i = 0; i < list_length(replicas); ++i)
        copies_ =
            lappend(copies_,
                    palloc_copy(ShardCopy(list_nth_oid(replicas, i), user, Role::replica, memory)));
}

void Shard::add(Read *read) {
    MemoryContext caller = MemoryContextSwitchTo(memory_);
    reads_ = lappend(reads_, read);
    MemoryContextSwitchTo(caller);
    read->state = Read::State::pending;
}

void Shard::withdraw(Read *read) {
    if (read == current())
        end_attempts();
    reads_ = list_delete_ptr(reads_, read);
    read->state = Read::State::unasked;
}

void Shard::step(Moment now) {
    for (ShardCopy *copy : each<ShardCopy>(asked_))
        copy->check_deadline(now);
    if (ShardCopy *winner = first_that(asked_, &ShardCopy::answered))
        accept(winner);
    if (is_probe())
        probe(now);
    else if (has_work())
        ask_more_copies(now);
}

Moment Shard::next_step() const {
    Moment due = std::min(hedge_at_, time_out_at_);
    for (const ShardCopy *copy : each<ShardCopy>(asked_))
        due = std::min(due, copy->deadline());
    return due;
}

void Shard::turn_away() {
    MemoryContext caller = MemoryContextSwitchTo(memory_);
    while (list_length(lookouts_) < list_length(copies_))
        lookouts_ = lappend(lookouts_, Lookout::make(memory_));
    MemoryContextSwitchTo(caller);
    for (int i = 0; i < list_length(copies_); ++i)
        if (const auto *copy = nth<ShardCopy>(copies_, i); copy->running())
            nth<Lookout>(lookouts_, i)->start(copy->socket(), copy->awaited_events());
}

void Shard::turn_back() {
    const double now = clock_now();
    double ready = now;
    for (Lookout *lookout : each<Lookout>(lookouts_)) {
        ready = lookout->arrival(ready);
        lookout->stop();
    }
    started_ += now - ready;
}

Read *Shard::current() const {
    return nth<Read>(reads_, 0);
}

void Shard::ask_more_copies(Moment now) {
    if (now >= hedge_at_) {
        ++wanted_attempts_;
        hedge_at_ = never;
    }
    while (count_running(asked_) < wanted_attempts_) {
        ShardCopy *copy = next_copy();
        if (copy == nullptr)
            break;
        ask(copy, now);
        hedge_at_ = settings.hedge_after > 0 ? now + settings.hedge_after : never;
    }
    if (count_running(asked_) == 0)
        give_up();
}

void Shard::ask(ShardCopy *copy, Moment now) {
    if (asked_ == NIL)
        started_ = clock_now();
    MemoryContext caller = MemoryContextSwitchTo(memory_);
    asked_ = lappend(asked_, copy);
    MemoryContextSwitchTo(caller);
    copy->ask(&current()->question, now);
}

// Once the server itself has failed, so do all later reads, without being sent.
void Shard::probe(Moment now) {
    auto *copy = nth<ShardCopy>(copies_, 0);
    while (has_work()) {
        if (copy->idle()) {
            time_out_at_ = now + time_limit_;
            ask(copy, now);
        }
        if (copy->running() && now >= time_out_at_)
            copy->time_out(time_limit_);
        if (!copy->failed())
            return;
        current()->failure = copy->failure();
        current()->state = Read::State::failed;
        if (copy->failure().is_of_query)
            copy->abandon();
        end_attempts();
        reads_ = list_delete_first(reads_);
    }
}

// Staying with the last winner keeps its snapshot, and pays for a straggler only once.
ShardCopy *Shard::next_copy() const {
    if (last_winner_ != nullptr && last_winner_->idle())
        return last_winner_;
    return first_that(copies_, &ShardCopy::idle);
}

void Shard::accept(ShardCopy *winner) {
    Read *read = current();
    read->milliseconds = clock_now() - started_;
    read->answered_by = winner->name();

    MemoryContext caller = MemoryContextSwitchTo(read->memory);
    for (const ShardCopy *copy : each<ShardCopy>(asked_)) {
        const char *outcome = copy->failed() ? copy->failure().reason : "cancelled";
        read->outcomes = lappend(read->outcomes, psprintf("%s: %s", copy->name(),
                                                          copy == winner ? "answered" : outcome));
    }
    MemoryContextSwitchTo(caller);

    read->answer = winner->take_answer();
    read->answer.values.rewind();
    read->state = Read::State::answered;
    last_winner_ = winner;
    end_attempts();
    reads_ = list_delete_first(reads_);
}

void Shard::end_attempts() {
    for (ShardCopy *copy : each<ShardCopy>(asked_))
        if (copy->running() || copy->answered())
            copy->abandon();
    list_free(asked_);
    asked_ = NIL;
    wanted_attempts_ = 1;
    time_out_at_ = never;
    hedge_at_ = never;
}

void Shard::give_up() const {
    StringInfoData attempts;
    initStringInfo(&attempts);
    for (const ShardCopy *copy : each<ShardCopy>(copies_))
        appendStringInfo(&attempts, "%sServer \"%s\": %s", attempts.len > 0 ? "\n" : "",
                         copy->name(), copy->failure().reason);
    const ShardCopy *own = nth<ShardCopy>(copies_, 0);
    ereport(ERROR, errcode(own->failure().sqlstate),
            errmsg("no copy of shard \"%s\" could answer", own->name()),
            errdetail_internal("%s", attempts.data),
            errhint("Bring one of these servers back, or declare another copy with "
                    "partials_add_replica()."));
}

} // namespace partials::direct
