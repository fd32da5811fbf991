"""The fused scan is as safe as the sequential scan that it replaces."""
import pytest

from fusing import SMALL_TABLES, assert_as_stock, claim_few_values, fused_rows, scans

TOTALS = "SELECT k, count(*), sum(x), avg(x), max(x) FROM t GROUP BY k"


def create_table(db, rows=3000):
    db.execute(f"""CREATE TABLE t AS SELECT id, id % 3 AS k, (id / 4.0)::numeric(12,2) AS x
                   FROM generate_series(1, {rows}) id; ANALYZE t""")
    db.set(SMALL_TABLES)


@pytest.fixture
def db(db):
    create_table(db)
    return db


@pytest.fixture
def other(db):
    with db.session() as session:
        session.set(SMALL_TABLES)
        yield session


def test_a_snapshot_hides_later_and_uncommitted_work(db, other):
    db.execute("VACUUM t")
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    before = assert_as_stock(db, TOTALS)
    other.execute("UPDATE t SET x = -x WHERE id % 7 = 0; DELETE FROM t WHERE id < 700")
    other.execute("VACUUM t")
    assert assert_as_stock(db, TOTALS) == before
    db.execute("COMMIT")
    after = assert_as_stock(db, TOTALS)
    assert after != before
    other.execute("BEGIN; UPDATE t SET k = 9")
    assert assert_as_stock(db, TOTALS) == after
    assert [row[0] for row in assert_as_stock(other, TOTALS)] == ["9"]


def test_a_statement_does_not_see_its_own_rows(db):
    db.execute("BEGIN; SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; SET work_mem = '64kB'")
    claim_few_values(db, "t", "id")
    insert = "INSERT INTO t SELECT id, 7, sum(x) FROM t GROUP BY id"
    assert scans(db, insert, analyze=True)[0]["Early Flushes"] > 0
    assert db.row("SELECT count(*), sum(x) FROM t WHERE k = 7") == (3000, 3000 * 3001 / 8)


@pytest.mark.parametrize("write_first", [False, True])
def test_serializable_finds_write_skew(db, other, write_first):
    for session in db, other:
        session.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
        steps = [lambda: fused_rows(session, "SELECT sum(x) FROM t"),
                 lambda: session.execute("INSERT INTO t VALUES (0, 0, 1)")]
        for step in steps[::-1 if write_first else 1]:
            step()
    db.execute("COMMIT")
    assert other.error("COMMIT").sqlstate == "40001"


def test_a_standby(make_server):
    primary = make_server()
    with primary.create_database() as db:
        create_table(db)
        db.execute("VACUUM t")
        standby = make_server(copy_of=primary)
        db.execute("DELETE FROM t WHERE id % 5 = 0")
        standby.catch_up()
        with standby.connect(db.name) as reader:
            reader.set(SMALL_TABLES)
            assert assert_as_stock(reader, TOTALS) == assert_as_stock(db, TOTALS)


def test_row_level_security_runs_before_the_users_functions(db):
    db.execute("""
        CREATE ROLE reader; GRANT SELECT ON t TO reader;
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY visible ON t USING (abs(abs(abs(k))) = 1);
        CREATE FUNCTION noted(k integer) RETURNS boolean STABLE COST 0.0001 LANGUAGE plpgsql
            AS 'BEGIN RAISE NOTICE ''%'', k; RETURN true; END';
        SET ROLE reader""")
    rows = fused_rows(db, "SELECT noted(k), count(noted(k)) FROM t WHERE noted(k) GROUP BY 1")
    assert rows == [("t", "1000")]
    assert set(db.notices) == {"1"}


def test_rights_are_checked(db):
    db.execute("""CREATE ROLE reader; GRANT SELECT (k, x) ON t TO reader;
                  REVOKE EXECUTE ON FUNCTION int4lt, numeric_mul, int8(integer) FROM PUBLIC;
                  SET ROLE reader""")
    assert_as_stock(db, TOTALS)
    for sql in ["SELECT sum(id) FROM t", "SELECT sum(x) FROM t WHERE k < 2",
                "SELECT sum(x * 2) FROM t", "SELECT sum(x * x) FROM t",
                "SELECT sum(k::bigint) FROM t"]:
        assert db.error(sql).sqlstate == "42501", sql


def test_columns_dropped_and_added_between_rows(db):
    db.execute("""
        ALTER TABLE t ADD gone text DEFAULT 'x', ADD n bigint DEFAULT 7, ADD empty integer;
        INSERT INTO t SELECT id, k, x, repeat('y', id % 200), nullif(id % 4, 0), id FROM t;
        ALTER TABLE t DROP gone, DROP id, ADD label text DEFAULT 'a default of some length',
                      ADD price numeric DEFAULT 1.25, ADD ratio real DEFAULT 0.5;
        INSERT INTO t SELECT k, x, n, empty, nullif(k::text, '1'), nullif(x, 2), k FROM t;
        ANALYZE t""")
    assert_as_stock(db, """SELECT label, count(*), sum(n), sum(empty), avg(price), sum(ratio)
                           FROM t GROUP BY label""")
    assert_as_stock(db, "SELECT n, count(label) FROM t WHERE price = 1.25 GROUP BY n")


def test_nulls_and_alignment_in_a_table_of_many_columns(db):
    kinds = ["smallint", "text", "bigint", "numeric", "integer", "float8", "name"]
    values = ", ".join(f"CASE WHEN hashint4(id * 100 + {n}) % {2 + n % 9 * 40} <> 0 THEN "
                       f"(id % 97)::{kinds[n % 7]} END AS c{n}" for n in range(75))
    db.execute(f"CREATE TABLE wide AS SELECT {values} FROM t; ANALYZE wide")
    for key, *columns in [(1, 0, 2), (6, 7, 9, 10), (64, 63, 65, 74), (71, 73)]:
        sums = ", ".join(f"count(c{n}), sum(c{n})" for n in columns)
        assert_as_stock(db, f"SELECT c{key}, {sums} FROM wide WHERE c4 > 9 GROUP BY 1")


@pytest.mark.parametrize("storage", ["EXTENDED", "EXTERNAL", "MAIN"])
def test_toasted_values(db, storage):
    db.execute(f"""
        ALTER TABLE t ADD body text, ADD big numeric, ADD last integer,
                      ALTER body SET STORAGE {storage}, ALTER big SET STORAGE {storage};
        UPDATE t SET body = repeat(md5(k::text), 400), big = repeat('1234', 2000 + k)::numeric,
                     last = id WHERE id % 100 = 0""")
    claim_few_values(db, "t", "body")
    assert_as_stock(db, """SELECT body, sum(big), max(big + x), sum(last), sum(length(body))
                           FROM t GROUP BY body""")
    assert_as_stock(db, "SELECT sum(last) FROM t WHERE body = repeat(md5('1'), 400) AND big > 5")


@pytest.mark.parametrize("work_mem", [64, 1024])
@pytest.mark.parametrize("key, argument", [
    ("id", "x"), ("label", "x"), ("id", "spread"), ("id", "wide")])
def test_groups_stay_within_the_memory_limit(db, key, argument, work_mem):
    db.execute("""
        CREATE TABLE many AS
        SELECT n / 2 AS id, repeat('k', 40) || n / 2 AS label, n::numeric AS x,
               2::float8 ^ (n % 2 * 500) AS spread, 1e30 + n AS wide
        FROM generate_series(0, 39999) n""")
    claim_few_values(db, "many", "id", "label")
    db.set({"work_mem": work_mem, "hash_mem_multiplier": 1})
    sql = f"SELECT {key}, min({argument}), sum({argument}) FROM many GROUP BY 1"
    (scan,) = scans(db, sql, analyze=True)
    assert scan["Early Flushes"] > 0
    assert work_mem / 2 < scan["Memory Usage"] <= work_mem
    assert len(assert_as_stock(db, sql)) == 20000


def test_long_computed_keys_stay_within_the_memory_limit(db):
    claim_few_values(db, "t", "id")
    db.set({"work_mem": 1024, "hash_mem_multiplier": 1})
    sql = "SELECT count(*) FROM t WHERE id % 10 < 9 GROUP BY repeat(id::text, 2000)"
    (scan,) = scans(db, sql, analyze=True)
    assert scan["Early Flushes"] > 0 and scan["Memory Usage"] <= 1024


def held(context):
    return f"SELECT sum(total_bytes) FROM pg_backend_memory_contexts WHERE name = '{context}'"


def test_a_run_of_long_computed_values_is_not_held_at_once(db):
    db.execute(f"""
        ALTER TABLE t ADD body text DEFAULT 'x';
        INSERT INTO t SELECT id, k, x, repeat('x', 200000) FROM t WHERE id <= 100; ANALYZE t;
        CREATE FUNCTION watched(body text) RETURNS text STABLE LANGUAGE plpgsql AS $$
        BEGIN
            IF length(body) > 1 THEN
                RAISE NOTICE '%', ({held('fused scan batch')});
            END IF;
            RETURN body || '!';
        END $$""")
    db.set({"work_mem": 1024, "hash_mem_multiplier": 1})
    sql = "SELECT count(watched(body)) FROM t WHERE k > 0 GROUP BY k, watched(body)"
    (scan,) = scans(db, sql, analyze=True)
    assert (scan["Rows Read"], scan["Rows Removed by Filter"]) == (3100, 1033)
    assert max(map(int, db.notices)) < 2**19
    assert_as_stock(db, sql)


def test_a_finished_scan_frees_its_groups(db):
    claim_few_values(db, "t", "id")
    db.execute("BEGIN; DECLARE totals CURSOR FOR SELECT id, sum(x) FROM t GROUP BY id")
    db.execute("FETCH totals")
    assert db.value(held("fused scan groups")) < 8192


def test_rescans_see_new_parameters(db):
    assert_as_stock(db, """
        SELECT n, (SELECT sum(x * n) FROM t WHERE id > n * 500 AND x < n * 300),
               (SELECT count(*) FROM t WHERE k::text <> n::text GROUP BY k + n ORDER BY 1 LIMIT 1)
        FROM (VALUES (1), (NULL), (4), (2), (9)) outside(n)""")


def test_subqueries_in_conditions_keys_and_arguments(db):
    db.execute("CREATE TABLE names AS SELECT n, 'name ' || n AS name FROM generate_series(0, 2) n")
    db.execute("ANALYZE names")
    assert_as_stock(db, """
        SELECT (SELECT name FROM names WHERE n = k), sum((SELECT x + n FROM names WHERE n = k))
        FROM t WHERE id NOT IN (SELECT n FROM names) AND x > (SELECT avg(n) FROM names)
        GROUP BY 1""")


def test_a_generic_plan_takes_new_arguments(db):
    db.execute("""SET plan_cache_mode = force_generic_plan;
                  PREPARE total(integer, numeric) AS SELECT sum(x * $2) FROM t WHERE id <= $1""")
    for arguments, total in [("2, 2", "1.50"), ("1, 0.1", "0.025"), ("NULL, 1", None),
                             ("1, NULL", None), ("1, 'NaN'", "NaN")]:
        assert fused_rows(db, f"EXECUTE total({arguments})") == [(total,)]


def test_workers_share_the_table_and_can_be_rescanned(db):
    db.force_parallel()
    plan = db.explain(TOTALS, analyze=True)
    (scan,) = plan.nodes("Fused Scan")
    assert scan["Parallel Aware"] and plan.workers_launched > 0
    assert scan["Rows Read"] * scan["Actual Loops"] == pytest.approx(3000, abs=2)
    assert_as_stock(db, TOTALS)

    db.set({"enable_material": "off"})
    again = f"SELECT * FROM ({TOTALS} ORDER BY k) totals RIGHT JOIN (VALUES (1), (2)) v ON true"
    assert_as_stock(db, again)


@pytest.mark.parametrize("workers", [0, 2])
def test_partitions_with_their_own_column_orders(db, workers):
    db.execute("""
        CREATE TABLE parts (LIKE t) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (1500);
        CREATE TABLE high (x numeric(12,2), gone text, k integer, id integer);
        ALTER TABLE high DROP gone;
        ALTER TABLE parts ATTACH PARTITION high DEFAULT;
        INSERT INTO parts TABLE t; ANALYZE parts""")
    db.force_parallel(workers)
    sql = TOTALS.replace("FROM t", "FROM parts")
    assert {scan["Relation Name"] for scan in scans(db, sql)} == {"low", "high"}
    assert sorted(fused_rows(db, sql)) == sorted(assert_as_stock(db, TOTALS))


def test_temporary_tables_and_materialized_views(db):
    db.execute("CREATE TEMPORARY TABLE mine AS TABLE t; CREATE MATERIALIZED VIEW kept AS TABLE t")
    db.force_parallel()
    for table in "mine", "kept":
        assert_as_stock(db, f"SELECT sum(x) FROM {table}")
    db.execute("REFRESH MATERIALIZED VIEW kept WITH NO DATA")
    assert db.error("SELECT sum(x) FROM kept").sqlstate == "55000"


def test_other_access_methods_are_left_alone(db):
    db.execute("""CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
                  CREATE TABLE elsewhere USING other AS TABLE t; ANALYZE elsewhere""")
    assert not scans(db, "SELECT sum(x) FROM elsewhere")


def test_compiled_expressions(db):
    db.set({"jit": "on", "jit_above_cost": 0, "jit_optimize_above_cost": -1,
            "jit_inline_above_cost": -1})
    assert_as_stock(db, "SELECT k + 1, sum(abs(x)) FROM t WHERE id % 2 = 0 AND id > 9 GROUP BY 1")


def test_a_timeout_stops_the_scan(db):
    db.set({"statement_timeout": "50ms"})
    sql = "SELECT sum(length(repeat(id::text, 20000000))) FROM t"
    assert scans(db, sql)
    assert db.error(sql).sqlstate == "57014"
    db.set({"statement_timeout": 0})
    assert_as_stock(db, TOTALS)


def test_table_statistics_count_the_scan(db):
    counters = "SELECT seq_scan, seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 't'"
    db.execute("BEGIN")
    scans_before, rows_before = db.row(counters)
    fused_rows(db, "SELECT sum(x) FROM t WHERE k = 1")
    assert db.row(counters) == (scans_before + 1, rows_before + 3000)


def test_an_underestimate_of_groups_does_not_lead_to_a_sort(db):
    claim_few_values(db, "t", "id")
    plan = db.explain("SELECT id, sum(x) FROM t GROUP BY id")
    assert plan.nodes("Fused Scan") and not plan.nodes("Sort")


def test_explain_shows_the_work(db):
    (scan,) = scans(db, "SELECT k, sum(x) FROM t WHERE id > 1000 GROUP BY k", analyze=True)
    assert scan["Output"] == ["k", "(sum(x))"]
    assert (scan["Group Key"], scan["Filter"]) == (["t.k"], "(t.id > 1000)")
    assert (scan["Rows Read"], scan["Rows Removed by Filter"]) == (3000, 1000)


@pytest.mark.parametrize("sql", [
    "SELECT sum(x) FROM t TABLESAMPLE BERNOULLI (50) REPEATABLE (1)",
    "SELECT count(*) FROM t WHERE random() < 2",
    "SELECT count(*) FROM t GROUP BY tableoid",
    "SELECT max(t::text) FROM t",
    "SELECT sum(x) FROM t WHERE id = 5",
    "SELECT id, sum(x) FROM t GROUP BY id",
    "SELECT id, sum(x) FROM t WHERE id % 5 > 0 OR k % 2 > 0 GROUP BY id",
])
def test_what_is_left_to_stock(db, sql):
    db.execute("CREATE INDEX ON t (id)")
    assert not scans(db, sql)
