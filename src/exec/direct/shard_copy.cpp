// An attempt goes through these stages; a statement's later ones begin at querying:
//
//   connecting or settling -> opening -> querying -> answered
//
// The remote transaction lasts for the statement, so that all of a statement's reads of one server
// share a snapshot, as they do in postgres_fdw. Opening it also proves that a kept connection is
// alive: everything before the query itself is subject to the connection timeout. Every setting is
// local to that transaction, since a pooler may lend us a server connection for no longer.
//
// An attempt is cancelled by closing its connection. A cancel request needs a second connection,
// which a frozen server would leave hanging; instead the shard is told to watch our socket, and
// ends the query by itself when that closes, even if the coordinator has crashed. A pooler passes
// that on, because it cannot reuse a server connection that is left in mid-query.
#include "exec/direct/shard_copy.hpp"

#include "exec/direct/addresses.hpp"
#include "pg/list.hpp"

extern "C" {
#include "foreign/foreign.h"
#include "lib/stringinfo.h"
#include "storage/latch.h"
}

namespace partials::direct {
namespace {

// The settings that shard SQL is written for, which are those of postgres_fdw's sessions.
constexpr const char *open_transaction_sql =
    "START TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL search_path = pg_catalog; "
    "SET LOCAL timezone = 'UTC'; SET LOCAL datestyle = ISO; SET LOCAL intervalstyle = postgres; "
    "SET LOCAL extra_float_digits = 3";

// Servers before 14 and some platforms refuse it.
constexpr const char *watch_socket_sql = "SET LOCAL client_connection_check_interval = '50ms'";

// A probe's queries of the catalogs would take longer to compile than to run.
constexpr const char *probe_sql = "; SET TRANSACTION READ ONLY; SET LOCAL jit = off";

const char *opening_sql(const Connection *connection, ShardCopy::Role role) {
    const char *opening =
        psprintf("%s%s", open_transaction_sql, role == ShardCopy::Role::probed ? probe_sql : "");
    if (!connection->is_unwatched)
        return psprintf("%s; %s", opening, watch_socket_sql);
    const bool was_refused = PQtransactionStatus(connection->libpq) == PQTRANS_INERROR;
    return psprintf("%s%s", was_refused ? "ROLLBACK; " : "", opening);
}

// Keeps libpq from gathering the whole answer in its own memory.
void stream_rows(PGconn *libpq) {
#ifdef LIBPQ_HAS_CHUNK_MODE
    PQsetChunkedRowsMode(libpq, 64);
#else
    PQsetSingleRowMode(libpq);
#endif
}

const char *message_of(const PGresult *error) {
    const char *message = PQresultErrorField(error, PG_DIAG_MESSAGE_PRIMARY);
    return message != nullptr ? message : PQresultErrorMessage(error);
}

int sqlstate_of(const PGresult *error) {
    const char *state = PQresultErrorField(error, PG_DIAG_SQLSTATE);
    if (state == nullptr || strlen(state) != 5)
        return ERRCODE_CONNECTION_FAILURE;
    return MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4]);
}

// libpq's own errors have no severity. A parallel worker's end reaches us as a plain ERROR.
bool ends_session(const PGresult *error) {
    const char *severity = PQresultErrorField(error, PG_DIAG_SEVERITY_NONLOCALIZED);
    return severity == nullptr || strcmp(severity, "ERROR") != 0 ||
           sqlstate_of(error) == ERRCODE_ADMIN_SHUTDOWN;
}

bool refuses_setting(int sqlstate) {
    return sqlstate == ERRCODE_UNDEFINED_OBJECT || sqlstate == ERRCODE_INVALID_PARAMETER_VALUE;
}

// True for errors that say something about this server, and nothing about the query.
bool is_fault_of_server(int sqlstate) {
    switch (ERRCODE_TO_CATEGORY(sqlstate)) {
    case ERRCODE_CONNECTION_EXCEPTION:
    case ERRCODE_TRANSACTION_ROLLBACK: // which includes a standby's conflicts with recovery
    case ERRCODE_INSUFFICIENT_RESOURCES:
    case ERRCODE_SYSTEM_ERROR:
        return true;
    default:
        return sqlstate == ERRCODE_DATA_CORRUPTED || sqlstate == ERRCODE_INDEX_CORRUPTED;
    }
}

[[noreturn]] void raise_remote_error(const PGresult *error, const char *server, const char *sql) {
    const char *detail = PQresultErrorField(error, PG_DIAG_MESSAGE_DETAIL);
    const char *hint = PQresultErrorField(error, PG_DIAG_MESSAGE_HINT);
    const char *context = PQresultErrorField(error, PG_DIAG_CONTEXT);
    ereport(ERROR, errcode(sqlstate_of(error)), errmsg_internal("%s", message_of(error)),
            detail != nullptr ? errdetail_internal("%s", detail) : 0,
            hint != nullptr ? errhint("%s", hint) : 0,
            context != nullptr ? (errcontext("%s", context)) : 0,
            errcontext("remote SQL command on server \"%s\": %s", server, sql));
}

// libpq's messages run over several lines, of which the indented ones are general advice.
char *one_line(const char *message) {
    StringInfoData line;
    initStringInfo(&line);
    while (*message != '\0') {
        const int length = static_cast<int>(strcspn(message, "\n"));
        if (length > 0 && *message != '\t')
            appendStringInfo(&line, "%s%.*s", line.len > 0 ? "; " : "", length, message);
        message += length + (message[length] == '\n' ? 1 : 0);
    }
    return line.data;
}

} // namespace

ShardCopy::ShardCopy(Oid server, Oid user, Role role, SpoolMemory *memory)
    : server_(server), user_(user), role_(role), name_(GetForeignServer(server)->servername),
      memory_(memory->context), answer_{Spool(memory)} {}

void ShardCopy::ask(const Question *question, Moment now) {
    question_ = question;
    if (connection_ != nullptr && connection_->libpq != nullptr) {
        connection_->busy = true;
        send(Stage::querying, now);
    } else {
        attach(now);
    }
}

// Takes up a kept connection, or begins a new one.
void ShardCopy::attach(Moment now) {
    Endpoint endpoint{};
    if (const char *refusal = resolve_endpoint(server_, user_, &endpoint)) {
        fail(ERRCODE_INSUFFICIENT_PRIVILEGE, refusal);
        return;
    }
    // A kept connection would hide that logins are now refused.
    endpoint.keep_connection &= role_ != Role::probed;
    must_use_password_ = endpoint.must_use_password;
    silent_addresses_ = NIL;

    if (connection_ == nullptr)
        connection_ = borrow_connection(endpoint);
    connection_->busy = true;
    if (connection_->libpq == nullptr) {
        start_connecting(open_connection(connection_, endpoint), now);
        return;
    }
    // Its last borrower left the reply to COMMIT unread, and may have been a superuser.
    was_kept_ = true;
    stage_ = Stage::settling;
    awaited_events_ = WL_SOCKET_READABLE;
    if (check_password())
        start_timer(now);
}

void ShardCopy::start_connecting(const char *obstacle, Moment now) {
    was_kept_ = false;
    stage_ = Stage::connecting;
    awaited_events_ = WL_SOCKET_WRITEABLE;
    if (obstacle != nullptr)
        fail_to_connect(obstacle);
    else
        start_timer(now);
}

void ShardCopy::start_timer(Moment now) {
    address_ = MemoryContextStrdup(memory_, current_address(connection_->libpq));
    if (const char *mistake = read_connect_timeout(connection_->options, &connect_timeout_))
        fail_to_connect(mistake);
    deadline_ = connect_timeout_ > 0 ? now + connect_timeout_ : never;
}

void ShardCopy::advance(Moment now) {
    if (stage_ == Stage::connecting)
        poll_connection(now);
    else if (PQconsumeInput(connection_->libpq) == 0 || !flush())
        lose_connection(PQerrorMessage(connection_->libpq), now);
    else
        receive(now);
}

void ShardCopy::poll_connection(Moment now) {
    PGconn *libpq = connection_->libpq;
    const PostgresPollingStatusType status = PQconnectPoll(libpq);
    if (status == PGRES_POLLING_FAILED) {
        fail_to_connect(PQerrorMessage(libpq));
    } else if (status == PGRES_POLLING_OK) {
        PQsetnonblocking(libpq, 1);
        if (check_password())
            send(Stage::opening, now);
    } else {
        awaited_events_ =
            status == PGRES_POLLING_READING ? WL_SOCKET_READABLE : WL_SOCKET_WRITEABLE;
        if (strcmp(current_address(libpq), address_) != 0)
            start_timer(now);
    }
}

// The shard's own server is refused as postgres_fdw would refuse it. A replica is passed over.
bool ShardCopy::check_password() {
    if (!must_use_password_ || PQconnectionUsedPassword(connection_->libpq) != 0)
        return true;
    if (role_ == Role::own)
        ereport(ERROR, errcode(ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED),
                errmsg("password is required"),
                errdetail("Server \"%s\" let a non-superuser in without asking for one.", name_),
                errhint("Change that server's authentication method, or have a superuser set "
                        "password_required to false in the user mapping."));
    fail(ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED,
         "a password is required of a non-superuser, but the server did not ask for one");
    return false;
}

// Enters a stage by sending its command.
void ShardCopy::send(Stage stage, Moment now) {
    PGconn *libpq = connection_->libpq;
    stage_ = stage;
    const int sent = stage == Stage::querying
                         ? PQsendQueryParams(libpq, question_->sql, question_->parameter_count,
                                             nullptr, question_->parameters, nullptr, nullptr, 0)
                         : PQsendQuery(libpq, opening_sql(connection_, role_));
    if (stage == Stage::querying)
        stream_rows(libpq);
    if (sent == 0 || !flush())
        lose_connection(PQerrorMessage(libpq), now);
}

bool ShardCopy::flush() {
    const int unsent = PQflush(connection_->libpq);
    awaited_events_ = WL_SOCKET_READABLE | (unsent > 0 ? WL_SOCKET_WRITEABLE : 0);
    return unsent >= 0;
}

// Takes every result that has arrived whole.
void ShardCopy::receive(Moment now) {
    while (running() && stage_ != Stage::connecting && PQisBusy(connection_->libpq) == 0) {
        PQclear(connection_->result);
        const PGresult *result = connection_->result = PQgetResult(connection_->libpq);
        if (result == nullptr && stage_ == Stage::querying) {
            connection_->busy = false;
            stage_ = Stage::answered;
        } else if (result == nullptr) {
            send(stage_ == Stage::settling ? Stage::opening : Stage::querying, now);
        } else if (PQresultStatus(result) == PGRES_FATAL_ERROR) {
            handle_error(result, now);
        } else if (stage_ == Stage::querying) {
            store_rows(result);
        }
    }
}

void ShardCopy::store_rows(const PGresult *result) {
    const int rows = PQntuples(result);
    const int columns = question_->column_count;
    // A query that needs no column selects a NULL.
    if (PQnfields(result) != Max(columns, 1))
        ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
                errmsg("server \"%s\" sent %d columns instead of %d", name_, PQnfields(result),
                       columns));
    for (int row = 0; row < rows; ++row) {
        for (int column = 0; column < columns; ++column) {
            const int length = PQgetlength(result, row, column);
            const bool is_null = length == 0 && PQgetisnull(result, row, column) != 0;
            answer_.values.add(is_null ? nullptr : PQgetvalue(result, row, column), length);
            answer_.bytes += length;
        }
    }
    answer_.rows += rows;
}

void ShardCopy::handle_error(const PGresult *result, Moment now) {
    const int sqlstate = sqlstate_of(result);
    if (ends_session(result)) {
        lose_connection(message_of(result), now);
    } else if (stage_ == Stage::opening && refuses_setting(sqlstate) &&
               !connection_->is_unwatched) {
        connection_->is_unwatched = true;
        stage_ = Stage::settling;
    } else if (stage_ != Stage::settling) {
        // The server sends an error at once, and ends its reply when it has cleaned up.
        expect_reply(connection_);
        const bool is_of_query = stage_ == Stage::querying;
        if (is_of_query && role_ != Role::probed && !is_fault_of_server(sqlstate))
            raise_remote_error(result, name_, question_->sql);
        fail(sqlstate, message_of(result));
        failure_.is_of_query = is_of_query;
    }
}

// A kept connection may have died long ago, which says nothing about the server today.
void ShardCopy::lose_connection(const char *reason, Moment now) {
    if (was_kept_ && starting()) {
        close_connection(connection_);
        attach(now);
    } else {
        fail(ERRCODE_CONNECTION_FAILURE, reason);
    }
}

void ShardCopy::check_deadline(Moment now) {
    if (now < deadline())
        return;
    // If leaving it out has not worked, another round would not either.
    const bool is_repeat = has_address(silent_addresses_, address_);
    MemoryContext caller = MemoryContextSwitchTo(memory_);
    silent_addresses_ = lappend(silent_addresses_, pstrdup(address_));
    MemoryContextSwitchTo(caller);
    const List *others =
        is_repeat ? NIL : options_avoiding(connection_->options, silent_addresses_);
    if (others != NIL)
        start_connecting(redirect_connection(connection_, others), now);
    else
        fail_to_connect("");
}

void ShardCopy::time_out(int milliseconds) {
    const bool is_of_query = stage_ == Stage::querying;
    fail(ERRCODE_QUERY_CANCELED, psprintf("no answer came within %d ms", milliseconds));
    failure_.is_of_query = is_of_query;
}

void ShardCopy::fail_to_connect(const char *reason) {
    StringInfoData reasons;
    initStringInfo(&reasons);
    for (const char *address : each<char>(silent_addresses_))
        appendStringInfo(&reasons, "the connection to %s was not answered within %d ms\n", address,
                         connect_timeout_);
    appendStringInfoString(&reasons, reason);
    fail(ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION, reasons.data);
}

void ShardCopy::fail(int code, const char *reason) {
    failure_ = {MemoryContextStrdup(memory_, one_line(reason)), code, false};
    abandon();
    stage_ = Stage::failed;
}

Answer ShardCopy::take_answer() {
    Answer answer = answer_;
    answer_ = {Spool(answer.values.memory())};
    stage_ = Stage::idle;
    return answer;
}

void ShardCopy::abandon() {
    release();
    take_answer().values.discard();
}

void ShardCopy::release() {
    if (connection_ != nullptr)
        return_connection(connection_);
    connection_ = nullptr;
}

} // namespace partials::direct
