// A standby is always a little behind a busy primary, and its last transaction is old when the
// primary is idle. So neither measures lag. Instead it gets a second to reach the position that its
// primary had when asked.
#include <algorithm>

#include "check/checks.hpp"

namespace partials::check {
namespace {

constexpr const char *position_sql = R"(
    SELECT system_identifier, pg_is_in_recovery(),
           CASE WHEN NOT pg_is_in_recovery()
                THEN left(pg_walfile_name(pg_current_wal_flush_lsn()), 8) END,
           CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
                ELSE pg_current_wal_flush_lsn() END - '0/0'
    FROM pg_control_system())";
enum PositionColumn { cluster, is_standby, timeline, position, position_columns };

// A position at the end of a page may be inside a record, which cannot be replayed until the
// primary has cause to flush the rest. OFFSET 0 keeps the two readings apart.
constexpr const char *lag_sql = R"(
    SELECT pg_size_pretty(bytes), pg_is_wal_replay_paused()
    FROM (SELECT goal - (pg_last_wal_replay_lsn() - '0/0'), slack
          FROM (SELECT goal, slack, CASE WHEN goal - (pg_last_wal_replay_lsn() - '0/0') > slack
                                         THEN pg_sleep(1) END
                FROM (SELECT $1::numeric, current_setting('wal_block_size')::int) p(goal, page),
                     LATERAL (SELECT CASE WHEN goal % page = 0 THEN 4 * page ELSE 0 END) s(slack)
                OFFSET 0) waited
          OFFSET 0) lag(bytes, slack)
    WHERE bytes > slack)";
enum LagColumn { amount, is_paused, lag_columns };

struct Standing {
    Target *target;
    Row row;

    uint64 replayed() const {
        return row[position] != nullptr ? strtoull(row[position], nullptr, 10) : 0;
    }
};

bool has_replicas(const Survey &survey, const Target *shard) {
    for (const Target *target : each<Target>(survey.targets()))
        if (target->shard == shard->shard && target->is_replica())
            return true;
    return false;
}

// Either may be the primary, as after a switchover.
void judge_kinship(Survey &survey, const Standing &replica, const Standing &own) {
    const ForeignServer *server = replica.target->server;
    const char *shard = own.target->server->servername;
    const bool is_kin = same_text(replica.row[cluster], own.row[cluster]);
    if (is_kin && (replica.row.is_true(is_standby) || own.row.is_true(is_standby)))
        return;
    if (replica.row.is_true(is_standby)) {
        survey.report(server, Severity::warning,
                      psprintf("it is a standby, but not of server \"%s\"", shard),
                      "It may hold another shard's rows. Compare its address with "
                      "partials_replicas.");
    } else if (is_kin && !same_text(replica.row[timeline], own.row[timeline])) {
        survey.report(server, Severity::warning,
                      psprintf("it has parted from server \"%s\" by a promotion", shard),
                      "Point the shard at the new primary, and make its replica again.");
    } else {
        survey.report(
            server, Severity::note, "its lag is unknown, because it is not a standby",
            psprintf("See by other means that it holds the rows of server \"%s\".", shard));
    }
}

// Servers made from one image share an identifier but no history, so a replica's position counts
// only if the shard's own server follows another.
void ask_to_catch_up(Survey &survey, const Standing &standby, const Standing &own,
                     const List *standings) {
    uint64 goal = 0;
    for (const Standing *other : each<Standing>(standings))
        if (other->target->shard == own.target->shard &&
            (other == &own || own.row.is_true(is_standby)) &&
            same_text(other->row[cluster], standby.row[cluster]))
            goal = std::max(goal, other->replayed());
    if (goal > standby.replayed())
        survey.ask(standby.target, nullptr,
                   question(lag_sql, lag_columns, {psprintf(UINT64_FORMAT, goal)}));
}

} // namespace

void check_replicas(Survey &survey) {
    for (Target *target : each<Target>(survey.targets()))
        if (has_replicas(survey, target))
            survey.ask(target, nullptr, question(position_sql, position_columns));
    List *standings = NIL;
    for (Reply *reply : each<Reply>(survey.replies("the replication")))
        for (const Row *row : each<Row>(reply->rows()))
            standings = lappend(standings, palloc_copy(Standing{reply->target, *row}));

    for (const Standing *own : each<Standing>(standings)) {
        for (const Standing *copy : each<Standing>(standings)) {
            if (copy->target->shard != own->target->server)
                continue;
            if (copy != own)
                judge_kinship(survey, *copy, *own);
            if (copy->row.is_true(is_standby))
                ask_to_catch_up(survey, *copy, *own, standings);
        }
    }
    for (Reply *reply : each<Reply>(survey.replies("the lag")))
        for (const Row *lag : each<Row>(reply->rows()))
            survey.report(reply->target->server, Severity::warning,
                          psprintf("it lags by more than a second, and %s of WAL", (*lag)[amount]),
                          lag->is_true(is_paused)
                              ? "Its replay is paused. Call pg_wal_replay_resume() there."
                              : "Its answers lack the latest rows. See pg_stat_replication on its "
                                "primary, and its own log.");
}

} // namespace partials::check
