"""Summaries give the same bytes under every plan, and across sessions and servers."""
import threading

import pytest

from harness.fixtures import fresh_database, require_icu

#: Some values of each are beyond the accumulators' fast forms.
BUILDERS = ["summarize(n)", "summarize(id)", "summarize(f)", "summarize(i)",
            "summarize_pair(f, id)"]
ROWS = """
    SELECT id, id % 3000 AS g,
           CASE WHEN id % 97 = 0 THEN id / 7e-20 WHEN id % 11 > 0 THEN round(id / 7.0, id % 4) END
               AS n,
           CASE WHEN id % 89 = 0 THEN 1e-200 WHEN id % 13 > 0 THEN sin(id) END::float8 AS f,
           make_interval(id % 3, id % 4 * 30, 0, nullif(id % 7, 0)) AS i
    FROM generate_series(1, 12000) id"""
STATES = ", ".join(f"{builder} AS s{number}" for number, builder in enumerate(BUILDERS))
MERGED = ", ".join(f"combine(s{number})" for number in range(len(BUILDERS)))


@pytest.fixture(scope="module")
def database(server):
    with fresh_database(server) as made:
        made.set({"partials.fused_scan": "off"})
        made.execute(f"""
            CREATE TABLE t AS {ROWS};
            CREATE TABLE cells AS SELECT g, {STATES} FROM t GROUP BY g;
            ANALYZE""")
        yield made


@pytest.fixture
def loaded(database):
    with database.connection.transaction(force_rollback=True):
        yield database


@pytest.mark.parametrize("sql", [
    f"SELECT {STATES} FROM t",
    f"SELECT g < 1000, {STATES} FROM t GROUP BY 1 ORDER BY 1",
    "SELECT summarize(f) FILTER (WHERE id = 5), summarize(n) FILTER (WHERE false) FROM t",
    f"SELECT {MERGED}, total_count(s0), stddev(s0), avg(s2), avg(s3), corr(s4) FROM cells",
    "SELECT combine_once(s0, g), combine_once(s4, g::text) FROM cells, (VALUES (1), (2)) copies",
])
def test_parallel_workers_give_the_serial_bytes(loaded, sql):
    serial = loaded.text_rows(sql)
    loaded.force_parallel()
    loaded.set({"parallel_leader_participation": "off"})
    plan = loaded.explain(sql, analyze=True)
    assert plan.workers_launched > 0
    assert "Partial" in [node["Partial Mode"] for node in plan.nodes("Aggregate")]
    assert loaded.text_rows(sql) == serial


def test_merging_cells_gives_the_state_of_all_rows(loaded):
    assert loaded.rows(f"SELECT {MERGED} FROM cells") == loaded.rows(f"SELECT {STATES} FROM t")
    assert loaded.value("SELECT combine_once(s2, g) = (SELECT summarize(f) FROM t) "
                        "FROM cells, generate_series(1, 3)")


def test_copies_that_differ_are_found_by_workers(loaded):
    loaded.execute("INSERT INTO cells SELECT 1, s0 FROM cells WHERE g = 2")
    loaded.force_parallel()
    error = loaded.error("SELECT combine_once(s0, g) FROM cells")
    assert (error.sqlstate, error.message_primary) == ("22000", 'copies of part "1" differ')


def test_parts_are_not_compared_under_a_nondeterministic_collation(loaded):
    require_icu(loaded)
    loaded.execute("CREATE COLLATION caseless "
                   "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    error = loaded.error("SELECT combine_once(s0, g::text COLLATE caseless) FROM cells")
    assert error.sqlstate == "0A000"


def test_a_hash_aggregate_that_spills(loaded):
    sql = f"SELECT g, {STATES} FROM t GROUP BY g"
    loaded.set({"work_mem": "64kB", "enable_sort": "off"})
    assert loaded.explain(sql, analyze=True).root["Disk Usage"] > 0
    assert sorted(loaded.rows(sql)) == loaded.rows("SELECT * FROM cells ORDER BY g")


@pytest.mark.parametrize("hashing", ["on", "off"])
def test_grouping_sets(loaded, hashing):
    loaded.set({"enable_hashagg": hashing})
    assert set(loaded.rows(f"SELECT g % 5, g % 2, {STATES} FROM t GROUP BY CUBE (1, 2)")) == {
        row for a in ("g % 5", "NULL::int") for b in ("g % 2", "NULL::int")
        for row in loaded.rows(f"SELECT {a}, {b}, {MERGED} FROM cells GROUP BY 1, 2")}


def test_partitionwise_aggregation(loaded):
    loaded.execute("""
        CREATE TABLE p (LIKE t) PARTITION BY RANGE (id);
        CREATE TABLE p0 PARTITION OF p FOR VALUES FROM (MINVALUE) TO (0);
        CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (5000);
        CREATE TABLE p2 PARTITION OF p DEFAULT;
        INSERT INTO p TABLE t; ANALYZE p""")
    loaded.set({"enable_partitionwise_aggregate": "on"})
    sql = f"SELECT {STATES} FROM p"
    assert len(loaded.explain(sql).nodes("Aggregate")) == 4
    assert loaded.rows(sql) == loaded.rows(f"SELECT {STATES} FROM t")


@pytest.mark.parametrize("frame, low, high", [
    ("ROWS 7 PRECEDING", -7, 0), ("ROWS BETWEEN 2 FOLLOWING AND 40 FOLLOWING", 2, 40),
    ("ROWS CURRENT ROW", 0, 0), ("ROWS UNBOUNDED PRECEDING", -999, 0),
    ("RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING", 0, 999)])
@pytest.mark.parametrize("table, key, calls", [
    ("t", "id", [*BUILDERS, "summarize(n) FILTER (WHERE id % 3 = 0)"]),
    ("cells", "g", ["combine(s0)", "combine(s4)", "total_count(s0)", "min(s0)", "stddev(s2)",
                    "max(s3)", "combine_once(s1, g)"])])
def test_window_frames_equal_their_rows(loaded, frame, low, high, table, key, calls):
    loaded.execute(f"CREATE TABLE few AS SELECT * FROM {table} WHERE {key} < 200")
    sliding = ", ".join(f"{call} OVER w" for call in calls)
    assert loaded.text_rows(
        f"SELECT {sliding} FROM few WINDOW w AS (ORDER BY {key} {frame}) ORDER BY {key}"
    ) == loaded.text_rows(f"""
        SELECT framed.* FROM few here, LATERAL (
            SELECT {", ".join(calls)} FROM few
            WHERE few.{key} - here.{key} BETWEEN {low} AND {high}) framed ORDER BY here.{key}""")


def test_a_sliding_frame_reads_each_row_twice_however_wide(loaded):
    """The server starts a frame afresh, and reads it all again, if a row cannot leave it."""
    loaded.execute("""
        SET LOCAL track_functions = pl;
        CREATE FUNCTION counted(x int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN x; END';
        SELECT min_of(summarize(counted(id)) OVER (ORDER BY id ROWS 500 PRECEDING)) FROM t""")
    assert loaded.value("SELECT pg_stat_get_xact_function_calls('counted'::regproc)") <= 2 * 12000


def executor_bytes(db, sql, fetched):
    db.execute(f"DECLARE c NO SCROLL CURSOR FOR {sql}; MOVE {fetched} IN c")
    used = db.value("SELECT sum(used_bytes) FROM pg_backend_memory_contexts "
                    "WHERE name ~ 'ExprContext|Agg'")
    db.execute("CLOSE c")
    return used


def test_a_narrow_frame_of_wide_values_keeps_flat_memory(loaded):
    sql = "SELECT summarize(id / 7e-30) OVER (ROWS 5 PRECEDING) FROM t"
    assert executor_bytes(loaded, sql, 10000) < executor_bytes(loaded, sql, 100) + 10000


@pytest.mark.parametrize("kind", ["numeric(12,2)", "float8"])
def test_100000_groups_of_one_value_take_megabytes(loaded, kind):
    loaded.set({"work_mem": "100MB", "enable_sort": "off"})
    plan = loaded.explain(f"SELECT summarize((i / 100.0)::{kind}) "
                          "FROM generate_series(1, 100000) i GROUP BY i", analyze=True)
    assert plan.root["Disk Usage"] == 0
    assert plan.root["Peak Memory Usage"] < 35_000


def test_squaring_huge_numerics_can_be_cancelled(loaded):
    loaded.set({"statement_timeout": "100ms"})
    assert loaded.error("SELECT summarize(repeat('7', 131000)::numeric) FROM t").sqlstate == "57014"


def test_concurrent_upserts_lose_nothing(db):
    db.execute(f"""CREATE TABLE t AS {ROWS} LIMIT 600;
                   CREATE TABLE rollup (g int PRIMARY KEY, n numeric_summary, f float_summary)""")
    writers = 4
    start = threading.Barrier(writers)

    def write(number):
        with db.session() as session:
            start.wait()
            for row in range(1 + number, 601, writers):
                session.execute(f"""
                    INSERT INTO rollup AS r
                    SELECT id % 3, summarize(n), summarize(f) FROM t WHERE id = {row} GROUP BY 1
                    ON CONFLICT (g) DO UPDATE SET n = r.n + excluded.n, f = r.f + excluded.f""")

    threads = [threading.Thread(target=write, args=[number]) for number in range(writers)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert db.rows("SELECT * FROM rollup ORDER BY g") == db.rows(
        "SELECT id % 3, summarize(n), summarize(f) FROM t GROUP BY 1 ORDER BY 1")


def test_summaries_work_from_another_schema_with_an_empty_search_path(db):
    db.execute("CREATE SCHEMA other; ALTER EXTENSION partials SET SCHEMA other; "
               "SET search_path = ''")
    assert db.value("SELECT other.avg_of(other.summarize(1) OPERATOR(other.+) other.summarize(2))"
                    ) == 1.5


TRIPS = """pickup timestamp, dropoff timestamp, passengers int, distance float8, fare numeric,
           tip numeric, tolls numeric, total numeric, color text, payment text, pickup_zone text,
           dropoff_zone text, pickup_borough text, dropoff_borough text"""


def test_taxi_trips_over_three_shards(make_cluster, reference_data):
    cluster = make_cluster(shards=3, extension=True)
    db = cluster.coordinator
    db.execute(f"CREATE TABLE whole ({TRIPS})")
    db.copy_csv("whole", reference_data / "taxis.csv")
    cluster.create_table("trips", TRIPS, "HASH (pickup)")
    db.execute("INSERT INTO trips TABLE whole")
    cluster.on_shards("""
        CREATE VIEW boroughs AS
        SELECT pickup_borough, summarize(total) AS total, summarize(dropoff - pickup) AS duration,
               summarize(distance) AS distance
        FROM trips GROUP BY pickup_borough""")
    db.execute("CREATE TABLE boroughs (pickup_borough text, total numeric_summary, "
               "duration interval_summary, distance float_summary)")
    for number in range(3):
        db.execute(f"CREATE FOREIGN TABLE boroughs_{number} () INHERITS (boroughs) "
                   f"SERVER shard{number} OPTIONS (table_name 'boroughs')")

    report = """SELECT pickup_borough, {count}(total), sum(total), avg(total), stddev(total),
                       min(total), max(total), avg({duration}), max({duration}), max(distance),
                       round(stddev(distance)::numeric, 10)
                FROM {table} GROUP BY 1 ORDER BY 1"""
    merged = report.format(count="total_count", duration="duration", table="boroughs")
    with db.settings({"partials.fused_scan": "off"}):
        expected = db.text_rows(
            report.format(count="count", duration="dropoff - pickup", table="whole"))
    assert db.text_rows(merged) == expected
    assert 5 < db.explain(merged, analyze=True).rows_from_shards <= 3 * len(expected)
    assert db.text_rows("SELECT sum(total) FROM boroughs") == [("119124.97",)]


@pytest.mark.parametrize("kind", ["float8", "real"])
def test_honest_float_rollups_of_taxi_trips_are_adopted(db, reference_data, kind):
    db.execute(f"CREATE TABLE trips ({TRIPS})")
    db.copy_csv("trips", reference_data / "taxis.csv")
    adopted, true = db.row(f"""
        SELECT stddev(s), (SELECT stddev(total)::float8 FROM trips) FROM (
            SELECT make_float_summary(count(x), sum(x), min(x), max(x), sum(x * x))::text
                   ::float_summary AS s
            FROM trips, CAST(total AS {kind}) x GROUP BY pickup::date, pickup_zone) cells""")
    assert adopted == pytest.approx(true, rel=1e-12 if kind == "float8" else 1e-6)
