"""Groups are finished in the scan, or merged in shares by workers, and only the best come out."""
import pytest

from fusing import OFF, SMALL_TABLES, assert_as_stock
from harness.fixtures import fresh_database, require_icu

ROWS = 18000
GROUPS = 1200
TOP = "SELECT k, sum(x) FROM t GROUP BY k ORDER BY 2 DESC, 1 LIMIT 10"
DEAR_MERGES = {"cpu_operator_cost": 1}
LITTLE_MEMORY = {"work_mem": 64, "hash_mem_multiplier": 1}


@pytest.fixture(scope="module")
def session(server):
    with fresh_database(server) as database:
        database.execute(f"""
            CREATE TABLE t (id integer, k integer, x numeric(12,2), odd numeric, wild float8,
                            loose numeric, label text, token uuid, part integer);
            INSERT INTO t
            SELECT n, nullif(k, 0), abs(hashint4(n)) % 10000 / 100.0,
                   CASE WHEN n % 997 = 0 THEN 'NaN' WHEN n % 11 = 0 THEN 1e30 + n
                        WHEN n % 5 > 0 THEN round(n / 7.0, n % 3) END,
                   CASE WHEN n % 13 = 0 THEN 0 ELSE n * 2.0 ^ (k % 2 * (n % 3) * 90) END,
                   round(k, n % 3), repeat('label', k % 7) || k, md5(k::text)::uuid, k % 3
            FROM generate_series(1, {ROWS}) n, LATERAL (SELECT n * 7 % {GROUPS} AS k) drawn;
            CREATE TABLE parts (LIKE t) PARTITION BY LIST (part);
            CREATE TABLE parts_0 PARTITION OF parts FOR VALUES IN (0);
            CREATE TABLE parts_1 PARTITION OF parts FOR VALUES IN (1, 2);
            INSERT INTO parts TABLE t;
            ALTER TABLE t ALTER odd SET STATISTICS 0, ALTER wild SET STATISTICS 0; ANALYZE""")
        database.set(SMALL_TABLES | {"jit": "off", "partials.fallback": "off",
                                     "max_parallel_workers_per_gather": 0})
        yield database


@pytest.fixture
def db(session):
    with session.connection.transaction(force_rollback=True):
        yield session


@pytest.fixture(params=["one process", "little memory", "workers", "workers, little memory"])
def anyhow(db, request):
    if "workers" in request.param:
        db.force_parallel()
    if "memory" in request.param:
        db.set(LITTLE_MEMORY | {"enable_sort": "off"})
    return db


def total(node, count="Actual Rows"):
    return node[count] * node["Actual Loops"]


def whole_scans(db, sql):
    """The query's scans, which must all emit whole groups and give stock's answer."""
    assert_as_stock(db, sql)
    plan = db.explain(sql, analyze=True)
    assert all(scan.get("Whole Groups") for scan in plan.nodes("Fused Scan")), plan
    return plan.nodes("Fused Scan")


def exchanged(db, sql):
    db.force_parallel()
    db.set(DEAR_MERGES)
    assert_as_stock(db, sql)
    plan = db.explain(sql, analyze=True)
    assert plan.nodes("Exchange"), plan
    return plan


@pytest.mark.parametrize("sql", [
    "SELECT k, count(*), sum(x), min(x), max(id), avg(id), stddev(x) FROM t GROUP BY k",
    "SELECT label, token, count(odd), sum(odd), variance(odd) FROM t GROUP BY 1, 2",
    "SELECT k::bigint, min(wild), max(wild), sum(x) FILTER (WHERE id < 900) FROM t GROUP BY 1"])
def test_each_group_comes_out_once(anyhow, sql):
    (scan,) = whole_scans(anyhow, sql)
    assert total(scan) == pytest.approx(GROUPS, abs=2)  # a mean over processes is rounded


def test_floats_stay_exact(anyhow):
    sql = "SELECT k, sum(wild), var_pop(wild) FROM t GROUP BY k ORDER BY 2 DESC, 1 LIMIT 500"
    assert anyhow.explain(sql).nodes("Fused Scan")[0]["Best By"]
    rows = anyhow.rows(sql)
    with anyhow.settings(OFF):
        assert rows == anyhow.rows("""
            SELECT k, sum_of(summarize(wild)), var_pop_of(summarize(wild)) FROM t GROUP BY k
            ORDER BY 2 DESC, 1 LIMIT 500""")


def test_groups_that_outgrow_the_memory_stay_within_it(db):
    db.set(LITTLE_MEMORY | {"enable_sort": "off"})
    (scan,) = whole_scans(db, TOP)
    assert scan["Early Flushes"] > 1 and scan["Memory Usage"] <= 64 and total(scan) < 200


def test_equal_texts_meet_however_they_are_stored(anyhow):
    anyhow.execute("""
        CREATE TABLE stored (body text); ALTER TABLE stored ALTER body SET STORAGE plain;
        CREATE VIEW bodies AS
        SELECT repeat('x', CASE WHEN n % 50 = 0 THEN 6000 ELSE n % 200 END) || n
        FROM generate_series(1, 600) n;
        INSERT INTO stored TABLE bodies""")
    for storage in "external", "extended", "main":
        anyhow.execute(f"""ALTER TABLE stored ALTER body SET STORAGE {storage};
                           INSERT INTO stored TABLE bodies""")
    anyhow.execute("ALTER TABLE stored ALTER body SET (n_distinct = 100); ANALYZE stored")
    (scan,) = whole_scans(anyhow, "SELECT body, count(*) FROM stored GROUP BY body")
    assert total(scan) == pytest.approx(600, abs=2)


@pytest.mark.parametrize("ending", [
    "ORDER BY sum(x) DESC, k LIMIT 10",
    "ORDER BY avg(x), k LIMIT 5 OFFSET 5",
    "ORDER BY k DESC LIMIT 10",
    "ORDER BY max(id) DESC LIMIT 10",
    "ORDER BY sum(x) FILTER (WHERE id > 20) NULLS FIRST, k LIMIT 3",
    "ORDER BY max(id) / 20 FETCH FIRST 3 ROWS WITH TIES",
    "HAVING sum(x) < 600 ORDER BY sum(x) DESC, k LIMIT 10",
    "HAVING sum(x) > 950"])
def test_only_likely_groups_leave_the_scan(anyhow, ending):
    (scan,) = whole_scans(anyhow, f"SELECT k, sum(x) FROM t GROUP BY k {ending}")
    assert total(scan) < GROUPS / 5


@pytest.mark.parametrize("ending", [
    "HAVING sum(x) + random() * 0 < 600 ORDER BY sum(x) DESC, k LIMIT 10",
    "HAVING count(*) IN (SELECT id FROM t) ORDER BY sum(x) DESC, k LIMIT 10",
    "ORDER BY sum(x) DESC, k LIMIT (SELECT NULL::integer)",
    "ORDER BY rank() OVER (ORDER BY sum(x)) DESC, k LIMIT 10"])
def test_groups_that_the_scan_cannot_judge_all_leave_it(db, ending):
    (scan,) = whole_scans(db, f"SELECT k, sum(x) FROM t GROUP BY k {ending}")
    assert total(scan) == GROUPS


@pytest.mark.parametrize("output", [
    "k / 2 + rank() OVER (ORDER BY k / 2)",
    "CASE WHEN random() < 2 THEN k / 2 END"])
def test_the_columns_inside_a_key_do_not_split_its_groups(anyhow, output):
    sql = f"SELECT {output}, sum(x) FROM t GROUP BY k / 2 HAVING count(*) > 20 ORDER BY 2"
    (scan,) = whole_scans(anyhow, sql)
    assert scan["Group Key"] == ["(t.k / 2)"]


@pytest.mark.parametrize("aggregate", ["sum(x)", "count(DISTINCT part)"])
def test_a_key_that_the_server_takes_apart_keeps_its_groups(db, aggregate):
    db.set(DEAR_MERGES)
    assert_as_stock(db, f"SELECT NOT k > 5, {aggregate} FROM t GROUP BY k > 5")


def test_a_criterion_may_repeat_a_condition(db):
    (scan,) = whole_scans(db, """SELECT k, sum(x) FROM t WHERE k > 5 GROUP BY k
                                 HAVING k > 5 OR sum(x) < 0 ORDER BY k > 5, 2, 1 LIMIT 3""")
    assert scan["Group Filter"] and len(scan["Best By"]) == 3


def test_a_cursor_keeps_the_best_groups_too(db):
    assert db.explain(f"DECLARE best CURSOR FOR {TOP}").nodes("Fused Scan")[0]["Best By"]
    db.set(LITTLE_MEMORY)
    db.execute("DECLARE every CURSOR FOR SELECT k, sum(x) FROM t GROUP BY k")
    assert len(set(db.rows("FETCH 700 every") + db.rows("FETCH ALL every"))) == GROUPS


def test_limits_and_conditions_change_between_scans(db):
    (scan,) = whole_scans(db, """
        SELECT * FROM (VALUES (3, 600), (20, 700), (1, 0), (7, 900)) given (most, below), LATERAL (
            SELECT k, sum(x) FROM t GROUP BY k HAVING sum(x) < below
            ORDER BY 2 DESC, 1 LIMIT most) best""")
    assert scan["Actual Loops"] == 4 and scan["Best By"]


def test_an_index_still_serves_the_first_groups(db):
    db.execute("CREATE INDEX ON t (k)")
    assert not db.explain("SELECT k, sum(x) FROM t GROUP BY k ORDER BY k LIMIT 5").nodes("Partials")


@pytest.mark.parametrize("sql", [
    "SELECT count(DISTINCT k) FROM t",
    "SELECT count(DISTINCT label), avg(DISTINCT k), sum(x) FROM t",
    "SELECT part, count(DISTINCT k), max(x) FROM t GROUP BY part HAVING count(DISTINCT k) > 399"])
@pytest.mark.parametrize("workers", [0, 2])
def test_distinct_values_are_counted_without_a_sort(db, sql, workers):
    db.force_parallel(workers)
    db.set(DEAR_MERGES)
    whole_scans(db, sql)
    plan = db.explain(sql)
    assert not plan.nodes("Sort") and len(plan.nodes("Gather")) == min(workers, 1)


def test_partitions_that_share_no_group_are_finished_apart(anyhow):
    sql = "SELECT part, k, sum(x) FROM parts GROUP BY 1, 2 ORDER BY 3 DESC, 2 LIMIT 10"
    assert len(whole_scans(anyhow, sql)) == 2


def test_a_finished_partition_keeps_no_results_or_best_groups(db):
    sql = """SELECT part, k, sum(ascii(md5(id::text))) FROM parts GROUP BY 1, 2
             ORDER BY 3 DESC, 2 LIMIT 100"""
    assert all(scan["Best By"] for scan in whole_scans(db, sql))
    db.execute(f"DECLARE best CURSOR FOR {sql}; FETCH best")
    assert db.value("""SELECT max(total_bytes) FROM pg_backend_memory_contexts
                       WHERE name IN ('fused scan results', 'best groups')""") <= 1024


@pytest.mark.parametrize("memory", [{}, {"work_mem": 256, "hash_mem_multiplier": 1}])
@pytest.mark.parametrize("sql", [
    "SELECT trim_scale(loose), count(*), bool_or(id % 7 = 0) FROM t GROUP BY loose",
    "SELECT id % 1100, sum(x) FROM parts GROUP BY 1 HAVING count(*) > 16",
    "SELECT count(DISTINCT loose) FROM t"])
def test_equal_keys_meet_whatever_their_bytes(db, sql, memory):
    db.set(memory)
    assert exchanged(db, sql).workers_launched == 2


def test_keys_are_routed_under_their_collation(db):
    require_icu(db)
    db.execute("""
        CREATE COLLATION caseless
            (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE TABLE names AS
        SELECT CASE WHEN id > 6000 THEN upper(label) ELSE label END COLLATE caseless AS name FROM t;
        ANALYZE names""")
    exchanged(db, "SELECT count(*) FROM names GROUP BY name")


@pytest.mark.parametrize("bound", ["LIMIT 10", "FETCH FIRST 10 ROWS WITH TIES"])
def test_each_process_sends_only_its_best_merged_groups(db, bound):
    plan = exchanged(db, f"SELECT sum(x) FROM t GROUP BY loose ORDER BY 1 DESC {bound}")
    assert total(plan.nodes("Gather")[0]) < 40


def test_ties_are_found_when_a_costly_column_waits_for_the_sort(db):
    db.execute("""CREATE FUNCTION costly(numeric) RETURNS numeric IMMUTABLE PARALLEL SAFE COST 20
                  LANGUAGE plpgsql AS 'BEGIN RETURN trim_scale($1); END'""")
    exchanged(db, """SELECT costly(loose), max(id) / 100 FROM t GROUP BY loose
                     ORDER BY 2 FETCH FIRST 3 ROWS WITH TIES""")


@pytest.mark.parametrize("having", [
    "sum(id) / count(*) FILTER (WHERE k > 9) > 9000 AND count(*) FILTER (WHERE k > 9) > 0",
    "avg(id) FILTER (WHERE k > 9) > 0 AND 9000 / count(*) FILTER (WHERE k > 9) > 0"])
@pytest.mark.parametrize("key", ["k", "k % 20, k > 9"])
def test_having_guards_a_division_as_in_stock(db, key, having):
    assert_as_stock(db, f"SELECT {key} FROM t GROUP BY {key} HAVING {having}")


@pytest.fixture(params=["SELECT k, sum(x) FROM t GROUP BY k",
                        "SELECT trim_scale(loose), sum(x) FROM t GROUP BY loose"],
                ids=["whole", "exchanged"])
def shared(db, request):
    db.force_parallel()
    db.set(DEAR_MERGES)
    plan = db.explain(request.param)
    assert plan.nodes("Gather")
    assert plan.nodes("Exchange") or plan.nodes("Fused Scan")[0]["Whole Groups"]
    return request.param


@pytest.mark.parametrize("settings", [
    {"max_parallel_workers": 0}, {"max_parallel_workers": 1},
    {"parallel_leader_participation": "off"}], ids=str)
def test_any_processes_may_turn_up(db, shared, settings):
    db.set(settings)
    assert_as_stock(db, shared)


def test_processes_meet_again_for_each_rescan(db, shared):
    db.set({"enable_material": "off", "enable_memoize": "off"})
    sql = f"SELECT * FROM (VALUES (1), (2), (3)) turns LEFT JOIN ({shared}) totals ON true"
    assert_as_stock(db, sql)
    assert db.explain(sql, analyze=True).nodes("Gather")[0]["Actual Loops"] == 3


def test_nothing_is_left_behind(db, shared):
    assert len(db.rows(f"{shared} LIMIT 3")) == 3
    db.execute("""
        CREATE FUNCTION stumble(id integer, stalls boolean) RETURNS boolean
        STABLE PARALLEL SAFE COST 1 LANGUAGE plpgsql AS $$
        BEGIN
            IF id = 11000 THEN
                PERFORM pg_sleep(CASE WHEN stalls THEN 60 ELSE 1 / (id - id) END);
            END IF;
            RETURN true;
        END $$""")
    # One process fails, or is still reading at the timeout, while the others wait for it.
    for stalls, sqlstate in ("false", "22012"), ("true", "57014"):
        sql = shared.replace("GROUP", f"WHERE id <> 11000 OR stumble(id, {stalls}) GROUP")
        sql = sql.replace("sum(x)", "count(*), count(id), count(x), count(part)")
        plan = db.explain(sql)
        assert plan.nodes("Exchange") or plan.nodes("Fused Scan")[0]["Whole Groups"]
        with db.connection.transaction(force_rollback=True):
            db.set({"statement_timeout": 500 if stalls == "true" else 0})
            assert db.error(sql).sqlstate == sqlstate
    assert not list(db.server.data.glob("base/pgsql_tmp/*"))


@pytest.mark.parametrize("key", ["id", "id::numeric"])
def test_processes_that_wait_give_up_with_the_leader(db, key):
    db.execute(f"CREATE TABLE misjudged AS SELECT {key} AS id, x FROM t")
    db.execute("ALTER TABLE misjudged ALTER id SET (n_distinct = 600); ANALYZE misjudged")
    db.force_parallel()
    db.set(DEAR_MERGES | {"partials.fallback": "on"})
    sql = "SELECT id, 1 / count(*), stddev(x), sum(x) FROM misjudged GROUP BY id"
    assert_as_stock(db, sql)
    plan = db.explain(sql, analyze=True)
    assert plan.nodes("Exchange") or plan.nodes("Fused Scan")[0]["Whole Groups"]
    assert "Fallback" in plan.nodes("Partials")[0]
