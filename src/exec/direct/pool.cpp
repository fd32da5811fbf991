#include <initializer_list>
#include <poll.h>

#include "exec/direct/pool.hpp"

#include "pg/list.hpp"

extern "C" {
#include "access/xact.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
}

namespace partials::direct {
namespace {

constexpr int reply_patience = 1000; // milliseconds

List *connections = NIL; // oldest first
int open_count = 0;

// The server's own waits may raise errors, which cleanup must not. A signal ends poll() too.
bool has_input_by(const PGconn *libpq, TimestampTz due) {
    pollfd socket = {PQsocket(libpq), POLLIN, 0};
    for (;;) {
        const long left = QueryCancelPending != 0 || ProcDiePending != 0
                              ? 0
                              : TimestampDifferenceMilliseconds(GetCurrentTimestamp(), due);
        const int ready = poll(&socket, 1, static_cast<int>(Min(left, reply_patience)));
        if (ready >= 0 || errno != EINTR)
            return ready > 0;
    }
}

// A long answer is cut off: reading it to its end would keep its query running.
void discard_reply(const Connection *connection) {
    constexpr int most_reads = 64;
    PGconn *libpq = connection->libpq;
    for (int reads = 0; reads < most_reads && PQstatus(libpq) == CONNECTION_OK; ++reads) {
        while (PQisBusy(libpq) == 0) {
            PGresult *result = PQgetResult(libpq);
            if (result == nullptr)
                return;
            PQclear(result);
        }
        if (!has_input_by(libpq, connection->reply_due) || PQconsumeInput(libpq) == 0)
            return;
    }
}

void forget(Connection *connection) {
    close_connection(connection);
    PQconninfoFree(connection->options);
    connections = list_delete_ptr(connections, connection);
    pfree(connection);
}

// Forgets the connections that pass the test and that no statement holds, and counts them.
template <typename Test>
int forget_kept(Test test) {
    int count = 0;
    for (int i = list_length(connections) - 1; i >= 0; --i) {
        auto *connection = nth<Connection>(connections, i);
        if (!connection->borrowed && test(connection)) {
            forget(connection);
            ++count;
        }
    }
    return count;
}

// Closes the newest connection that is at rest: queries go round the shards in the same order,
// so the oldest is the next to be needed. A borrowed one holds a snapshot and goes last.
bool close_one_at_rest() {
    for (const bool borrowed : {false, true}) {
        for (int i = list_length(connections) - 1; i >= 0; --i) {
            auto *connection = nth<Connection>(connections, i);
            if (connection->borrowed != borrowed || connection->busy ||
                connection->libpq == nullptr)
                continue;
            if (borrowed)
                close_connection(connection);
            else
                forget(connection);
            return true;
        }
    }
    return false;
}

bool has_descriptors(int count) {
    if (!AcquireExternalFD())
        return false;
    const bool has_rest = count == 1 || has_descriptors(count - 1);
    ReleaseExternalFD();
    return has_rest;
}

// A hash of zero stands for every row of the catalog.
void on_options_changed(Datum /*argument*/, int cache, uint32 hash) {
    for (Connection *connection : each<Connection>(connections))
        if (hash == 0 || hash == (cache == FOREIGNSERVEROID ? connection->server_hash
                                                            : connection->mapping_hash))
            connection->reusable = false;
    close_unwanted_connections();
}

void close_at_exit(int /*code*/, Datum /*argument*/) {
    for (Connection *connection : each<Connection>(connections))
        close_connection(connection);
}

// The reply is left for the connection's next borrower to read.
bool end_transaction(PGconn *libpq) {
    return PQtransactionStatus(libpq) == PQTRANS_INTRANS &&
           PQsendQuery(libpq, IsTransactionState() ? "COMMIT" : "ROLLBACK") != 0 &&
           PQflush(libpq) == 0;
}

} // namespace

Connection *borrow_connection(const Endpoint &endpoint) {
    for (Connection *connection : each<Connection>(connections)) {
        if (endpoint.keep_connection && !connection->borrowed && connection->reusable &&
            connection->mapping == endpoint.mapping) {
            connection->borrowed = true;
            connection->reply_due = 0; // a borrower that gives up must not wait for it
            return connection;
        }
    }
    // Not at load time: a backend forgets the postmaster's exit callbacks.
    static bool closes_at_exit = false;
    if (!closes_at_exit)
        on_proc_exit(close_at_exit, 0);
    closes_at_exit = true;

    MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
    auto *connection = static_cast<Connection *>(palloc0(sizeof(Connection)));
    connection->borrowed = true;
    connections = lappend(connections, connection);
    MemoryContextSwitchTo(caller);
    return connection;
}

const char *open_connection(Connection *connection, const Endpoint &endpoint) {
    connection->mapping = endpoint.mapping;
    connection->server_hash =
        GetSysCacheHashValue1(FOREIGNSERVEROID, ObjectIdGetDatum(endpoint.server));
    connection->mapping_hash =
        GetSysCacheHashValue1(USERMAPPINGOID, ObjectIdGetDatum(endpoint.mapping));
    connection->reusable = endpoint.keep_connection;
    if (const char *reason = redirect_connection(connection, endpoint.options))
        return reason;
    PQconninfoFree(connection->options);
    connection->options = PQconninfo(connection->libpq);
    return connection->options == nullptr ? "out of memory" : nullptr;
}

const char *redirect_connection(Connection *connection, const List *options) {
    const size_t size = (list_length(options) + 1) * sizeof(char *);
    auto *keywords = static_cast<const char **>(palloc0(size));
    auto *values = static_cast<const char **>(palloc0(size));
    for (int i = 0; i < list_length(options); ++i) {
        keywords[i] = nth<DefElem>(options, i)->defname;
        values[i] = defGetString(nth<DefElem>(options, i));
    }

    close_connection(connection);
    if (open_count >= connection_limit())
        close_one_at_rest();
    if (!make_room_for(1) || !AcquireExternalFD())
        return "the coordinator has too many open connections for its max_files_per_process";
    connection->libpq = PQconnectStartParams(keywords, values, 0);
    if (connection->libpq == nullptr) {
        ReleaseExternalFD();
        return "out of memory";
    }
    ++open_count;
    // libpq would print notices on the coordinator's standard error.
    PQsetNoticeProcessor(
        connection->libpq, [](void * /*argument*/, const char * /*notice*/) {}, nullptr);
    return PQstatus(connection->libpq) == CONNECTION_BAD ? PQerrorMessage(connection->libpq)
                                                         : nullptr;
}

void expect_reply(Connection *connection) {
    connection->reply_due = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), reply_patience);
}

void close_connection(Connection *connection) {
    if (connection->libpq == nullptr)
        return;
    PQclear(connection->result);
    discard_reply(connection);
    PQfinish(connection->libpq);
    connection->result = nullptr;
    connection->libpq = nullptr;
    connection->reply_due = 0;
    connection->is_unwatched = false;
    ReleaseExternalFD();
    --open_count;
}

void return_connection(Connection *connection) {
    if (connection->busy || !end_transaction(connection->libpq)) {
        forget(connection);
        return;
    }
    expect_reply(connection);
    // Nested statements borrow several connections to one server, and one is enough to keep.
    for (Connection *kept : each<Connection>(connections))
        if (!kept->borrowed && kept->mapping == connection->mapping && connection->reusable)
            kept->reusable = false;
    connection->borrowed = false;
}

void close_unwanted_connections() {
    forget_kept([](const Connection *connection) { return !connection->reusable; });
}

bool make_room_for(int count) {
    while (!has_descriptors(count + 1))
        if (!close_one_at_rest())
            return false;
    return true;
}

// The server grants extensions a third of its descriptors. Some go to its own wait sets, and some
// are left for postgres_fdw.
int connection_limit() {
    return max_safe_fds / 4 - 6;
}

void watch_connection_options() {
    CacheRegisterSyscacheCallback(FOREIGNSERVEROID, on_options_changed, 0);
    CacheRegisterSyscacheCallback(USERMAPPINGOID, on_options_changed, 0);
}

extern "C" {

PG_FUNCTION_INFO_V1(partials_disconnect);
Datum partials_disconnect(FunctionCallInfo /*fcinfo*/) {
    PG_RETURN_INT32(forget_kept([](const Connection * /*connection*/) { return true; }));
}
}

} // namespace partials::direct
