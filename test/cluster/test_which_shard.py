"""EXPLAIN ANALYZE and errors point at the shard that is slow or at fault, and at no other.

A busy machine can lengthen any time. So a time is held only against a sleep that it must include,
or against one that the statement's own time includes beside it.
"""
import re
import time

import pytest

from harness.fixtures import fresh_cluster
from harness.plan import Plan
from replicated import eventually, in_background

NAP = 100  # milliseconds
TOTALS = "SELECT avg(n) FROM {}"
PULLED = "SELECT length(string_agg(n::text, '')) FROM {}"
PLAIN = "SELECT n FROM {}"
DIRECT = {"partials.direct_reads": "on"}
IN_TURN = {"enable_async_append": "off"}


@pytest.fixture(scope="module")
def shop():
    """Table t<k> is on server k % 2. Its row 250, in the third fetch, calls step<k>()."""
    with fresh_cluster(2, options={"async_capable": "true", "fetch_size": 100}) as cluster:
        db = cluster.coordinator
        db.execute("""
            CREATE TABLE t (k int, n int) PARTITION BY LIST (k);
            CREATE TABLE here AS SELECT 9 AS k, 1 AS n;
            CREATE FUNCTION gate(int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN true; END';
            CREATE VIEW with_local AS TABLE t UNION ALL SELECT * FROM here WHERE gate(k);
            CREATE TABLE names AS SELECT n, 'name ' || n % 2 AS name
                FROM generate_series(1, 300) n""")
        for k in range(4):
            step(cluster, k, "true")
            cluster.shards[k % 2].execute(f"""
                CREATE TABLE rows{k} AS SELECT {k} AS k, n FROM generate_series(1, 300) n;
                CREATE VIEW t{k} AS SELECT * FROM rows{k} WHERE n <> 250 OR step{k}(n)""")
            db.execute(f"""CREATE FOREIGN TABLE t{k} PARTITION OF t FOR VALUES IN ({k})
                           SERVER shard{k % 2}""")
        db.execute("ANALYZE t, names")
        yield cluster


def step(cluster, k, condition):
    cluster.shards[k % 2].execute(f"""CREATE OR REPLACE FUNCTION step{k}(n int) RETURNS boolean
                                      LANGUAGE plpgsql AS 'BEGIN RETURN {condition}; END'""")


@pytest.fixture
def db(shop):
    with shop.coordinator.session() as session:
        yield session
    for k in range(4):
        step(shop, k, "true")


def slow_down(shop, k):
    step(shop, k, f"pg_sleep({NAP / 1000}) IS NOT NULL")


def times(db, sql):
    """Each scan's table and time, and the statement's time."""
    plan = Plan(db.value(f"EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) {sql}")[0])
    return ([(int(re.search(r"public\.t(\d)", node["Remote SQL"])[1]), node["Answer Time"])
             for node in plan.nodes() if "Remote SQL" in node], plan.document["Execution Time"])


@pytest.mark.parametrize("slow, sql, settings", [
    (0, TOTALS, {}), (3, TOTALS, {}), (1, TOTALS, IN_TURN), (1, TOTALS, DIRECT), (1, PULLED, {}),
    (2, PLAIN, {}), (0, PULLED, {"partials.track": "off"})])
def test_tables_of_one_server_do_not_share_the_blame(shop, db, slow, sql, settings):
    slow_down(shop, slow)
    db.set(settings)
    scans, whole = times(db, sql.format("t"))
    assert dict(scans)[slow] >= NAP
    assert dict(scans)[(slow + 2) % 4] <= whole - NAP


def test_a_scan_that_finishes_another_s_request_is_not_blamed(shop, db):
    slow_down(shop, 0)
    db.execute("BEGIN; ALTER FOREIGN TABLE t2 OPTIONS (async_capable 'false')")
    scans, whole = times(db, TOTALS.format("t"))
    db.execute("ROLLBACK")
    assert dict(scans)[0] >= NAP
    assert dict(scans)[0] + dict(scans)[2] <= whole


def test_rescans_add_up(shop, db):
    slow_down(shop, 1)
    scans, _ = times(db, "SELECT (SELECT avg(n) FROM t WHERE n > i) FROM generate_series(1, 2) i")
    assert dict(scans)[1] >= 2 * NAP


def test_a_parameter_s_subquery_is_not_the_shard_s_time(db):
    [(_, answer)], whole = times(
        db, f"SELECT * FROM t0 WHERE n > (SELECT 1 FROM pg_sleep({NAP / 1000}))")
    assert answer <= whole - NAP


@pytest.mark.parametrize("settings", [{}, DIRECT])
def test_a_busy_coordinator_neither_hides_a_shard_s_time_nor_adds_to_it(shop, db, settings):
    def has_answered(shard):
        return shard.value("""
            SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database()
            AND state = 'idle in transaction' AND query ~ '^(FETCH|SELECT)'""")

    slow_down(shop, 0)
    db.set(settings)
    with shop.coordinator.connection.transaction():
        shop.coordinator.execute("SELECT pg_advisory_xact_lock(1)")
        running = in_background(times, db, TOTALS.format("with_local WHERE k IN (0, 1, 9)"))
        eventually(lambda: all(map(has_answered, shop.shards)))
        time.sleep(3 * NAP / 1000)
    scans, whole = running.result()
    assert dict(scans)[0] >= NAP
    assert all(answer <= whole - NAP for _, answer in scans)


def servers_named(error):
    return set(re.findall(r'server "(\w+)"', f"{error.message_primary} {error.context}"))


JOINED = "SELECT name, avg(k) FROM {} JOIN names USING (n) GROUP BY 1"


@pytest.mark.parametrize("fault", ["1 / (n - n) > 0", "pg_terminate_backend(pg_backend_pid())"])
@pytest.mark.parametrize("sql, settings", [
    (TOTALS, {}), (PULLED, IN_TURN), (PLAIN, {}), (PULLED, {"partials.track": "off"}),
    (JOINED, {"partials.pushdown": "always"}), (JOINED, {"partials.pushdown": "always", **DIRECT})])
def test_an_error_in_mid_answer_names_its_server(shop, db, fault, sql, settings):
    step(shop, 3, fault)
    db.set(settings)
    error = db.error(sql.format("t"))
    assert servers_named(error) == {"shard1"} or error.message_detail.startswith('Server "shard1"')


@pytest.mark.parametrize("change", [
    "ALTER SERVER shard1 OPTIONS (SET dbname 'absent')",
    "ALTER FOREIGN TABLE t1 OPTIONS (table_name 'absent')",
    "ALTER FOREIGN TABLE t1 OPTIONS (table_name 'absent', use_remote_estimate 'true')"])
def test_an_error_before_the_first_row_names_its_server(db, change):
    for sql in TOTALS, PLAIN:
        db.execute(f"BEGIN; {change}")
        assert servers_named(db.error(sql.format("t"))) == {"shard1"}
        db.execute("ROLLBACK")
