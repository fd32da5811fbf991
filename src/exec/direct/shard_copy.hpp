// One copy of a shard, as a statement sees it: a connection, and at most one attempt at a time to
// get an answer over it. No method waits for an answer.
#pragma once

#include <cmath>

#include "exec/direct/pool.hpp"
#include "exec/direct/read.hpp"

namespace partials::direct {

// A time on the scheduler's clock, in milliseconds.
using Moment = double;
constexpr Moment never = HUGE_VAL;

class ShardCopy {
public:
    // A probed copy gets a new connection that only reads, and fails where another would raise an
    // error.
    enum class Role { own, replica, probed };

    ShardCopy(Oid server, Oid user, Role role, SpoolMemory *memory);

    // Begins an attempt. It ends as answered() or failed(), or in the query's own error.
    void ask(const Question *question, Moment now);

    // Carries on after socket() has had one of awaited_events().
    void advance(Moment now);

    // If deadline() has come, turns to the server's other addresses, or fails the attempt.
    void check_deadline(Moment now);

    void time_out(int milliseconds);

    // Both make the copy idle again.
    Answer take_answer();
    void abandon();

    // Gives the connection back. It raises no error, so cleanup may call it.
    void release();

    bool idle() const { return stage_ == Stage::idle; }
    bool answered() const { return stage_ == Stage::answered; }
    bool failed() const { return stage_ == Stage::failed; }
    bool running() const { return !idle() && !answered() && !failed(); }
    bool starting() const { return running() && stage_ != Stage::querying; }

    pgsocket socket() const { return PQsocket(connection_->libpq); }
    int awaited_events() const { return awaited_events_; }
    Moment deadline() const { return starting() ? deadline_ : never; }

    const char *name() const { return name_; }
    const Failure &failure() const { return failure_; }

private:
    enum class Stage {
        idle,
        connecting,
        settling, // awaiting the end of a reply that does not matter
        opening,  // starting the remote transaction
        querying,
        answered,
        failed, // for the rest of the statement
    };

    void attach(Moment now);
    void start_connecting(const char *obstacle, Moment now);
    void start_timer(Moment now);
    void poll_connection(Moment now);
    bool check_password();
    void send(Stage stage, Moment now);
    bool flush();
    void receive(Moment now);
    void store_rows(const PGresult *result);
    void handle_error(const PGresult *result, Moment now);
    void lose_connection(const char *reason, Moment now);
    void fail_to_connect(const char *reason);
    void fail(int code, const char *reason);

    Oid server_;
    Oid user_;
    Role role_;
    const char *name_;
    MemoryContext memory_;

    Connection *connection_ = nullptr;
    bool was_kept_ = false; // the connection comes from an earlier statement
    bool must_use_password_ = false;
    int connect_timeout_ = 0;
    const char *address_ = nullptr; // that deadline_ is for
    List *silent_addresses_ = NIL;

    Stage stage_ = Stage::idle;
    int awaited_events_ = 0;
    Moment deadline_ = never;
    const Question *question_ = nullptr;
    Answer answer_;
    Failure failure_{};
};

} // namespace partials::direct
