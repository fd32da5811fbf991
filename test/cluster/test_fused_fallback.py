"""A fused scan whose groups do not pay gives way to stock's plan, or else holds few at a time."""
import pytest

from fusing import OFF, assert_as_stock, claim_few_values, scans
from harness.fixtures import fresh_database

ROWS = 10000
UNIQUE = "SELECT id, count(*), stddev(x) FROM t GROUP BY id"


@pytest.fixture(scope="module")
def session(server):
    with fresh_database(server) as database:
        database.execute(f"""
            CREATE TABLE t AS
            SELECT n AS id, n % 4 AS k, abs(hashint4(n)) % 600 AS several, n % 9::numeric AS x
            FROM generate_series(1, {ROWS}) n;
            CREATE TABLE parts (LIKE t) PARTITION BY LIST (k);
            CREATE TABLE even PARTITION OF parts FOR VALUES IN (0, 2);
            CREATE TABLE odd PARTITION OF parts FOR VALUES IN (1, 3);
            INSERT INTO parts TABLE t;
            CREATE TABLE chosen AS SELECT generate_series(1, 300) AS id; ANALYZE chosen""")
        for table in "t", "even", "odd", "parts":
            claim_few_values(database, table, "id", "several")
        database.set({"partials.fallback": "on"})
        yield database


@pytest.fixture
def db(session):
    with session.connection.transaction(force_rollback=True):
        yield session


def fallen_back(db, sql):
    """The rows that fused scans read before the plan gave way, which must not change the answer."""
    assert_as_stock(db, sql)
    plan = db.explain(sql, analyze=True)
    assert "Fallback" in plan.nodes("Partials")[0], plan
    assert any(scan.get("Gave Up") for scan in plan.nodes("Fused Scan"))
    return sum(scan.get("Rows Read", 0) * scan["Actual Loops"] for scan in plan.nodes("Fused Scan"))


@pytest.mark.parametrize("sql", [
    UNIQUE,
    "SELECT id, count(DISTINCT x) FROM t GROUP BY id ORDER BY id",
    "SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY id), count(DISTINCT x) FROM t",
    "SELECT count_distinct_of(tally(id)) FROM t",
    "SELECT id, k, sum(x) FROM t GROUP BY ROLLUP (id, k)",
    "SELECT id, sum(x) FROM parts GROUP BY id"])
def test_unexpected_groups_are_noticed_early(db, sql):
    assert fallen_back(db, sql) < ROWS / 3


def test_the_fallback_costs_nothing_until_it_is_taken(db):
    sql = "SELECT several, count(*) FROM t GROUP BY several"
    for plan in db.explain(UNIQUE), db.explain(sql, analyze=True):
        assert plan.nodes("Fused Scan") and not plan.nodes("Seq Scan")
        assert "Fallback" not in plan.nodes("Partials")[0]


def test_a_flush_is_a_time_to_give_up(db):
    db.set({"work_mem": 64, "hash_mem_multiplier": 1})
    assert fallen_back(db, UNIQUE) < ROWS / 10


def test_incomplete_groups_reach_no_expression(db):
    db.execute("CREATE SEQUENCE calls")
    assert fallen_back(db, f"SELECT {ROWS} / count(DISTINCT id) FROM t")
    db.execute("SELECT nextval('calls'), count(DISTINCT id) FROM t")
    assert db.value("SELECT currval('calls')") == 1


def test_an_input_with_side_effects_is_not_read_again(db):
    db.execute("""CREATE FUNCTION taken() RETURNS SETOF integer LANGUAGE plpgsql ROWS 1
                  AS 'BEGIN RETURN QUERY DELETE FROM chosen RETURNING -id; END'""")
    sql = """SELECT id, count(*) FROM (SELECT * FROM taken() id UNION ALL SELECT id FROM t) ids
             GROUP BY id"""
    plan = db.explain(sql, analyze=True)
    assert "Fallback" in plan.nodes("Partials")[0] and plan.root["Actual Rows"] == ROWS + 300


def test_a_dimension_with_side_effects_is_not_read_again(db):
    db.execute("""CREATE FUNCTION taken() RETURNS SETOF integer LANGUAGE plpgsql ROWS 4
                  AS 'BEGIN RETURN QUERY DELETE FROM chosen RETURNING id - 1; END'""")
    plan = db.explain("SELECT id, count(*), stddev(x) FROM t JOIN taken() k USING (k) GROUP BY id",
                      analyze=True)
    assert plan.routes and plan.root["Actual Rows"] == ROWS


@pytest.mark.parametrize("draw", [
    "(SELECT nextval('calls') + id * 0)",
    "(SELECT (SELECT nextval('calls') + id * 0) + k * 0)",
    "(WITH drawn AS (SELECT nextval('calls') + id * 0) TABLE drawn)"])
def test_a_volatile_subquery_runs_once_for_each_row(db, draw):
    db.execute("CREATE SEQUENCE calls")
    db.execute(f"SELECT id, count(*), stddev(x) FROM t WHERE {draw} > 0 GROUP BY id")
    assert db.value("SELECT currval('calls')") == ROWS


def test_rescans_stay_on_the_fallback(db):
    sql = """SELECT (SELECT count(DISTINCT id) FROM t WHERE id <= most)
             FROM (VALUES (10), (10000), (7500), (20)) limits (most)"""
    fallen_back(db, sql)
    plan = db.explain(sql, analyze=True)
    assert [plan.nodes(kind)[0]["Actual Loops"] for kind in ("Fused Scan", "Seq Scan")] == [2, 3]


def test_workers_stop_too(db):
    db.force_parallel()
    assert_as_stock(db, UNIQUE)

    def stopped_early(plan):
        (scan,) = plan.nodes("Fused Scan")
        launched = [node.get("Workers Launched") for node in plan.nodes("Gather")
                    + plan.nodes("Gather Merge")]
        return ("Fallback" in plan.nodes("Partials")[0] and launched == [2, 2]
                and scan["Rows Read"] * scan["Actual Loops"] < ROWS)

    # Only the leader judges, and on a busy machine the workers may read everything before it.
    assert any(stopped_early(db.explain(UNIQUE, analyze=True)) for _ in range(20))


def test_a_fallback_inside_a_worker(db):
    db.execute("CREATE TEMPORARY TABLE kept AS " + UNIQUE)
    db.set({"debug_parallel_query" if db.major >= 16 else "force_parallel_mode": "on"})
    plan = db.explain(UNIQUE, analyze=True)
    assert plan.workers_launched == 1 and plan.root["Actual Rows"] == ROWS
    assert sorted(db.text_rows(UNIQUE)) == sorted(db.text_rows("TABLE kept"))


def test_both_plans_prune_and_keep_their_subplans(db):
    db.execute("""SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL cpu_tuple_cost = 0.05;
                  PREPARE some_parts(integer) AS
                  SELECT id, count(*) FILTER (WHERE EXISTS (SELECT FROM chosen WHERE id = p.x))
                  FROM parts p WHERE k IN ($1, $1 + 2) AND x >= (SELECT min(id) FROM chosen)
                  GROUP BY id""")
    fallen_back(db, "EXECUTE some_parts(1)")
    plan = db.explain("EXECUTE some_parts(1)", analyze=True)
    assert {node.get("Relation Name") for node in plan.nodes()} == {None, "odd", "chosen"}


def test_tables_that_are_already_read_are_not_read_again_for_a_small_one(db):
    db.execute("""TRUNCATE parts; INSERT INTO even SELECT 0, 0 FROM t;
                  INSERT INTO odd SELECT id, 1 FROM t WHERE id <= 2000; ANALYZE even, odd""")
    plan = db.explain("SELECT id, count(*) FROM parts GROUP BY id", analyze=True)
    assert len(plan.nodes("Fused Scan")) == 2 and "Fallback" not in plan.nodes("Partials")[0]


@pytest.mark.parametrize("sql", [
    "SELECT id, sum(x) FROM (SELECT id, x FROM t OFFSET 0) inside GROUP BY id",
    "SELECT id, GROUPING(id), sum(x) FROM t GROUP BY ROLLUP (id)"])
def test_rows_pass_through_where_there_is_no_fallback(db, sql):
    db.set({"work_mem": 128, "hash_mem_multiplier": 1, "cpu_tuple_cost": 1})
    (scan,) = scans(db, sql, analyze=True)
    assert scan["Early Flushes"] == 1 and scan["Rows Passed Through"] > ROWS / 2
    assert_as_stock(db, sql)


def test_the_setting_keeps_floats_exact(db):
    sql = "SELECT sum(0.1::float8), count(DISTINCT id) FROM t"
    with db.settings(OFF):
        rounded_often = db.row(sql)
    assert fallen_back(db, sql) and rounded_often != (ROWS / 10, ROWS)
    db.set({"partials.fallback": "off"})
    assert db.row(sql) == (ROWS / 10, ROWS)
