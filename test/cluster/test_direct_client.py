"""Direct reads as a libpq client: lists of hosts, poolers, and taking leave."""
import contextlib
import time

import pytest
from psycopg.pq import PGconn

from harness import Server, scratch
from harness.database import Database
from harness.pooler import pooler
from replicated import (TOTALS, Relay, backends, blocked, descriptors, eventually, expected_totals,
                        in_background, join, load, nobody, point, reads, stalled)

ALL = 10**9
ANSWER = expected_totals([0])


@pytest.fixture(scope="module")
def shard():
    with Server(extension=False) as server, server.create_database() as database:
        load(database, 0)
        yield database


@pytest.fixture(autouse=True)
def cluster(db, shard):
    eventually(lambda: not backends(shard))
    db.execute("SET partials.direct_reads = on")
    return join(db, [shard], [])


def silent(shard, **where):
    return Relay(shard.server, 0, hang=True, **where)


def add_options(db, **options):
    for name, value in options.items():
        db.execute(f"ALTER SERVER shard0 OPTIONS (ADD {name} '{value}')")


def answer_in_spite_of_silence(db):
    """On a busy machine a healthy host may miss a short timeout too."""
    for timeout in 200, 3000:
        db.execute(f"SET partials.connect_timeout = {timeout}")
        with contextlib.suppress(db.connection.OperationalError):
            return db.row(TOTALS)


def test_silent_hosts_are_passed_over(db, shard):
    with silent(shard) as first, nobody() as refusing, silent(shard) as second:
        point(db, "shard0", f"{first.host},{refusing},{second.host},{shard.server.host}")
        assert answer_in_spite_of_silence(db) == ANSWER

        point(db, "shard0", f"{first.host},{refusing},{second.host}")
        db.execute("SET partials.connect_timeout = 50")
        error = db.error(TOTALS)
        assert error.sqlstate == "08001"
        assert error.message_detail.count("was not answered within 50 ms") == 2
        assert [error.message_detail.count(host) for host in (first.host, refusing, second.host)
                ] == [1, 1, 1]


def test_lists_of_addresses_and_ports(db, shard):
    with silent(shard, ip="127.0.0.1") as mute, Relay(shard.server, ALL, ip="127.0.0.1") as alive:
        db.execute(f"""
            ALTER SERVER shard0 OPTIONS (DROP host, SET port '{mute.port},{alive.port}',
                                         ADD hostaddr '127.1,127.0.0.1')""")
        assert answer_in_spite_of_silence(db) == ANSWER


def test_a_name_with_several_addresses(make_server, shard, monkeypatch):
    hosts = scratch.directory("hosts") / "hosts"
    hosts.write_text("127.0.0.2 sales.test\n127.0.0.1 sales.test\n")
    with monkeypatch.context() as patch:
        patch.setenv("LD_PRELOAD", "libnss_wrapper.so")
        patch.setenv("NSS_WRAPPER_HOSTS", str(hosts))
        coordinator = make_server()
    with (coordinator.create_database() as db, silent(shard, ip="127.0.0.2") as mute,
          silent(shard, ip="127.0.0.1", port=mute.port) as second):
        join(db, [shard], [])
        db.execute(f"""
            ALTER SERVER shard0 OPTIONS (SET host 'sales.test', SET port '{mute.port}');
            SET partials.direct_reads = on; SET partials.connect_timeout = 50""")
        assert db.error(TOTALS).message_detail == 'Server "shard0": ' + "; ".join(
            f"the connection to {ip}, port {mute.port} was not answered within 50 ms"
            for ip in (mute.host, second.host))
        second.limit = ALL
        assert answer_in_spite_of_silence(db) == ANSWER


def test_a_service_gives_the_hosts_and_the_timeout(make_server, shard, monkeypatch):
    services = scratch.directory("services") / "services"
    monkeypatch.setenv("PGSERVICEFILE", str(services))
    with make_server().create_database() as db, silent(shard, ip="127.0.0.1") as mute:
        services.write_text(f"[sales]\nhost=,{shard.server.host}\nhostaddr=127.0.0.1,\n"
                            f"port={mute.port},{shard.server.port}\nconnect_timeout=1\n")
        join(db, [shard], [])
        db.execute("""
            ALTER SERVER shard0 OPTIONS (DROP host, DROP port, ADD service 'sales');
            SET partials.direct_reads = on; SET partials.connect_timeout = 0""")
        assert db.row(TOTALS) == ANSWER


def test_a_host_that_was_second_best_is_returned_to(db, shard):
    with silent(shard) as mute:
        point(db, "shard0", f"{shard.server.host},{mute.host}")
        add_options(db, target_session_attrs="prefer-standby")
        assert answer_in_spite_of_silence(db) == ANSWER
        db.execute("ALTER SERVER shard0 OPTIONS (SET target_session_attrs 'standby')")
        assert "not in hot standby mode" in db.error(TOTALS).message_detail


def test_a_kept_connection_that_falls_silent_gives_way_to_another_host(db, shard):
    muted = []
    with Relay(shard.server, ALL, edit=lambda data: b"" if muted else data) as first:
        point(db, "shard0", f"{first.host},{shard.server.host}")
        assert db.row(TOTALS) == ANSWER and first.passed
        muted.append(True)
        db.execute("SET partials.connect_timeout = 500")
        assert db.row(TOTALS) == ANSWER


@pytest.mark.parametrize("value", ["5s", " ", "99999999999", " +5 ", "-1"])
def test_the_timeout_option_is_read_as_libpq_reads_it(db, shard, value):
    blocking = PGconn.connect(f"{shard.dsn} connect_timeout='{value}'".encode())
    refusal = blocking.error_message.decode().rpartition(": ")[2].strip()
    blocking.finish()
    add_options(db, connect_timeout=value)
    if refusal:
        assert db.error(TOTALS).message_detail == f'Server "shard0": {refusal}'
    else:
        assert reads(db)["shard0"]["Outcomes"] == ["shard0: answered"]


def test_a_shard_may_refuse_to_watch_its_socket(db, shard):
    with Relay(shard.server, ALL, edit=lambda data: data.replace(b"_check_", b"_chuck_")) as relay:
        point(db, "shard0", relay.host)
        assert [db.row(TOTALS) for _ in range(3)] == [ANSWER] * 3
    assert shard.server.log().count("unrecognized configuration parameter") == 1


@pytest.fixture
def pooled(db, shard):
    """Two other clients of the pooler that the shard is read through, which has two connections."""
    with pooler(shard.server) as host, contextlib.ExitStack() as stack:
        point(db, "shard0", host)
        dsn = f"host={host} dbname={shard.name} user=postgres application_name=other"
        clients = [stack.enter_context(Database(dsn)) for _ in range(2)]
        sessions(clients)
        yield clients


def sessions(clients):
    """The settings of each server connection."""
    with clients[0].connection.transaction(), clients[1].connection.transaction():
        return {client.value("SELECT pg_backend_pid()"):
                client.rows("SELECT name, setting, source FROM pg_settings "
                            "WHERE name <> 'application_name'") for client in clients}


def test_a_pooler_s_next_client_inherits_nothing(db, shard, pooled):
    before = sessions(pooled)
    for keep in "on", "off":
        add_options(db, keep_connections=keep)
        assert reads(db)["shard0"]["Answered By"] == "shard0"
        assert db.row(TOTALS) == ANSWER
        db.execute("ALTER SERVER shard0 OPTIONS (DROP keep_connections)")
        assert sessions(pooled) == before


@pytest.mark.parametrize("ending", ["cancel", "timeout", "hedge"])
def test_an_abandoned_query_ends_behind_a_pooler(db, cluster, shard, pooled, ending):
    with shard.server.create_database() as replica, stalled(shard):
        load(replica, 0)
        if ending == "hedge":
            cluster.add_server("replica0", replica)
            db.execute("SELECT partials_add_replica('shard0', 'replica0')")
        db.set({"partials.hedge_after": 1, "statement_timeout": 700 * (ending == "timeout")})
        with stalled(replica):
            running = in_background(db.row, TOTALS)
            eventually(lambda: blocked(shard))
            if ending == "cancel":
                db.connection.cancel()
        if ending == "hedge":
            assert running.result() == ANSWER
        else:
            assert running.exception().sqlstate == "57014"
        eventually(lambda: not blocked(shard))


def slow_to_end(data):
    """The reply is then still on its way when the coordinator wants to leave."""
    if b"COMMIT" in data or b"ROLLBACK" in data:
        time.sleep(0.05)
    return data


@pytest.mark.parametrize("statements", [
    [TOTALS],
    [TOTALS, "SELECT partials_disconnect()"],
    [TOTALS, "ALTER SERVER shard0 OPTIONS (ADD fetch_size '7')"],
    ["ALTER SERVER shard0 OPTIONS (ADD keep_connections 'off')", TOTALS],
    [f"BEGIN; DECLARE c CURSOR FOR {TOTALS}; FETCH c", TOTALS, "ROLLBACK"],
    [f"BEGIN; DECLARE c CURSOR FOR {TOTALS}; FETCH c"],
    ["SELECT 1 / (count(*) - 3000) FROM sales"],
    ["SELECT sum(1 / item) FROM sales"]],
    ids=["exit", "disconnect", "changed option", "not kept", "surplus", "exit in a transaction",
         "local error", "remote error"])
def test_leaving_keeps_the_shard_s_log_quiet(db, shard, statements):
    start = len(shard.server.log())
    with Relay(shard.server, ALL, edit=slow_to_end) as relay:
        for host in shard.server.host, relay.host:
            point(db, "shard0", host)
            with db.session() as session:
                session.execute("SET partials.direct_reads = on")
                for statement in statements:
                    with contextlib.suppress(db.connection.DataError):
                        session.execute(statement.replace("ADD", "SET") if host == relay.host
                                        else statement)
            eventually(lambda: not backends(shard))
        assert relay.passed
    assert [line for line in shard.server.log()[start:].splitlines()
            if "division by zero" not in line and "STATEMENT:" not in line] == []


def test_eviction_keeps_the_shard_s_log_quiet(make_server, shard):
    start = len(shard.server.log())
    with make_server(settings={"max_files_per_process": 64}).create_database() as db:
        join(db, [shard] * 12, [])
        db.execute("SET partials.direct_reads = on")
        for number in range(12):
            assert db.row(f"SELECT count(*), sum(amount) FROM sales_{number}") == ANSWER
        eventually(lambda: len(backends(shard)) < 12)
    eventually(lambda: not backends(shard))
    assert shard.server.log()[start:] == ""


def test_leaving_a_silent_shard_comes_to_an_end(db, shard):
    before = descriptors(db)
    with Relay(shard.server, ALL, edit=lambda data: b"" if b"COMMIT" in data else data) as relay:
        point(db, "shard0", relay.host)
        assert db.row(TOTALS) == ANSWER
        assert db.value("SELECT partials_disconnect()") == 1
        assert descriptors(db) == before
