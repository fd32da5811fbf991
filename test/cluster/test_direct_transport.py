"""Direct reads: when they are chosen, in which plans they work, and their connections."""
from decimal import Decimal

import pytest

from replicated import (COLUMNS, GROUPS, ROWS_PER_SHARD, TOTALS, answerers, backends, blocked,
                        descriptors, eventually, expected_groups, expected_totals, in_background,
                        join, nobody, point, reads, stalled, twin_databases)

BOTH = ["shard0", "shard1"]


@pytest.fixture(scope="module")
def twins():
    with twin_databases() as made:
        yield made


@pytest.fixture
def cluster(db, twins):
    made = join(db, *twins)
    yield made
    db.execute("ROLLBACK")
    made.on_shards("DELETE FROM sales WHERE item < 0")


def test_shards_without_replicas_need_the_setting(db, cluster):
    db.execute("SELECT partials_drop_replica('shard0', 'replica0')")
    db.execute("BEGIN")
    assert answerers(db) == answerers(db) == ["shard1"]
    assert db.rows(GROUPS) == expected_groups()
    db.execute("SET partials.direct_reads = on")
    assert answerers(db) == ["shard1"]
    db.execute("COMMIT")
    assert answerers(db) == BOTH


def test_a_cached_plan_of_a_lone_table_notices_changes(db, cluster):
    db.execute("PREPARE lone AS SELECT count(*) FROM sales_0")
    assert answerers(db, "EXECUTE lone") == ["shard0"]
    with db.session() as other:
        other.execute("SELECT partials_drop_replica('shard0', 'replica0')")
        assert answerers(db, "EXECUTE lone") == []
        with db.settings({"partials.direct_reads": "on"}):
            assert answerers(db, "EXECUTE lone") == ["shard0"]
        assert answerers(db, "EXECUTE lone") == []
        other.execute("SELECT partials_add_replica('shard0', 'replica0')")
    with nobody() as host:
        assert answerers(db, "EXECUTE lone") == ["shard0"]
        point(db, "shard0", host)
        assert db.value("EXECUTE lone") == ROWS_PER_SHARD


def test_a_transaction_sees_its_own_writes(db, cluster):
    db.execute(f"PREPARE totals AS {TOTALS}")
    for write, change in [
        (lambda: db.execute("INSERT INTO sales VALUES (1, -1, 0)"), 1),
        (lambda: db.execute("INSERT INTO sales_0 VALUES (0, -1, 0)"), 1),
        (lambda: db.copy_rows("sales", [(0, -1, 0), (1, -1, 0)]), 2),
        (lambda: db.execute("DELETE FROM sales WHERE item = 0"), -4),
        (lambda: db.execute("TRUNCATE sales_1"), -ROWS_PER_SHARD),
        (lambda: db.execute("SAVEPOINT s; INSERT INTO sales VALUES (1, -1, 0); RELEASE s"), 1),
        (lambda: db.execute(f"""
            CREATE FOREIGN TABLE gone ({COLUMNS}) SERVER shard0 OPTIONS (table_name 'sales');
            INSERT INTO gone VALUES (0, -1, 0);
            DROP FOREIGN TABLE gone"""), 1),
    ]:
        db.execute("BEGIN")
        assert answerers(db, "EXECUTE totals") == BOTH
        write()
        assert db.row("EXECUTE totals")[0] == 2 * ROWS_PER_SHARD + change
        assert answerers(db, "EXECUTE totals") == []
        db.execute("ROLLBACK")


def test_a_transaction_keeps_its_snapshot(db, cluster):
    for start in ("BEGIN; SELECT * FROM sales_0 LIMIT 1",
                  f"BEGIN ISOLATION LEVEL REPEATABLE READ; {TOTALS}",
                  f"BEGIN ISOLATION LEVEL SERIALIZABLE; {TOTALS}"):
        before = db.row(TOTALS)
        db.execute(start)
        cluster.shards[0].execute("INSERT INTO sales VALUES (0, -1, 1)")
        assert db.row(TOTALS) == before
        assert answerers(db) == []
        db.execute("COMMIT")
        assert answerers(db) == BOTH


def test_a_library_loaded_in_mid_transaction_allows_for_earlier_reads(make_server, twins):
    with make_server(preload=False).create_database() as db:
        join(db, *twins)
        with db.session() as late:
            late.execute("BEGIN; SELECT * FROM sales_0 LIMIT 1; LOAD 'partials'")
            assert answerers(late) == []
            late.execute("COMMIT")
            assert answerers(late) == BOTH


def test_a_statement_that_uses_postgres_fdw_stays_on_it(db, cluster):
    db.execute(f"CREATE TABLE kept ({COLUMNS}) PARTITION BY LIST (shard);"
               "CREATE TABLE kept_here PARTITION OF kept DEFAULT")
    select = "SELECT 0, -1, sum(amount) FROM sales"
    assert answerers(db, f"INSERT INTO kept {select}") == BOTH
    for sql in (f"INSERT INTO sales {select}", f"INSERT INTO sales_0 {select}",
                f"WITH w AS (INSERT INTO sales VALUES (0, -1, 0)) {select}",
                f"SELECT ({select.replace('0, -1,', '')}), (SELECT item FROM sales_1 LIMIT 1)"):
        assert db.explain(sql).nodes("Direct Read") == []
        assert answerers(db, sql) == []


def test_a_statement_sees_one_snapshot_of_each_server(db, cluster):
    shard = cluster.shards[0]
    db.execute("BEGIN; DECLARE twice CURSOR FOR "
               "SELECT count(*) FROM sales UNION ALL SELECT count(item) FROM sales")
    assert db.value("FETCH twice") == 2 * ROWS_PER_SHARD
    shard.execute("INSERT INTO sales VALUES (0, -1, 1)")
    assert db.value("SELECT count(*) FROM sales") == 2 * ROWS_PER_SHARD + 1
    assert db.value("FETCH twice") == 2 * ROWS_PER_SHARD
    db.execute("COMMIT")
    eventually(lambda: backends(shard) == backends(shard, "state = 'idle'") != [])
    eventually(lambda: len(backends(shard)) == 1)


def test_tables_on_one_server_share_a_connection_and_fail_over_together(db, cluster):
    db.execute(f"CREATE TABLE thrice ({COLUMNS})")
    for number in range(3):
        db.execute(f"CREATE FOREIGN TABLE thrice_{number} () INHERITS (thrice) SERVER shard0 "
                   "OPTIONS (table_name 'sales')")
    sql = "SELECT count(*) FROM thrice"
    assert db.value(sql) == 3 * ROWS_PER_SHARD
    eventually(lambda: len(backends(cluster.shards[0])) == 1)
    db.execute("SET partials.hedge_after = 200")
    with stalled(cluster.shards[0]):
        nodes = db.explain(sql, analyze=True).nodes("Direct Read")
    assert [(node["Answered By"], node["Attempts"]) for node in nodes] == [
        ("replica0", 2), ("replica0", 1), ("replica0", 1)]


def test_pruned_and_gated_shards_are_not_asked(db, cluster):
    db.execute(f"""
        SET plan_cache_mode = force_generic_plan;
        PREPARE pruned(int) AS {TOTALS} WHERE shard = $1;
        PREPARE gated(boolean) AS SELECT count(*), sum(amount) FROM (
            SELECT amount FROM sales_0 WHERE $1 UNION ALL SELECT amount FROM sales_1) s""")
    with nobody() as host:
        point(db, "shard0", host)
        point(db, "replica0", host)
        for sql in ("EXECUTE pruned(1)", f"{TOTALS} WHERE shard = (SELECT 1)",
                    "EXECUTE gated(false)"):
            assert db.row(sql) == expected_totals([1])
            assert reads(db, sql)["shard1"]["Answered By"] == "shard1"
        assert db.row("EXECUTE pruned(7)") == (0, None)
        assert db.row(f"{TOTALS} WHERE shard = (SELECT 7)") == (0, None)
        assert db.error("EXECUTE pruned(0)").sqlstate == "08001"


def test_a_rescan_asks_again_with_the_new_parameters(db, cluster):
    sql = """SELECT (SELECT sum(amount) FROM sales WHERE shard <= s AND item = i)
             FROM (VALUES (0, 1), (1, 1), (1, NULL), (1, 2), (0, 2)) v(s, i)"""
    assert db.column(sql) == [Decimal("0.05"), Decimal("0.12"), None, Decimal("0.20"),
                              Decimal("0.09")]
    assert [read["Attempts"] for read in reads(db, sql).values()] == [5, 3]


def test_a_rescan_without_new_parameters_reuses_the_answer(db, cluster):
    sql = """SELECT (SELECT count(*) FROM sales HAVING count(*) > n)
             FROM (VALUES (1), (9999), (2)) v(n)"""
    assert db.column(sql) == [2 * ROWS_PER_SHARD, None, 2 * ROWS_PER_SHARD]
    assert [read["Attempts"] for read in reads(db, sql).values()] == [1, 1]


def test_a_row_recheck_reads_again(db, cluster):
    db.execute("CREATE TABLE counter AS SELECT 1 AS item, 0::bigint AS n")
    with db.session() as other:
        other.execute("BEGIN; UPDATE counter SET item = 2")
        running = in_background(db.execute, """
            UPDATE counter SET n = (SELECT count(*) FROM sales WHERE item < counter.item)""")
        eventually(lambda: other.rows("SELECT FROM pg_locks WHERE NOT granted"))
        other.execute("COMMIT")
    running.result()
    assert db.value("SELECT n FROM counter") == 8


def test_values_survive_any_settings_on_either_side(db, make_cluster):
    cluster = make_cluster(2)
    db = cluster.coordinator
    cluster.create_table("t", "k text, d date, i interval, x float8, at timestamptz", "HASH (k)")
    db.execute("""
        INSERT INTO t
        SELECT k, '2024-02-01', '-1 day +2 hours', 0.1::float8 + 0.2, '2024-06-01 15:30Z'
        FROM unnest(ARRAY['', NULL, 'é''\\', repeat('long', 100000)]) k""")
    hostile = {"datestyle": "SQL, DMY", "intervalstyle": "sql_standard", "extra_float_digits": -3,
               "timezone": "Asia/Tokyo"}
    for shard in cluster.shards:
        for name, value in hostile.items():
            shard.execute(f"ALTER DATABASE {shard.name} SET {name} = '{value}'")
    db.set({**hostile, "datestyle": "German", "plan_cache_mode": "force_generic_plan"})
    db.execute("""
        PREPARE q(date, interval, float8, text) AS
        SELECT md5(k), min(d), max(i), max(x) - 0.3, date_trunc('day', at) FROM t
        WHERE d = $1 AND i = $2 AND x = $3 AND k IS DISTINCT FROM $4 GROUP BY k, 5 ORDER BY 1""")
    sql = "EXECUTE q('2024-02-01', '-1 day +2 hours', 0.30000000000000004, repeat('x', 1000000))"
    through_postgres_fdw = db.text_rows(sql)
    db.execute("SET partials.direct_reads = on")
    assert answerers(db, sql) == BOTH
    assert db.text_rows(sql) == through_postgres_fdw
    assert len(through_postgres_fdw) == 4


def test_a_shard_uses_its_parallel_workers(db, cluster):
    cluster.shards[0].execute("""
        CREATE OR REPLACE FUNCTION in_worker() RETURNS int PARALLEL SAFE LANGUAGE sql
        RETURN (SELECT count(leader_pid) FROM pg_stat_get_activity(pg_backend_pid()));
        CREATE OR REPLACE VIEW workers AS SELECT in_worker() FROM sales WHERE item < 5""")
    db.execute("""
        CREATE FOREIGN TABLE workers (in_worker int) SERVER shard0;
        ALTER SERVER shard0 OPTIONS (ADD options '-c parallel_setup_cost=0
            -c min_parallel_table_scan_size=0 -c parallel_leader_participation=off
            -c cpu_tuple_cost=10')""")
    assert db.value("SELECT sum(in_worker) FROM workers") == 10
    db.execute("SELECT partials_drop_replica('shard0', 'replica0')")
    assert db.value("SELECT sum(in_worker) FROM workers") == 0


def test_connections_are_kept_until_something_changes(db, cluster):
    shard = cluster.shards[0]
    eventually(lambda: not backends(shard))

    def backend_after(statement):
        db.execute(statement)
        assert reads(db)["shard0"]["Outcomes"] == ["shard0: answered"]
        eventually(lambda: len(backends(shard)) == 1)
        return backends(shard)[0]

    seen = [backend_after("SELECT")]
    assert backend_after("ALTER SERVER shard1 OPTIONS (ADD fetch_size '7')") == seen[0]
    seen.append(backend_after("ALTER SERVER shard0 OPTIONS (ADD fetch_size '7')"))
    seen.append(backend_after(
        "ALTER USER MAPPING FOR PUBLIC SERVER shard0 OPTIONS (ADD password 'x')"))
    shard.execute("SELECT pg_terminate_backend(%s)", [seen[-1]])
    eventually(lambda: not backends(shard))
    seen.append(backend_after("SELECT"))
    assert len(set(seen)) == 4

    assert db.value("SELECT partials_disconnect()") == 2
    db.execute("ALTER SERVER shard0 OPTIONS (ADD keep_connections 'off')")
    assert db.row(TOTALS) == expected_totals()
    assert db.value("SELECT partials_disconnect()") == 1


def test_a_terminated_session_ends_its_remote_queries(db, cluster):
    with stalled(cluster.shards[0]), db.session() as doomed:
        running = in_background(doomed.execute, TOTALS)
        eventually(lambda: blocked(cluster.shards[0]))
        db.execute("SELECT pg_terminate_backend(%s)", [doomed.connection.info.backend_pid])
        assert running.exception()
        eventually(lambda: not backends(cluster.shards[0]))


def test_more_shards_than_the_coordinator_has_sockets(make_server, twins):
    with make_server(settings={"max_files_per_process": 64}).create_database() as db:
        join(db, [twins[0][0]] * 30, [])
        db.execute("SET partials.direct_reads = on")
        before = descriptors(db)
        for _ in range(2):
            assert db.value("SELECT count(*) FROM sales") == 30 * ROWS_PER_SHARD
            assert 0 < descriptors(db) - before <= 16


def test_many_rescans_use_no_more_memory_than_a_few(db, cluster):
    db.execute("""
        CREATE FUNCTION executor_memory(bigint) RETURNS numeric LANGUAGE sql
        RETURN (SELECT sum(total_bytes) FROM pg_backend_memory_contexts
                WHERE name IN ('ExecutorState', 'ExprContext') OR name LIKE 'partials%')""")
    used = db.column("""
        SELECT executor_memory((SELECT count(*) FROM sales WHERE item = n))
        FROM generate_series(1, 400) n""")
    assert used[-1] == used[50]
