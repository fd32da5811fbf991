#include <initializer_list>

#include "exec/direct/pool.hpp"

#include "pg/list.hpp"

extern "C" {
#include "access/xact.h"
#include "storage/fd.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
}

namespace partials::direct {
namespace {

List *connections = NIL; // oldest first
int open_count = 0;

void forget(Connection *connection) {
    close_connection(connection);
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
void make_room() {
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
            return;
        }
    }
}

// A hash of zero stands for every row of the catalog.
void on_options_changed(Datum /*argument*/, int cache, uint32 hash) {
    for (Connection *connection : each<Connection>(connections))
        if (hash == 0 || hash == (cache == FOREIGNSERVEROID ? connection->server_hash
                                                            : connection->mapping_hash))
            connection->reusable = false;
    forget_kept([](const Connection *connection) { return !connection->reusable; });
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
        if (!connection->borrowed && connection->mapping == endpoint.mapping) {
            connection->borrowed = true;
            return connection;
        }
    }
    MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
    auto *connection = static_cast<Connection *>(palloc0(sizeof(Connection)));
    connection->borrowed = true;
    connections = lappend(connections, connection);
    MemoryContextSwitchTo(caller);
    return connection;
}

const char *open_connection(Connection *connection, const Endpoint &endpoint) {
    close_connection(connection);
    connection->mapping = endpoint.mapping;
    connection->server_hash =
        GetSysCacheHashValue1(FOREIGNSERVEROID, ObjectIdGetDatum(endpoint.server));
    connection->mapping_hash =
        GetSysCacheHashValue1(USERMAPPINGOID, ObjectIdGetDatum(endpoint.mapping));
    connection->reusable = endpoint.keep_connection;

    if (open_count >= connection_limit())
        make_room();
    if (!AcquireExternalFD())
        return "the coordinator has too many open connections for its max_files_per_process";
    connection->libpq = PQconnectStartParams(endpoint.keywords, endpoint.values, 0);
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

void close_connection(Connection *connection) {
    if (connection->libpq == nullptr)
        return;
    PQclear(connection->result);
    PQfinish(connection->libpq);
    connection->result = nullptr;
    connection->libpq = nullptr;
    ReleaseExternalFD();
    --open_count;
}

void return_connection(Connection *connection) {
    if (connection->busy || !end_transaction(connection->libpq) || !connection->reusable) {
        forget(connection);
        return;
    }
    // Nested statements borrow several connections to one server, and one is enough to keep.
    forget_kept([=](const Connection *kept) { return kept->mapping == connection->mapping; });
    connection->borrowed = false;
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
