"""Where an aggregate below a join would go silently wrong: by each route, sharded and fused."""
import pytest

from generator import Query, assert_same
from generator.joins import GROUP_FIRST, MIRRORED
from harness.fixtures import fresh_cluster, require_icu

COLUMNS = "scene text, k integer, x integer, n numeric, c char(4), t text, r float8"
#: For each scene, the fact's rows as (k, x), and the dimension's as (k, tag, price).
SCENES = {
    "fan": ("(1, 10), (2, 40)", "(1, 'a', 1.5), (1, 'a', 2.25), (2, 'a', 4)"),
    "gaps": ("(1, 10), (1, NULL), (2, 20), (3, 30), (9, 90), (NULL, 7)",
             "(1, 'a', 1.10), (2, 'b', 2.000), (3, NULL, NULL), (4, 'd', 4), (NULL, 'n', 5)"),
    "zeros": ("(1, 1), (1, 1), (2, 0), (NULL, 0)", "(1, 'a', 1)"),
}


@pytest.fixture(scope="module")
def shop():
    with fresh_cluster() as cluster:
        db = cluster.coordinator
        cluster.create_table("sharded", COLUMNS, "HASH (x)")
        db.execute(f"""
            CREATE TABLE fused ({COLUMNS});
            CREATE TABLE dimension (scene text, k integer, tag text, price numeric)""")
        for scene, (facts, dimensions) in SCENES.items():
            db.execute(f"""
                INSERT INTO fused SELECT '{scene}', * FROM (VALUES {facts}) v;
                INSERT INTO dimension SELECT '{scene}', * FROM (VALUES {dimensions}) v""")
        db.execute("""
            INSERT INTO fused VALUES ('equal', 1, 1, 1.0, 'ab', 'Pear', 0),
                ('equal', 1, 2, 1.00, 'ab ', 'pear', '-0'), ('equal', 2, 4, 2, 'b', 'pear ', 'NaN');
            INSERT INTO sharded TABLE fused;
            INSERT INTO fused SELECT 'filler', n % 3, n % 3 FROM generate_series(1, 3000) n;
            ANALYZE fused, dimension""")
        yield db


class Way:
    """Runs queries in which `f` and `d` are a scene's rows, and demands the route."""

    def __init__(self, db, table, route):
        self.db, self.table, self.route = db, table, route
        db.set({"partials.pushdown": "require", "cpu_tuple_cost": 1, "jit": "off",
                **(MIRRORED if route == "mirrored" else GROUP_FIRST)})

    def sql(self, scene, sql):
        return f"""
            WITH f AS NOT MATERIALIZED (SELECT * FROM {self.table} WHERE scene = '{scene}'),
                 d AS NOT MATERIALIZED (SELECT * FROM dimension WHERE scene = '{scene}') {sql}"""

    def rows(self, scene, sql, route=None):
        """Each as the text of its columns, sorted. Every dimension's route begins as `route`."""
        sql, route = self.sql(scene, sql), self.route if route is None else route
        plan = assert_same(self.db, Query(sql), {})
        assert plan.routes, plan
        assert all(taken.startswith(route) for taken in plan.routes.values()), plan
        return sorted(" ".join(cell or "-" for cell in row) for row in self.db.text_rows(sql))


@pytest.fixture(params=[(table, route) for table in ("sharded", "fused")
                        for route in ("group first", "mirrored")], ids=" ".join)
def way(shop, request):
    with shop.session() as db:
        yield Way(db, *request.param)


def test_a_fact_counts_once_for_each_match(way):
    assert way.rows("fan", """
        SELECT count(*), sum(x), percentile_disc(0.5) WITHIN GROUP (ORDER BY x), count(DISTINCT x)
        FROM f JOIN d USING (k)""") == ["3 60 10 2"]


def test_a_dimension_that_is_kept_counts_once_without_facts(way):
    assert way.rows("gaps", """
        SELECT tag, count(*), count(f.x), count(f.*), sum(1), sum(coalesce(f.x, 5)), sum(price)
        FROM d LEFT JOIN f USING (k) WHERE tag IN ('a', 'd') GROUP BY tag""") == [
            "a 2 1 2 2 15 2.20", "d 1 0 0 1 5 4"]
    assert way.rows("gaps", """
        SELECT coalesce(f.x, -1), count(DISTINCT coalesce(f.k, 0)),
               mode() WITHIN GROUP (ORDER BY tag)
        FROM d LEFT JOIN f ON f.k = d.k WHERE tag IN ('b', 'd') GROUP BY 1""") == [
            "-1 1 d", "20 1 b"]


def test_facts_are_counted_beside_an_aggregate_with_no_formula(way):
    assert way.rows("gaps", """SELECT count(f.*), sum(price * interval '1 hour')
                               FROM d LEFT JOIN f USING (k)""") == ["4 13:12:00"]


def test_a_computed_key_under_an_outer_join(way):
    assert way.rows("gaps", """
        SELECT f.x % 20, e.tag, count(*) FROM d LEFT JOIN f ON f.x % 20 = d.k * 10
        LEFT JOIN d e ON e.k = f.k GROUP BY 1, 2""", "") == ["- - 4", "10 - 2", "10 a 1"]


def test_states_skip_the_row_that_an_outer_join_adds(shop):
    with shop.session() as db:
        assert Way(db, "fused", "group first").rows("gaps", """
            SELECT tag, summarize(x), tally(x), summarize_pair(x, x), avg(x::float8)
            FROM d LEFT JOIN f USING (k) WHERE tag = 'd' GROUP BY 1""") == [
                'd {"count": 0} {"count": 0, "entries": []} {"count": 0} -']


def test_a_fact_that_is_kept_falls_in_the_null_group(way):
    totals = "SELECT tag, sum(x) FROM f LEFT JOIN d ON d.k = f.k {} GROUP BY tag"
    assert way.rows("gaps", totals.format("")) == ["- 127", "a 10", "b 20"]
    assert way.rows("gaps", totals.format("AND tag <> 'b'")) == ["- 147", "a 10"]
    assert way.rows("gaps", totals.format("AND x <> 20")) == ["- 147", "a 10"]
    assert way.rows("gaps", totals.format("WHERE tag IS DISTINCT FROM 'b'")) == ["- 127", "a 10"]


def test_a_full_join_keeps_both(way):
    assert way.rows("gaps", "SELECT count(*), count(x), count(tag) FROM f FULL JOIN d USING (k)",
                    "group first") == ["8 5 5"]


def test_semi_and_anti_joins_count_the_outer_rows(way):
    way.db.set({"enable_nestloop": "off"})
    assert way.rows("fan", "SELECT count(*), sum(x) FROM f WHERE k IN (SELECT k FROM d)") == [
        "2 50"]
    for test, of_facts, of_keys in ("EXISTS", "4 60", "3"), ("NOT EXISTS", "2 97", "2"):
        assert way.rows("gaps", f"""SELECT count(*), sum(x) FROM f
                                    WHERE {test} (SELECT FROM d WHERE k = f.k)""") == [of_facts]
        assert way.rows("gaps", f"""SELECT count(*) FROM d
                                    WHERE {test} (SELECT FROM f WHERE k = d.k)""") == [of_keys]


@pytest.mark.parametrize("listed, expected", [("true", "0 -"), ("k > 1", "3 100"),
                                              ("k > 99", "6 157")])
def test_not_in_heeds_nulls(shop, listed, expected):
    with shop.session() as db:
        assert Way(db, "sharded", "group first").rows("gaps", f"""
            SELECT count(*), sum(x) FROM f WHERE k NOT IN (SELECT k FROM d WHERE {listed})""") == [
                expected]


def test_nothing_matches(way):
    empty = "FROM f JOIN d ON f.k = d.k AND tag LIKE 'z%'"
    assert way.rows("gaps", f"SELECT count(*), sum(x) {empty}") == ["0 -"]
    assert way.rows("gaps", f"SELECT tag, count(*) {empty} GROUP BY 1") == []
    assert way.rows("gaps", f"SELECT count(*) {empty} GROUP BY now()") == []
    if way.route == "mirrored":
        plan = way.db.explain(way.sql("gaps", f"SELECT count(*) {empty}"), analyze=True)
        scans = plan.nodes("Foreign Scan") + plan.nodes("Fused Scan")
        assert scans and not any(scan["Actual Loops"] for scan in scans)
    no_key = "FROM f, d WHERE x % 1000 = 999"
    assert way.rows("gaps", f"SELECT count(*), max(tag) {no_key}", "group first") == ["0 -"]
    assert way.rows("gaps", f"SELECT tag, count(*) {no_key} GROUP BY 1", "group first") == []


def test_a_dimensions_column_is_weighted_by_the_facts(way):
    assert way.rows("gaps", """
        SELECT sum(price), avg(price), var_pop(price), max(tag), sum(x * price), sum(x - price),
               count(*) FILTER (WHERE tag = 'a'), sum(x) FILTER (WHERE price > 1.5)
        FROM f JOIN d USING (k)""") == [
            "4.200 1.4000000000000000 0.18000000000000000000 b 51.000 26.900 2 20"]


def test_any_aggregate_takes_a_dimensions_column(way):
    first = "(array_agg(price ORDER BY x DESC))[1]" if way.table == "sharded" else "max(price)"
    assert way.rows("fan", f"""
        SELECT sum(price::float8), sum(price * interval '1 hour'), regr_count(x, price), {first},
               count(DISTINCT tag) FROM f JOIN d USING (k)""") == ["7.75 07:45:00 3 4 1"]


@pytest.mark.parametrize("on, value, total", [
    ("f.k = v", "1::bigint), (4294967298", "3"), ("f.n = v", "1.000", "3"),
    ("f.c = v", "'ab  '::char(9)", "3"), ("f.c = v", "'ab '::text), ('b'", "4"),
    ("f.t = v", "'pear'::varchar", "2")])
def test_the_joins_own_operator_decides(way, on, value, total):
    assert way.rows("equal", f"""SELECT sum(x) FROM f JOIN (VALUES ({value}), (NULL)) d (v)
                                 ON {on}""") == [total]


def test_equal_keys_are_told_apart_where_the_join_can(way):
    assert way.rows("equal", """
        SELECT sum(x) FROM f JOIN (VALUES ('1.0'), ('-0')) d (v) ON f.n || d.v = '1.001.0'
        OR f.r::text || d.v = '0-0'""", "group first") == ["3"]


def test_a_nondeterministic_collation_decides(way):
    require_icu(way.db)
    way.db.execute("""CREATE COLLATION IF NOT EXISTS blind
                      (provider = icu, locale = '@colStrength=secondary', deterministic = false)""")
    assert way.rows("equal", """SELECT sum(x) FROM f JOIN (VALUES ('PEAR'), (NULL)) d (v)
                                ON f.t = v COLLATE blind""",
                    "group first" if way.table == "sharded" else None) == ["3"]


def test_rows_that_the_join_removes_raise_no_error(way):
    for source in "f JOIN d USING (k)", "d LEFT JOIN f USING (k)", "f WHERE k IN (SELECT k FROM d)":
        assert way.rows("zeros", f"""
            SELECT 5 / x, sum(1 / x), count(DISTINCT 2 / x), count(*) FILTER (WHERE 3 / x = 3)
            FROM {source} GROUP BY 1""") == ["5 2 1 2"]


@pytest.mark.parametrize("value, since", [
    ("ARRAY[ARRAY[1], CASE x WHEN 1 THEN ARRAY[x] ELSE ARRAY[x, x] END]", 14),
    ("(CASE x WHEN 1 THEN ARRAY['1'] ELSE ARRAY['a'] END)::integer[]", 14),
    ("(CASE x WHEN 1 THEN ARRAY[1] ELSE ARRAY[99999] END)::smallint[]", 14),
    ("xmlparse(content CASE x WHEN 1 THEN 'a' ELSE '<' END) IS NULL", 14),
    ("JSON_OBJECT(nullif(x, 0) : k)::text", 16),
    ("JSON_ARRAY(CASE x WHEN 1 THEN '1' ELSE '{' END FORMAT JSON RETURNING jsonb)", 16),
    ("JSON_VALUE('1', '$ / $x' PASSING x AS x ERROR ON ERROR)", 17)])
def test_nor_do_they_in_syntax_that_calls_no_function(way, value, since):
    if way.db.major < since or ("xml" in value and not way.db.value(
            "SELECT setting LIKE '%libxml%' FROM pg_config WHERE name = 'CONFIGURE'")):
        pytest.skip("this server lacks the syntax")
    assert way.rows("zeros", f"""SELECT count({value}), count(DISTINCT {value})
                                 FROM f JOIN d USING (k) GROUP BY {value}""") == ["2 1"]


def test_a_closed_gate_keeps_both_sides_from_failing(way):
    sql = way.sql("gaps", """SELECT count(*) FROM f JOIN d USING (k)
                             WHERE $1 <> 0 AND x + 0 = 100 / $1 AND price < 100 / $1""")
    way.db.set({"plan_cache_mode": "force_generic_plan"})
    way.db.execute(f"PREPARE gated AS {sql}")
    assert way.db.explain("EXECUTE gated(0)").routes
    assert [way.db.value(f"EXECUTE gated({argument})") for argument in (0, 5)] == [0, 1]


def test_each_execution_sees_the_dimension_anew(way):
    db = way.db
    with db.connection.transaction(force_rollback=True):
        db.execute("PREPARE total AS " + way.sql("fan", "SELECT sum(x) FROM f JOIN d USING (k)"))
        assert list(db.explain("EXECUTE total").routes.values()) == [way.route]
        assert db.value("EXECUTE total") == 60
        db.execute("DELETE FROM dimension WHERE price = 1.5")
        assert db.value("EXECUTE total") == 50
    assert way.rows("gaps", """
        SELECT turn, (SELECT sum(x) FROM f JOIN d USING (k) WHERE price > turn)
        FROM (VALUES (0), (9), (1.5), (0)) turns (turn)""") == ["0 30", "0 30", "1.5 20", "9 -"]


@pytest.mark.parametrize("sql", [
    "SELECT array_agg(DISTINCT x) FILTER (WHERE {}) FROM f",
    "SELECT count(DISTINCT (k, x)) FILTER (WHERE {}) FROM f",
    "SELECT avg(x) FILTER (WHERE {}) FROM f JOIN d USING (k)",
    "SELECT q, sum(q::int) FROM (SELECT {} FROM f OFFSET 0) s (q) GROUP BY q",
    "SELECT avg(x), count(DISTINCT k) FROM f WHERE ({}) IS TRUE"])
def test_a_hashed_subquery_follows_the_outer_query(way, sql):
    inner = sql.format("k IN (SELECT k FROM dimension WHERE k > turn)")
    outer = f"SELECT * FROM (VALUES (0), (2), (9), (1)) turns (turn), LATERAL ({inner}) s"
    assert_same(way.db, Query(way.sql("gaps", outer)), {"partials.pushdown": "always"})


def test_policies_hold_on_both_sides(way):
    with way.db.connection.transaction(force_rollback=True):
        way.db.execute(f"""
            CREATE ROLE joiner; GRANT SELECT ON dimension, {way.table} TO joiner;
            ALTER TABLE dimension ENABLE ROW LEVEL SECURITY;
            ALTER TABLE {way.table} ENABLE ROW LEVEL SECURITY;
            CREATE POLICY seen ON dimension USING (tag IS DISTINCT FROM 'b');
            CREATE POLICY seen ON {way.table} USING (x <> 30); SET LOCAL ROLE joiner""")
        # The key would fail on the row that the fact's policy hides.
        sql = way.sql("gaps", "SELECT sum(x) FROM f JOIN d ON d.k = f.k + 0 / (x - 30)")
        plan = way.db.explain(sql, analyze=True)
        assert way.db.value(sql) == 10 and list(plan.routes.values()) == [way.route]
        keys = [mirror["Keys"] for mirror in plan.nodes("Mirror")]
        assert keys == ([3] if way.route == "mirrored" else [])


@pytest.mark.parametrize("form", ["MATERIALIZED", "NOT MATERIALIZED"])
def test_a_dimension_far_beyond_its_estimate(way, form):
    way.db.set({"work_mem": "64kB", "enable_nestloop": "off"})
    sql = f""", many AS {form} (SELECT n FROM generate_series(2, 20000) n
                                WHERE n - n = 0 AND n / n = 1)
              SELECT count(*), sum(x) FROM f JOIN many ON many.n = k"""
    assert way.rows("gaps", sql) == ["3 140"]
    plan = way.db.explain(way.sql("gaps", sql), analyze=True)
    assert [mirror["Given Up"] for mirror in plan.nodes("Mirror")] == ["too large"] * (
        way.route == "mirrored")


def test_a_full_join_is_made_before_what_reads_both_its_sides(way):
    assert way.rows("gaps", """
        SELECT count(*), count(x) FROM f FULL JOIN d ON d.k = f.k
        JOIN d e ON e.k = greatest(f.k, d.k) AND e.tag = 'd'""", "group first") == ["1 0"]
    assert way.rows("gaps", """
        SELECT count(*), count(x) FROM f FULL JOIN d ON d.k = f.k
        JOIN (d e JOIN d g USING (tag)) ON e.k = coalesce(f.k, 4)""", "group first") == ["6 3"]


def test_an_empty_array_decides_for_a_row_without_facts(way):
    assert way.rows("gaps", """SELECT x <> ALL ('{}'), count(*) FROM d LEFT JOIN f USING (k)
                               GROUP BY 1""") == ["t 6"]


@pytest.mark.parametrize("chosen", [
    "SELECT k FROM d WHERE (SELECT random() + k) < 9",
    "SELECT k FROM d WHERE k NOT IN (SELECT k FROM d WHERE random() > 1)",
    "SELECT k FROM dimension TABLESAMPLE BERNOULLI (100) UNION SELECT 1",
    "SELECT k FROM d ORDER BY scene LIMIT 9",
    "SELECT DISTINCT ON (tag) k FROM d",
    "SELECT row_number() OVER () FROM d",
    "SELECT (array_agg(k))[1] FROM d GROUP BY tag"])
def test_a_kept_dimension_that_could_differ_is_computed_once(way, chosen):
    sql = f"SELECT count(*), sum(x) FROM ({chosen}) c (k) LEFT JOIN f USING (k)"
    assert way.db.explain(way.sql("gaps", sql)).routes
    assert not way.db.explain(way.sql("gaps", sql)).nodes("Mirror")


@pytest.mark.parametrize("lateral", ["unnest(ARRAY[(SELECT random() + k)])",
                                     "LATERAL (VALUES ((SELECT random() + k)), (NULL))"])
def test_a_volatile_subquery_in_a_lateral_dimension_runs_for_each_row(way, lateral):
    way.db.set({"partials.pushdown": "always"})
    sql = f"SELECT count(DISTINCT v) FROM f, {lateral} drawn (v)"
    assert way.db.value(way.sql("gaps", sql)) == 5


@pytest.mark.parametrize("step", [
    "v + 1 FROM reached WHERE EXISTS (SELECT FROM f WHERE k = v)",
    "k + 1 FROM reached LEFT JOIN f ON k = v WHERE x IS DISTINCT FROM 0",
    "k + 1 FROM (TABLE reached OFFSET 0) last JOIN f ON k = v"])
def test_a_recursive_querys_rows_are_read_once(way, step):
    assert way.rows("gaps", f"""
        SELECT * FROM (WITH RECURSIVE reached (v) AS (SELECT 1 UNION SELECT DISTINCT {step})
                       SELECT max(v) FROM reached) most""", "group first") == ["4"]


def test_a_semi_join_whose_side_was_made_unique_is_not_made_again(way):
    assert way.rows("gaps", """
        SELECT count(*), sum(x), max(a.price)
        FROM f JOIN d a USING (k), (SELECT max(k) AS k FROM d) b LEFT JOIN d c USING (k)
        WHERE EXISTS (SELECT FROM (SELECT DISTINCT k FROM d WHERE k < 3 LIMIT 2) s WHERE s.k = a.k)
        AND c.price IS DISTINCT FROM 0""", "") == ["3 30 2.000"]
