#include <algorithm>

#include "check/survey.hpp"

#include "exec/direct/declarations.hpp"
#include "pg/catalog/foreign.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace partials::check {
namespace {

Row *empty_row(int columns) {
    return palloc_copy(Row{static_cast<const char **>(palloc0(columns * sizeof(char *)))});
}

// A server that refuses a login says so in its own encoding.
const char *in_our_encoding(const char *message) {
    const size_t length = strlen(message);
    if (pg_verifymbstr(message, static_cast<int>(length), true))
        return message;
    char *plain = pstrdup(message);
    std::replace_if(
        plain, plain + length, [](char byte) { return IS_HIGHBIT_SET(byte) != 0; }, '?');
    return plain;
}

const char *hint_for(const direct::Failure &failure) {
    if (failure.sqlstate == ERRCODE_QUERY_CANCELED)
        return "Look for a lock or a heavy load on the server, or pass a longer timeout.";
    if (failure.is_of_query)
        return "The server's log has the statement. Try it there, as the mapped user.";
    switch (failure.sqlstate) {
    case ERRCODE_INSUFFICIENT_PRIVILEGE:
        return "Give the role USAGE on the server, and a user mapping with a password.";
    case ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED:
        return "Change the server's authentication method, or have a superuser set "
               "password_required to false in the user mapping.";
    default:
        return "See that the server is running, and that its options, the user mapping and its "
               "pg_hba.conf agree.";
    }
}

int in_report_order(const ListCell *left_cell, const ListCell *right_cell) {
    const auto *left = static_cast<const Finding *>(lfirst(left_cell));
    const auto *right = static_cast<const Finding *>(lfirst(right_cell));
    if (const int order = strcmp(left->server != nullptr ? left->server : "",
                                 right->server != nullptr ? right->server : ""))
        return order;
    if (left->severity != right->severity)
        return left->severity < right->severity ? -1 : 1;
    return strcmp(left->text, right->text);
}

} // namespace

Row *Reply::next_row() {
    if (rows_read == read.answer.rows)
        return nullptr;
    ++rows_read;
    Row *row = empty_row(read.question.column_count);
    for (int column = 0; column < read.question.column_count; ++column)
        if (const char *value = read.answer.values.next())
            row->values[column] = pstrdup(value);
    return row;
}

List *Reply::rows() {
    List *all = NIL;
    while (Row *row = next_row())
        all = lappend(all, row);
    return all;
}

direct::Question question(const char *sql, int columns,
                          std::initializer_list<const char *> parameters) {
    auto *values = static_cast<const char **>(palloc(parameters.size() * sizeof(char *)));
    std::ranges::copy(parameters, values);
    return {sql, static_cast<int>(parameters.size()), values, columns};
}

List *ask_coordinator(const direct::Question &question) {
    const int count = question.parameter_count;
    auto *types = static_cast<Oid *>(palloc(count * sizeof(Oid)));
    auto *values = static_cast<Datum *>(palloc(count * sizeof(Datum)));
    for (int i = 0; i < count; ++i) {
        types[i] = TEXTOID;
        values[i] = CStringGetTextDatum(question.parameters[i]);
    }
    MemoryContext caller = CurrentMemoryContext;
    SPI_connect();
    if (SPI_execute_with_args(question.sql, count, types, values, nullptr, true, 0) !=
        SPI_OK_SELECT)
        elog(ERROR, "could not read the coordinator's catalogs");
    MemoryContextSwitchTo(caller);
    List *rows = NIL;
    for (uint64 number = 0; number < SPI_processed; ++number) {
        Row *row = empty_row(question.column_count);
        for (int column = 0; column < question.column_count; ++column)
            row->values[column] =
                SPI_getvalue(SPI_tuptable->vals[number], SPI_tuptable->tupdesc, column + 1);
        rows = lappend(rows, row);
    }
    SPI_finish();
    return rows;
}

Survey::Survey(EState *estate, int time_limit)
    : scheduler_(direct::Scheduler::of(estate)), time_limit_(time_limit) {}

void Survey::add_table(Oid table, Oid read_through) {
    const ForeignServer *shard = GetForeignServer(GetForeignTable(table)->serverid);
    if (!is_postgres_fdw(shard->serverid)) {
        report(shard, Severity::note, "not checked: the server does not use postgres_fdw",
               "Only postgres_fdw servers send totals; this one sends its rows.");
        return;
    }
    const auto is_of_shard = [&](const Target *target) {
        return target->shard->serverid == shard->serverid;
    };
    bool is_known = false;
    for (const Target *target : each<Target>(targets_))
        is_known = is_known || is_of_shard(target);
    const List *servers =
        is_known ? NIL : lcons_oid(shard->serverid, direct::replicas_of(shard->serverid));
    for (int i = 0; i < list_length(servers); ++i) {
        const Oid server = list_nth_oid(servers, i);
        targets_ = lappend(
            targets_, palloc_copy(Target{i == 0 ? shard : GetForeignServer(server), shard,
                                         scheduler_->probe(server, GetUserId(), time_limit_)}));
    }
    const Table unchecked{table, read_through,
                          quote_qualified_identifier(get_namespace_name(get_rel_namespace(table)),
                                                     get_rel_name(table)),
                          remote_name_of(table)};
    for (Target *target : each<Target>(targets_))
        if (is_of_shard(target))
            target->tables = lappend(target->tables, palloc_copy(unchecked));
}

void Survey::ask(Target *target, Table *table, const direct::Question &question) {
    if (target->is_lost)
        return;
    Reply *reply = palloc_copy(Reply{target,
                                     table,
                                     {.question = question,
                                      .answer = {direct::Spool(scheduler_->spool_memory())},
                                      .memory = CurrentMemoryContext}});
    scheduler_->add(target->probe, &reply->read);
    asked_ = lappend(asked_, reply);
}

List *Survey::replies(const char *subject) {
    List *answered = NIL;
    for (Reply *reply : each<Reply>(asked_)) {
        scheduler_->await(&reply->read);
        if (reply->read.state == direct::Read::State::answered)
            answered = lappend(answered, reply);
        else if (!reply->target->is_lost)
            report_failure(*reply, subject);
    }
    asked_ = NIL;
    return answered;
}

void Survey::report_failure(const Reply &reply, const char *subject) {
    const direct::Failure &failure = reply.read.failure;
    const ForeignServer *server = reply.target->server;
    const char *reason = in_our_encoding(failure.reason);
    // One table may be locked or large, but a server that is too slow for its catalogs is lost.
    const bool is_late = failure.sqlstate == ERRCODE_QUERY_CANCELED;
    reply.target->is_lost = !failure.is_of_query || (is_late && reply.table == nullptr);
    if (reply.table != nullptr) {
        reply.table->is_readable = false;
        subject = psprintf("%s of table %s", subject, reply.table->remote.quoted());
    }
    if (!reply.target->is_replica() && !may_use_server(server->serverid, GetUserId()))
        report(server, Severity::warning, psprintf("not checked: %s", reason),
               "Grant USAGE on the server. Without it queries still reach the server through "
               "postgres_fdw, but never its replicas.");
    else
        report(server, Severity::error, psprintf("could not check %s: %s", subject, reason),
               hint_for(failure));
}

void Survey::report(const ForeignServer *server, Severity severity, const char *text,
                    const char *hint) {
    const char *name = server != nullptr ? server->servername : nullptr;
    for (const Finding *known : each<Finding>(findings_))
        if (same_text(known->server, name) && same_text(known->text, text))
            return;
    findings_ = lappend(findings_, palloc_copy(Finding{name, severity, text, hint}));
}

List *Survey::findings() const {
    List *sorted = list_copy(findings_);
    list_sort(sorted, in_report_order);
    return sorted;
}

} // namespace partials::check
