// Gets each read of one shard answered by exactly one of the shard's copies.
#pragma once

#include "exec/direct/shard_copy.hpp"

namespace partials::direct {

// A shard is a server and its replicas. Its reads, one for each of the query's foreign tables on
// it, take turns on one connection, so that they see one snapshot while that copy keeps answering.
//
// A probe is a shard of one server, without its replicas. It gives each read a time limit, and
// leaves a failure in the read instead of raising it.
class Shard {
public:
    // Lives, like its copies, in the spools' memory context, which must be the current one.
    // With a time limit, in milliseconds, it is a probe.
    Shard(Oid server, Oid user, SpoolMemory *memory, int time_limit = 0);

    void add(Read *read);

    // Forgets a pending read, and cancels its attempts.
    void withdraw(Read *read);

    // Acts on what the copies have done, and on the time: takes answers, replaces failed attempts
    // and hedges slow ones. Raises an error when no copy is left.
    void step(Moment now);

    // When step() is due even if no socket stirs.
    Moment next_step() const;

    // Called around the coordinator's own work, which is no part of a read's time once the shard is
    // waiting for it to end.
    void turn_away();
    void turn_back();

    bool has_work() const { return reads_ != NIL; }
    bool is_probe() const { return time_limit_ > 0; }
    bool is(Oid server, Oid user) const { return server == server_ && user == user_; }

    // The server itself comes first.
    const List *copies() const { return copies_; }

private:
    Read *current() const;
    void ask_more_copies(Moment now);
    void ask(ShardCopy *copy, Moment now);
    void probe(Moment now);
    ShardCopy *next_copy() const;
    void accept(ShardCopy *winner);
    void end_attempts();
    [[noreturn]] void give_up() const;

    Oid server_;
    Oid user_;
    MemoryContext memory_;
    int time_limit_;
    List *copies_ = NIL;
    List *lookouts_ = NIL; // for each copy, if reads are timed
    ShardCopy *last_winner_ = nullptr;
    List *reads_ = NIL; // pending; the first is under way

    // Of the read under way.
    List *asked_ = NIL;
    int wanted_attempts_ = 1; // how many should be running
    Moment hedge_at_ = never;
    Moment time_out_at_ = never;
    double started_ = 0; // by clock_now(), and later by what its answer has waited for us
};

} // namespace partials::direct
