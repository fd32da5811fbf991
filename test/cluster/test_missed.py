"""The log, the view and EXPLAIN tell which queries gained nothing, and which shard is at fault."""
import re

import pytest

from harness import Cluster
from harness.fixtures import fresh_cluster
from pushing import OFF, verdicts

MEAN = "SELECT avg(id) FROM orders"
PULLED = "SELECT length(string_agg(region, '')) FROM orders"
COUNTERS = """SELECT calls, declined_calls, rows_received, last_reason
              FROM partials_stat_statements WHERE queryid = %s AND userid = 'postgres'::regrole"""
JOINED = """SELECT query, p.calls, s.calls FROM partials_stat_statements p
            JOIN (SELECT userid, dbid, queryid, min(query) AS query, sum(calls) AS calls
                  FROM pg_stat_statements GROUP BY 1, 2, 3) s USING (userid, dbid, queryid)"""
PULLED_REASON = 'rows pulled from "orders_0": aggregate string_agg has no exact partial result'


def create_orders(cluster):
    cluster.create_table("orders", "id integer, region text", "HASH (id)")
    cluster.coordinator.execute("INSERT INTO orders SELECT n, n % 3 FROM generate_series(1, 30) n")


@pytest.fixture(scope="module")
def shop():
    with fresh_cluster() as cluster:
        create_orders(cluster)
        cluster.coordinator.execute("""
            CREATE TABLE large (id integer, kind integer, other integer) WITH (fillfactor = 10);
            INSERT INTO large SELECT n, n % 3, n % 2 FROM generate_series(1, 30000) n;
            CREATE INDEX ON large (id);
            CREATE TABLE small AS SELECT n AS id FROM generate_series(1, 3) n""")
        cluster.coordinator.execute("VACUUM ANALYZE large, small")
        yield cluster


@pytest.fixture
def db(shop):
    with shop.coordinator.session() as session:
        session.execute("""SET compute_query_id = on; SET partials.log_declined = on;
                           SET client_min_messages = log;
                           SELECT partials_stat_statements_reset()""")
        yield session


def query_id(db, sql):
    return db.explain(sql).document["Query Identifier"]


def logged(db, sql):
    db.notices.clear()
    db.execute(sql)
    return [re.sub(r"^partials declined query -?\d+: ", "", line) for line in db.notices]


def counters(db, sql):
    return db.rows(COUNTERS, [query_id(db, sql)])


def test_each_call_is_logged_and_counted(db):
    assert logged(db, MEAN) == logged(db, MEAN) == []
    assert logged(db, PULLED) == [PULLED_REASON]
    assert str(query_id(db, PULLED)) in db.notices[0]
    assert counters(db, MEAN) == [(2, 0, 6, None)]
    assert counters(db, PULLED) == [(1, 1, 30, PULLED_REASON)]
    assert len(db.notices) == 1  # EXPLAIN runs nothing
    db.set({"partials.direct_reads": "on"})
    db.execute(MEAN)
    assert counters(db, MEAN) == [(3, 0, 9, None)]
    db.execute("SELECT partials_stat_statements_reset()")
    assert counters(db, MEAN) == []


def test_a_cached_plan_is_logged_each_time_and_follows_the_settings(db):
    db.set({"partials.log_declined": "off", "partials.track": "off"})
    db.execute(f"PREPARE q AS {PULLED}")
    assert logged(db, "EXECUTE q") == [] and counters(db, PULLED) == []
    db.set({"partials.log_declined": "on", "partials.track": "on"})
    assert logged(db, "EXECUTE q; EXECUTE q") == [PULLED_REASON] * 2
    assert counters(db, PULLED) == [(2, 2, 60, PULLED_REASON)]


def test_a_cursor_counts_when_it_closes_and_a_failure_never(db):
    total = "SELECT count(*), sum(calls), sum(declined_calls) FROM partials_stat_statements"
    db.execute(f"BEGIN; DECLARE held CURSOR WITH HOLD FOR {PULLED}; SAVEPOINT s")
    db.execute(f"DECLARE lost CURSOR FOR {PULLED} WHERE id > 0; FETCH lost")
    assert db.error(f"SELECT 1 / (({PULLED}) - 30)").sqlstate == "22012"
    db.execute("ROLLBACK TO s")
    assert db.row(total) == (0, None, None) and len(db.notices) == 3
    db.execute("COMMIT; FETCH held; CLOSE held")
    (queryid, rows), = db.rows("SELECT queryid, rows_received FROM partials_stat_statements")
    assert db.row(total) == (1, 1, 1) and rows == 30
    assert queryid != 0 and str(queryid) in db.notices[0]


def test_an_open_cursor_keeps_its_reason_while_many_others_are_made(db):
    named = "SELECT count(*) FROM orders_0 o JOIN small s%1$s ON o.id > random() + s%1$s.id"
    assert '"s7"' in logged(db, named.replace("%1$s", "7"))[0]
    db.execute(f"""
        SELECT partials_stat_statements_reset();
        BEGIN; DECLARE early CURSOR FOR {PULLED};
        DO $$ BEGIN
            FOR n IN 1..4200 LOOP EXECUTE format('EXPLAIN {named}', n); END LOOP;
        END $$;
        CLOSE early""")
    assert db.column("SELECT last_reason FROM partials_stat_statements") == [PULLED_REASON]


@pytest.mark.parametrize("sql", [
    "TABLE orders", "SELECT string_agg(id::text, '') FROM small", "SELECT sum(kind) FROM large",
    "SELECT count(*) FROM large WHERE id = 7", "SELECT max(id) FROM large",
    "SELECT string_agg(region, '') FROM orders_0",
    "SELECT id, count(*) FROM large GROUP BY 1 ORDER BY 1 LIMIT 3",
    "SELECT id FROM large WHERE kind > (SELECT avg(kind) + 9 FROM large)",
    "SELECT sum(kind) FROM large WHERE other < (SELECT other FROM large WHERE id = 7)",
    "SELECT avg(o.id) FROM orders o JOIN small USING (id)"])
def test_nothing_was_missed(db, sql):
    assert logged(db, sql) == []


@pytest.mark.parametrize("sql, words", [
    ("SELECT sum(kind) FROM large WHERE random() < 2", "volatile function"),
    ("SELECT max(length(l::text)) FROM large l", "whole row; name its columns"),
    ("SELECT max(length(ctid::text)) FROM large", "a system column"),
    ("SELECT count(*) FROM large TABLESAMPLE BERNOULLI (99)", "is sampled"),
    ("SELECT max(n) FROM (SELECT rank() OVER (ORDER BY kind) n FROM large) s", "window function"),
    ("WITH w AS MATERIALIZED (TABLE large) SELECT sum(kind) FROM w", "NOT MATERIALIZED")])
def test_a_large_table_without_the_fused_scan(db, sql, words):
    db.force_parallel()
    (line,) = logged(db, sql)
    assert line.startswith('no fused scan of "large": ') and words in line
    assert counters(db, sql) == [(1, 1, 0, line)]
    assert db.rows("SELECT fused, reason FROM partials_explain_local(%s)", [sql]) == [
        (False, line.split(": ", 1)[1])]


def test_a_summary_index_that_is_passed_over(db):
    sql = "SELECT kind, sum(id) FROM large GROUP BY 1"
    db.execute("BEGIN; CREATE INDEX part ON large USING partials (kind) INCLUDE (id) WHERE id > 9")
    assert "do not imply" in logged(db, sql)[0]
    db.execute("CREATE INDEX whole ON large USING partials (kind) INCLUDE (id)")
    assert logged(db, sql) == []
    assert logged(db, "SELECT sum(other) FROM large") == [
        'no summary index for "large": index "whole" lacks column "other"; create one that has it']
    db.set({"partials.summary_index": "off"})
    assert "partials.summary_index is off" in logged(db, sql)[0]


def test_a_plan_that_falls_back_as_it_runs(db):
    sql = "SELECT count(*) FROM orders WHERE id IN (SELECT id FROM wanted)"
    db.execute("""CREATE TEMPORARY TABLE wanted AS SELECT 1 AS id; ANALYZE wanted;
                  SET partials.max_mirror_size = '32kB'; SET partials.pushdown = always""")
    db.execute(f"PREPARE q AS {sql}")
    assert logged(db, "EXECUTE q") == []
    db.execute("INSERT INTO wanted SELECT n FROM generate_series(2, 30) n UNION ALL "
               "SELECT n * 9973 FROM generate_series(1, 20000) n")
    db.execute("SELECT partials_stat_statements_reset()")
    assert len(logged(db, "EXECUTE q")) == 1 and "outgrew partials.max_mirror" in db.notices[0]
    assert db.row("SELECT declined_calls, rows_received FROM partials_stat_statements") == (1, 30)


def test_a_fused_scan_that_gives_way_as_it_runs(db):
    db.execute("""BEGIN; CREATE TABLE stale (id integer, n numeric) WITH (fillfactor = 25);
                  INSERT INTO stale SELECT n % 2, n FROM generate_series(1, 60000) n;
                  ANALYZE stale; TRUNCATE stale;
                  INSERT INTO stale SELECT n, n FROM generate_series(1, 60000) n;
                  SET work_mem = '64kB'; SET max_parallel_workers_per_gather = 0""")
    (line,) = logged(db, "SELECT id, sum(n) FROM stale GROUP BY 1")
    assert "far more groups than planned" in line
    assert db.rows("SELECT declined_calls, last_reason FROM partials_stat_statements") == [
        (1, line)]


@pytest.mark.parametrize("source, words", [
    ("(SELECT id FROM orders LIMIT 5) s", "has a LIMIT"),
    ("(SELECT rank() OVER () AS id FROM orders) s", "has a window function"),
    ("(SELECT id FROM orders FOR UPDATE) s", "locks rows"),
    ("(SELECT id FROM orders EXCEPT SELECT 1) s", "set operation"),
    ("(SELECT id FROM orders LIMIT 5) s, (SELECT 1 FROM orders OFFSET 1) t", "that has a")])
def test_a_reason_names_one_cause(db, source, words):
    reasons = {reason for _, reason in verdicts(db, f"SELECT avg(id) FROM {source}")}
    assert reasons and all(words in reason and " or " not in reason for reason in reasons)


def test_an_offset_above_nested_subqueries_keeps_its_plans_for_values(db):
    db.execute("""PREPARE q AS SELECT count(*)
                  FROM (SELECT id FROM (SELECT id FROM orders OFFSET 0) a OFFSET $1) b""")
    assert logged(db, "EXECUTE q(0);" * 9) == []
    assert db.value("SELECT generic_plans FROM pg_prepared_statements WHERE name = 'q'") == 0


def test_many_ways_to_one_with_query_are_followed_once(db):
    steps = "".join(f", w{n + 1} AS (SELECT a.id FROM w{n} a JOIN w{n} b USING (id))"
                    for n in range(40))
    db.set({"statement_timeout": "60s"})
    assert db.value(f"WITH w0 AS (TABLE small){steps} SELECT count(*) FROM w40") == 3


def test_the_view_is_bounded_and_keeps_what_is_in_use(db):
    db.set({"partials.log_declined": "off"})
    db.execute(f"PREPARE q AS {PULLED}")
    db.execute("""
        DO $$ BEGIN
            FOR n IN 1..2400 LOOP
                EXECUTE format('CREATE TEMPORARY VIEW v%s AS TABLE large', n);
                EXECUTE format('SELECT array_agg(kind) FROM v%s LIMIT 0', n);
                EXECUTE format('DROP VIEW v%s', n);
                IF n % 200 = 0 THEN EXECUTE 'EXECUTE q'; END IF;
            END LOOP;
        END $$""")
    assert 1800 < db.value("SELECT count(*) FROM partials_stat_statements") <= 2048
    assert counters(db, PULLED) == [(12, 12, 360, PULLED_REASON)]


def test_users_see_what_pg_stat_statements_shows(db):
    db.execute(f"CREATE ROLE ann LOGIN; {PULLED}")
    seen = "SELECT queryid, calls, last_reason FROM partials_stat_statements"
    with db.session("ann") as ann:
        assert ann.rows(seen) == [(None, 1, "<insufficient privilege>")]
        for sql in ("SELECT partials_stat_statements_reset()", "SET partials.track = off",
                    "SELECT partials_explain_local('SELECT count(*) FROM large')"):
            assert ann.error(sql).sqlstate == "42501"
        db.execute("GRANT pg_read_all_stats TO ann")
        assert ann.rows(seen) == [(query_id(db, PULLED), 1, PULLED_REASON)]


def test_loading(make_server):
    server = make_server(preload=False)
    db = server.create_database()
    create_orders(Cluster(db, [server.create_database(extension=False)]))
    calls = "SELECT queryid, calls FROM partials_stat_statements"

    def warnings(session):
        for function in ("partials_explain", "partials_explain_local"):
            session.execute(f"SELECT {function}('{MEAN}')")
        return session.notices

    with db.session() as plain:
        assert warnings(plain) == ["partials is not preloaded"] * 2
        assert warnings(plain) == ["partials is not preloaded"] * 4
    db.execute(f"ALTER DATABASE {db.name} SET session_preload_libraries = partials")
    with db.session() as one, db.session() as other:
        assert warnings(one) == []
        one.execute(f"{MEAN}; {PULLED}")
        assert one.rows(calls) == [(0, 2)] and other.rows(calls) == []

    server.configure({"shared_preload_libraries": "partials, pg_stat_statements",
                      "pg_stat_statements.track": "all"})
    with db.session() as one, db.session() as other:
        assert warnings(one) == []
        one.execute(f"CREATE EXTENSION pg_stat_statements; {MEAN}; {MEAN}")
        one.execute(f"DO $$ DECLARE n numeric; BEGIN EXECUTE '{MEAN}' INTO n; END $$")
        assert other.rows(JOINED) == [(MEAN, 3, 3)]
        one.execute(f"CREATE MATERIALIZED VIEW kept AS {PULLED} WITH NO DATA")
        one.execute("SELECT partials_stat_statements_reset(); REFRESH MATERIALIZED VIEW kept")
        assert other.rows(JOINED) == [("REFRESH MATERIALIZED VIEW kept", 1, 1)]

    with server.standby() as standby, standby.connect(db.name) as reader:
        reader.execute(PULLED)
        assert reader.rows("SELECT calls, last_reason FROM partials_stat_statements") == [
            (1, PULLED_REASON)]


def test_an_old_database_is_logged_and_one_without_the_extension_is_not(make_cluster):
    cluster = make_cluster(1, version="0.1.0")
    create_orders(cluster)
    db = cluster.coordinator
    db.execute("SET partials.log_declined = on; SET client_min_messages = log")
    assert logged(db, PULLED) == [PULLED_REASON]
    assert verdicts(db, PULLED) == [(False, PULLED_REASON.split(": ")[1])]
    db.execute("DROP EXTENSION partials")
    assert logged(db, PULLED) == []


def replace_orders(shard, condition):
    shard.execute(f"""ALTER TABLE orders RENAME TO kept;
                      CREATE VIEW orders AS SELECT * FROM kept WHERE {condition}""")


@pytest.fixture
def second_shard(shop):
    yield shop.shards[1]
    shop.shards[1].execute("DROP VIEW orders; ALTER TABLE kept RENAME TO orders")


@pytest.mark.parametrize("sql, settings, rows", [
    (MEAN, {}, 3), (MEAN, {"enable_async_append": "off"}, 3), (PULLED, {}, 30), (MEAN, OFF, 30),
    (MEAN, {"partials.direct_reads": "on"}, 3)])
def test_explain_gives_each_shards_rows_and_time(db, second_shard, sql, settings, rows):
    replace_orders(second_shard, "(SELECT pg_sleep(0.1)) IS NOT NULL")
    db.set(settings)
    text = db.explain_text(sql, "ANALYZE")
    shards = re.findall(r"Shard: (\w+).*?Rows Received: (\d+).*?Answer Time: ([\d.]+) ms",
                        text, re.S)
    assert [name for name, _, _ in shards] == ["shard0", "shard1", "shard2"]
    assert sum(int(count) for _, count, _ in shards) == rows
    assert float(shards[1][2]) >= 50  # a busy coordinator may miss the start of the wait
    assert "Answer Time" not in db.explain_text(sql, "ANALYZE, TIMING off")
    assert "Rows Received" not in db.explain_text(sql)


@pytest.mark.parametrize("sql, settings", [
    (MEAN, {}), (MEAN, {"enable_async_append": "off"}), (PULLED, {}),
    (f"SELECT ({PULLED})", {}), (MEAN, {"partials.direct_reads": "on"})])
def test_an_error_names_its_server(db, second_shard, sql, settings):
    replace_orders(second_shard, "1 / (id - id) > 0")
    db.set(settings)
    error = db.error(sql)
    assert (error.sqlstate, error.message_primary) == ("22012", "division by zero")
    assert re.findall(r'server "(\w+)"', error.context) == ["shard1"]
