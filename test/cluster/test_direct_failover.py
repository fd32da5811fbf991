"""Direct reads: failover, hedging, errors, buffering and cancellation."""
import pytest

from replicated import (GROUPS, ROWS_PER_SHARD, TOTALS, Relay, answerers, backends, blocked,
                        descriptors, eventually, expected_groups, expected_totals, in_background,
                        join, nobody, point, reads, stalled, twin_databases)


@pytest.fixture(scope="module")
def twins():
    with twin_databases() as made:
        yield made


@pytest.fixture
def cluster(db, twins):
    made = join(db, *twins)
    made.replicas = twins[1]
    return made


def use_view(cluster, on_primary, on_replica="SELECT * FROM sales"):
    """Has shard 0 read from a view, which may differ between its copies."""
    for database, query in (cluster.shards[0], on_primary), (cluster.replicas[0], on_replica):
        database.execute(f"""
            CREATE OR REPLACE FUNCTION fail(state text) RETURNS boolean LANGUAGE plpgsql AS $$
            BEGIN RAISE 'no luck' USING ERRCODE = state, DETAIL = 'why', HINT = 'how'; END $$;
            CREATE OR REPLACE VIEW odd_sales AS {query}""")
    cluster.coordinator.execute("ALTER FOREIGN TABLE sales_0 OPTIONS (SET table_name 'odd_sales')")


def test_healthy_shards_answer_themselves_and_explain_says_so(db, cluster):
    assert db.rows(GROUPS) == expected_groups()
    read = reads(db, "SELECT item, count(*) FROM sales WHERE item < 10 GROUP BY item")["shard1"]
    assert {key: read[key] for key in read if key in (
        "Replicas", "Answered By", "Attempts", "Outcomes", "Rows Received", "Bytes Received")} == {
        "Replicas": ["replica1"], "Answered By": "shard1", "Attempts": 1,
        "Outcomes": ["shard1: answered"], "Rows Received": 10, "Bytes Received": 20}
    assert db.explain_text(TOTALS, "ANALYZE").count("Answer Time: ") == 2
    assert [backends(replica) for replica in cluster.replicas] == [[], []]


def test_explain_alone_connects_to_nothing(db, cluster):
    before = descriptors(db)
    assert db.explain_text(TOTALS).count("Remote SQL: SELECT") == 2
    assert descriptors(db) == before


def test_copies_are_tried_in_the_declared_order(db, cluster):
    cluster.add_server("last", cluster.replicas[0])
    db.execute("SELECT partials_add_replica('shard0', 'last')")
    with nobody() as host:
        point(db, "shard0", host)
        assert answerers(db) == ["replica0", "shard1"]
        point(db, "replica0", host)
        assert db.rows(GROUPS) == expected_groups()
        read = reads(db)["shard0"]
    assert read["Attempts"] == 3
    assert [line.split(":")[0] for line in read["Outcomes"]] == ["shard0", "replica0", "last"]


def test_a_copy_may_die_at_any_byte(db, cluster):
    with Relay(cluster.shards[0].server, 10**9) as relay:
        point(db, "shard0", relay.host)
        assert db.rows(GROUPS) == expected_groups()
        whole = relay.passed
        point(db, "shard0", relay.host)
        for relay.limit in [*range(0, 900, 45), whole // 3, whole // 2, whole - 30, whole - 7]:
            assert db.rows(GROUPS) == expected_groups(), relay.limit
        relay.limit = whole // 2
        read = reads(db, GROUPS)["shard0"]
    assert (read["Answered By"], read["Rows Received"]) == ("replica0", ROWS_PER_SHARD // 2)


def test_a_kept_connection_that_broke_is_made_anew_without_a_failover(db, cluster):
    with Relay(cluster.shards[0].server, 10**9) as relay:
        point(db, "shard0", relay.host)
        assert answerers(db) == ["shard0", "shard1"]
        eventually(lambda: b"COMMIT\0" in relay.last and relay.last.endswith(b"Z\0\0\0\5I"))
        point(db, "shard0", relay.host)
        whole = relay.passed
        # The connection breaks inside or just after the unread reply to COMMIT.
        for relay.limit in whole - 12, whole - 6, whole:
            for _ in range(2):
                assert reads(db)["shard0"]["Outcomes"] == ["shard0: answered"]
                eventually(lambda: not backends(cluster.shards[0]))


def test_a_copy_that_never_answers_the_connection_is_replaced(db, cluster):
    db.execute("""
        ALTER SERVER replica0 OPTIONS (ADD connect_timeout '60');
        SET partials.connect_timeout = '300ms'""")
    with Relay(cluster.shards[0].server, 0, hang=True) as relay:
        point(db, "shard0", relay.host)
        assert reads(db, TOTALS + " WHERE shard = 0")["shard0"]["Outcomes"] == [
            f'shard0: the connection to socket "{relay.host}/.s.PGSQL.5432" was not answered '
            "within 300 ms", "replica0: answered"]


def test_a_shard_without_a_working_copy_fails_the_query(db, cluster):
    with nobody() as host, Relay(cluster.replicas[1].server, 5000) as relay:
        point(db, "shard1", host)
        point(db, "replica1", relay.host)
        error = db.error(GROUPS)
    assert (error.sqlstate, error.message_primary) == (
        "08001", 'no copy of shard "shard1" could answer')
    first, second = error.message_detail.splitlines()
    assert first.startswith('Server "shard1": ') and "No such file" in first
    assert second.startswith('Server "replica1": server closed the connection')


@pytest.mark.parametrize("sqlstate", ["22012", "42501", "57014", "P0001"])
def test_an_error_of_the_query_is_reported_and_not_retried(db, cluster, sqlstate):
    use_view(cluster, f"SELECT * FROM sales WHERE item < 1000 OR fail('{sqlstate}')")
    error = db.error(GROUPS)
    assert (error.sqlstate, error.message_primary, error.message_detail, error.message_hint) == (
        sqlstate, "no luck", "why", "how")
    assert 'on server "shard0"' in error.context
    assert backends(cluster.replicas[0]) == []


def test_an_error_of_the_server_is_retried(db, cluster):
    for sqlstate in "40001", "53100", "53200", "57P01", "58030", "XX001":
        use_view(cluster, f"SELECT * FROM sales WHERE item < 1000 OR fail('{sqlstate}')")
        assert db.rows(GROUPS) == expected_groups()
        assert reads(db)["shard0"]["Outcomes"] == ["shard0: no luck", "replica0: answered"]


def test_a_straggler_is_hedged_and_cancelled(db, cluster):
    db.execute("SET partials.hedge_after = 20")
    with stalled(cluster.shards[0], cluster.replicas[1]):
        assert db.rows(GROUPS) == expected_groups()
        assert reads(db)["shard0"]["Outcomes"] == ["shard0: cancelled", "replica0: answered"]
        eventually(lambda: not backends(cluster.shards[0]) and not blocked(cluster.replicas[1]))


def test_a_copy_that_stalls_in_mid_answer_is_hedged(db, cluster):
    db.execute("SET partials.hedge_after = 100")
    with Relay(cluster.shards[0].server, 20_000, hang=True) as relay:
        point(db, "shard0", relay.host)
        assert db.rows(GROUPS) == expected_groups()


def test_the_first_copy_may_still_win_and_a_failed_hedge_does_no_harm(db, cluster):
    cluster.add_server("last", cluster.replicas[0])
    db.execute("SELECT partials_add_replica('shard0', 'last'); SET partials.hedge_after = 1")
    with nobody() as host, stalled(cluster.replicas[0]):
        point(db, "replica0", host)
        with stalled(cluster.shards[0]):
            running = in_background(reads, db)
            eventually(lambda: blocked(cluster.replicas[0]))
        first, _, last = running.result()["shard0"]["Outcomes"]
        assert (first, last) == ("shard0: answered", "last: cancelled")
        eventually(lambda: not backends(cluster.replicas[0]))


def test_racing_copies_count_once(db, cluster):
    db.execute("SET partials.hedge_after = 1")
    for _ in range(15):
        assert db.rows(GROUPS) == expected_groups()


@pytest.mark.parametrize("cap, waiting", [(64, [1, 1]), (1, [1, 0])])
def test_shards_run_at_once_up_to_the_cap_and_hedging_is_off(db, cluster, cap, waiting):
    db.execute(f"SET partials.max_concurrent_reads = {cap}")
    with stalled(*cluster.shards):
        running = in_background(db.row, TOTALS)
        eventually(lambda: [len(blocked(shard)) for shard in cluster.shards] == waiting)
        assert len(backends(cluster.shards[1])) == waiting[1]
    assert running.result() == expected_totals()
    assert backends(cluster.replicas[0]) == []


@pytest.mark.parametrize("before, sql", [
    ("SELECT", TOTALS),
    ("BEGIN", f"DO $$ BEGIN PERFORM * FROM ({TOTALS}) t; END $$"),
    (f"BEGIN; DECLARE c CURSOR FOR {TOTALS}; SAVEPOINT s", "FETCH c")],
    ids=["plain", "in a function", "in a cursor"])
def test_cancelling_leaves_nothing_behind(db, cluster, before, sql):
    db.execute(before)
    open_before = descriptors(db)
    with stalled(*cluster.shards):
        running = in_background(db.error, sql)
        eventually(lambda: all(map(blocked, cluster.shards)))
        db.connection.cancel()
        assert running.result().sqlstate == "57014"
        assert descriptors(db) == open_before
        eventually(lambda: not any(map(backends, cluster.shards)))
    db.execute("ROLLBACK")
    assert db.row(TOTALS) == expected_totals()


def test_a_failure_on_the_coordinator_ends_the_remote_queries(db, cluster):
    db.execute("""
        CREATE TABLE sales_local PARTITION OF sales FOR VALUES IN (-1);
        INSERT INTO sales VALUES (-1, -1, 0)""")
    db.execute("BEGIN")
    with stalled(*cluster.shards):
        error = db.error("DO $$ BEGIN PERFORM sum(1 / (item + 1)) FROM sales; END $$")
        assert error.sqlstate == "22012"
        eventually(lambda: not any(map(backends, cluster.shards)))


def test_timeouts_and_errors_leak_no_memory(db, cluster):
    def used():
        return db.value("""
            SELECT sum(used_bytes) FROM pg_backend_memory_contexts
            WHERE name IN ('TopMemoryContext', 'TopPortalContext') OR name LIKE 'partials%'""")

    def fail_often():
        for _ in range(10):
            assert db.error(f"SET statement_timeout = 15; {TOTALS}").sqlstate == "57014"
        return used(), descriptors(db)

    assert db.row(TOTALS) == expected_totals()
    with stalled(*cluster.shards):
        fail_often()  # fills the caches
        assert fail_often() == fail_often()


def test_answers_spill_past_work_mem(db, cluster):
    use_view(cluster, "SELECT shard, n AS item, amount FROM sales, generate_series(1, 20000) n "
                      "WHERE sales.amount = 0.01")
    sql = "SELECT item, sum(amount), count(*) FROM sales WHERE shard = 0 GROUP BY item"
    assert not reads(db, sql)["shard0"]["Spilled"]
    db.execute("SET work_mem = 64")
    assert reads(db, sql)["shard0"]["Spilled"]
    assert db.value(f"SELECT (count(*), sum(item), sum(sum))::text FROM ({sql}) g") == (
        "(20000,200010000,200.00)")

    # A slow consumer finds the rest on disk.
    db.execute(f"BEGIN; DECLARE slow CURSOR FOR {sql}; FETCH slow")
    assert db.value("SELECT sum(total_bytes) FROM pg_backend_memory_contexts "
                    "WHERE name = 'ExecutorState' OR name LIKE 'partials%'") < 400_000
    db.execute("COMMIT")
    assert db.value("SELECT count(*) FROM pg_ls_tmpdir()") == 0

    db.execute("SET temp_file_limit = 16")
    assert db.error(sql).sqlstate == "53400"
