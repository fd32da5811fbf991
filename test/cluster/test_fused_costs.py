"""The fused scan leaves stock its good plans, and does no work that stock would be spared."""
import pytest

from fusing import OFF, assert_as_stock, scans
from harness.fixtures import fresh_database

ROWS = 20000
LISTED = "EXISTS (SELECT FROM listed WHERE listed.id = t.g)"


@pytest.fixture(scope="module")
def db(server):
    with fresh_database(server) as database:
        database.execute(f"""
            CREATE TABLE t AS
            SELECT n AS id, n / 10 AS customer, n % 100 AS g, n % 4 AS k, n % 3 AS j, md5(n::text)
            FROM generate_series(1, {ROWS}) n;
            CREATE INDEX ON t (customer);
            CREATE TABLE small AS TABLE t LIMIT 1000;
            CREATE TABLE listed AS SELECT generate_series(1, 40) AS id""")
        database.execute("VACUUM ANALYZE")
        yield database


def assert_plan_is_stocks(db, sql):
    ours = db.explain_text(sql)
    with db.settings(OFF):
        assert ours == db.explain_text(sql)


@pytest.mark.parametrize("sql", [
    f"SELECT count(*) FROM t WHERE g < 0 OR {LISTED}",
    f"SELECT count(*) FROM t GROUP BY {LISTED}",
    f"SELECT sum(({LISTED})::integer) FROM t",
    f"SELECT bool_and({LISTED}) FROM t",
    f"SELECT count(*) FILTER (WHERE {LISTED}) FROM t"])
def test_a_subquery_is_hashed_when_many_rows_evaluate_it(db, sql):
    with db.settings({"cpu_tuple_cost": 1, "cpu_operator_cost": 0.0001}):
        assert_as_stock(db, sql)
        plan = db.explain(sql, analyze=True)
    assert [scan["Actual Loops"] for scan in plan.nodes("Seq Scan")] == [1]


def test_a_subquery_is_not_hashed_for_one_row(db):
    sql = """SELECT count(*) FILTER (WHERE EXISTS (SELECT FROM t o WHERE o.customer = t.g))
             FROM t WHERE id = 7"""
    assert_as_stock(db, sql)
    (inner,) = [node for node in db.explain(sql, analyze=True).nodes() if node.get("Alias") == "o"]
    assert inner["Actual Rows"] == 1


def test_a_choice_of_subplans_stays_outside_a_subquery(db):
    sql = f"SELECT count(*) FILTER (WHERE {LISTED}) FROM (SELECT g FROM t OFFSET 0) t"
    assert db.value(sql) == ROWS * 0.4


@pytest.mark.parametrize("template", [
    "SELECT count(*) FROM (SELECT id FROM t WHERE g > (SELECT {}) OFFSET 0) t",
    "SELECT count(*) FROM t WHERE {} > 0",
    "SELECT count(*) FROM t HAVING {} < count(*)"])
def test_what_is_computed_once_counts_as_in_stock(db, template):
    db.execute("""CREATE OR REPLACE FUNCTION dear() RETURNS integer STABLE LANGUAGE plpgsql
                  COST 40000 AS 'BEGIN RETURN 1; END'""")
    plan = db.explain(template.format("dear()"))
    cheap = db.explain(template.format("pg_backend_pid()"))
    assert plan.nodes("Fused Scan") or "WHERE {}" in template
    assert plan.root["Total Cost"] - cheap.root["Total Cost"] > 90


@pytest.mark.parametrize("aggregate", [
    "percentile_cont(0.5) WITHIN GROUP (ORDER BY g)", "mode() WITHIN GROUP (ORDER BY k)",
    "count(DISTINCT g)", "tally(g)", "corr(g, k)"])
@pytest.mark.parametrize("rows", ["t", "t JOIN (VALUES (1), (2)) twice ON true"])
def test_small_groups_are_left_to_stock(db, aggregate, rows):
    if "DISTINCT" in aggregate and rows == "t" and db.major >= 16:
        pytest.skip("stock's plan sorts incrementally from 16, and is then no faster")
    assert_plan_is_stocks(db, f"SELECT customer, {aggregate} FROM {rows} GROUP BY customer")
    assert scans(db, f"SELECT j, {aggregate} FROM t GROUP BY j")


def test_a_tally_of_distinct_values_is_left_to_stock(db):
    assert_plan_is_stocks(db, "SELECT k, tally(id) FROM t GROUP BY k")


def test_a_dear_condition_is_not_tested_once_for_each_distinct_aggregate(db):
    plan = db.explain("""SELECT count(DISTINCT g), count(DISTINCT k), count(DISTINCT j)
                         FROM t WHERE md5(md5) < '1'""")
    assert len([node for node in plan.nodes() if node.get("Relation Name") == "t"]) == 1


def test_many_aggregates_are_split_only_over_enough_rows(db):
    def sums(count):
        return ", ".join(f"sum(g) FILTER (WHERE id > {n})" for n in range(count))

    assert scans(db, f"SELECT {sums(10)} FROM small")
    assert not scans(db, f"SELECT {sums(500)} FROM small")
    # Each is there twice, and must be computed once.
    sql = f"SELECT {sums(300)}, {sums(300)} FROM t"
    assert len(scans(db, sql)[0]["Output"]) == 300
    assert_as_stock(db, sql)


@pytest.mark.parametrize("sql", [
    "SELECT customer, count(*), sum(g) FROM t GROUP BY 1 ORDER BY 1 DESC LIMIT 20",
    "SELECT customer, max(md5) FROM t WHERE customer > 300 GROUP BY 1 ORDER BY 1 LIMIT 20",
    "SELECT min(customer), max(customer) FROM t",
    "SELECT (SELECT bool_or(g = 1) FROM t WHERE customer = listed.id) FROM listed"])
def test_index_plans_stay(db, sql):
    assert_plan_is_stocks(db, sql)


@pytest.mark.parametrize("sql", [
    """SELECT k, count(DISTINCT {value}) FROM grown TABLESAMPLE system (100)
       JOIN listed ON listed.id = k + 1 GROUP BY k""",
    """SELECT k, count(DISTINCT {value}) FROM grown
       JOIN (SELECT * FROM listed OFFSET 0) listed ON listed.id = k + 1 GROUP BY k""",
    "SELECT {value}, count(*) FROM (SELECT * FROM grown OFFSET 0) inside GROUP BY 1"])
def test_a_plan_without_a_fallback_needs_evidence(db, sql):
    with db.connection.transaction(force_rollback=True):
        db.execute("CREATE TABLE grown AS SELECT k, j, md5 FROM t LIMIT 5000; ANALYZE grown")
        assert db.explain(sql.format(value="j")).nodes("Partials")
        assert_plan_is_stocks(db, sql.format(value="translate(md5, 'a', j::text)"))
        db.execute("INSERT INTO grown SELECT k, id, md5 FROM t")
        assert_plan_is_stocks(db, sql.format(value="j"))


def test_many_arguments_without_a_kernel_are_left_to_stock(db):
    def sums(form):
        return f"SELECT {', '.join(f'sum({form.format(n)})' for n in range(8))} FROM t"

    assert scans(db, "SELECT sum(g # 1) FROM t") and scans(db, sums("g + {}"))
    assert_plan_is_stocks(db, sums("g # {}"))
