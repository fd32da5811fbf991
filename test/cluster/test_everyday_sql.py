"""DISTINCT, and what ORMs wrap around aggregates: pushed to shards, and fused locally."""
import pytest

from fusing import SMALL_TABLES
from pushing import REQUIRE, pushed, refused, verdicts
from visits import ROWS, as_stock, reduced, visits_cluster


@pytest.fixture(scope="module")
def shop():
    with visits_cluster() as cluster:
        yield cluster.coordinator


@pytest.fixture
def db(shop):
    with shop.session() as session:
        yield session


QUERIES = [
    "SELECT DISTINCT channel FROM {t} ORDER BY 1 DESC NULLS LAST",
    "SELECT DISTINCT mood, device % 2, mood, 7 FROM {t} WHERE id > 5",
    "SELECT DISTINCT lower(channel), tags FROM {t} ORDER BY 2, 1 LIMIT 20 OFFSET 1",
    "SELECT count(*) FROM (SELECT DISTINCT device FROM {t} WHERE amount > 1) s",
    "SELECT n, (SELECT count(*) FROM (SELECT DISTINCT mood FROM {t} WHERE amount > n) s)"
    " FROM generate_series(1, 3) n",
    "SELECT DISTINCT mood FROM {t} UNION SELECT DISTINCT mood FROM {t} WHERE id < 0",
    "SELECT mood, count(t.*), count(t) FILTER (WHERE amount > 1) FROM {t} t GROUP BY 1",
    "SELECT count(s) FROM (SELECT nullif(device, device) FROM {t}) s",
    "SELECT mood, count(s) FROM (SELECT mood, note FROM {t}) s GROUP BY ROLLUP (1)",
    "SELECT count(s), sum(id) FROM (SELECT * FROM {t} OFFSET 0) s HAVING count(s.*) > 1",
    "SELECT count(s) FROM (SELECT id FROM {t} UNION ALL SELECT device FROM {t} WHERE id > 7) s",
    "SELECT count(*), avg(amount) FROM (SELECT id, amount, note FROM {t} WHERE 1 = 1"
    " ORDER BY id ASC OFFSET 0) sub",
    "SELECT mood, sum(x) FROM (SELECT mood, id % 7 AS x FROM {t} ORDER BY at DESC, code OFFSET 0) s"
    " WHERE x > 2 GROUP BY 1",
    "SELECT count(DISTINCT mood) FROM (SELECT mood FROM {t} UNION ALL SELECT mood FROM {t}"
    " ORDER BY 1) s",
    "SELECT device, array_agg(DISTINCT mood), count(*) FROM {t} GROUP BY 1",
    "SELECT device, string_agg(DISTINCT channel, ',' ORDER BY channel DESC), sum(amount),"
    " count(DISTINCT channel) FROM {t} GROUP BY 1",
    'SELECT array_agg(DISTINCT channel COLLATE "C"), json_agg(DISTINCT (device, mood)) FROM {t}',
    "SELECT array_agg(DISTINCT mood), json_agg(DISTINCT code) FROM {t} WHERE amount > 99",
    # A shard finds some of these expressions to be the same, though they are spelt differently.
    "SELECT mood, count(DISTINCT mood::text), count(DISTINCT device), count(*) FROM {t} GROUP BY 1",
    "SELECT count(DISTINCT mood), array_agg(DISTINCT mood::text), sum(amount),"
    " mode() WITHIN GROUP (ORDER BY device) FROM {t}",
    "SELECT channel, count(DISTINCT channel::text), count(DISTINCT code::varchar),"
    " mode() WITHIN GROUP (ORDER BY code), count(*) FROM {t} GROUP BY 1",
    "SELECT count(DISTINCT device) FILTER (WHERE now() > '2000-01-01'), sum(DISTINCT device),"
    " count(DISTINCT mood), count(*) FROM {t}",
    "SELECT CASE 1 WHEN 1 THEN device END, CASE 2 WHEN 2 THEN device END, mood, sum(amount),"
    " GROUPING(CASE 2 WHEN 2 THEN device END) FROM {t} GROUP BY 3, GROUPING SETS (1, 2, ())",
    "SELECT device, 1 = ANY (max(tags)) FROM {t} GROUP BY 1",
    "SELECT device FROM {t} GROUP BY 1"
    " HAVING 'sad' = ANY (array_agg(DISTINCT mood)) AND 7 <> ALL (min(tags))",
    "SELECT mood, max(device) FROM {t} GROUP BY 1"
    " ORDER BY 1 = ANY (CASE WHEN count(*) > 9 THEN ARRAY[1] END), 1",
]


@pytest.mark.parametrize("sql", QUERIES)
@pytest.mark.parametrize("table", ["visits", "mixed"])
def test_pushed(db, table, sql):
    sql = sql.format(t=table)
    reduced(db, sql, ordered=sql.count("ORDER BY") == 1 and sql.startswith("SELECT DISTINCT"))
    db.set(REQUIRE)
    assert db.explain(sql).nodes("Partials")


@pytest.mark.parametrize("sql", QUERIES)
def test_fused(db, sql):
    db.set(SMALL_TABLES)
    assert as_stock(db, sql.format(t="here")).nodes("Fused Scan")


@pytest.mark.parametrize("sql", [
    "SELECT json_agg(DISTINCT mood ORDER BY mood DESC NULLS LAST), jsonb_agg(DISTINCT amount),"
    " array_agg(DISTINCT tags), string_agg(DISTINCT code, channel) FROM {t}",
    "SELECT mood, array_agg(DISTINCT code) FILTER (WHERE amount > 2),"
    " jsonb_agg(DISTINCT channel) FILTER (WHERE amount > 9),"
    " string_agg(DISTINCT code, NULL) FILTER (WHERE device = 1) FROM {t} GROUP BY 1"])
@pytest.mark.parametrize("table", ["visits", "mixed"])
def test_many_collections_in_one_query(db, table, sql):
    pushed(db, sql.format(t=table))


def test_a_view_is_counted_by_its_rows(db):
    reduced(db, "SELECT count(recent.*) FROM recent", most_rows=3)


@pytest.mark.parametrize("sql", [
    "SELECT count(b), count(a) FROM visits a LEFT JOIN visits b ON a.id = b.id AND b.device = 1",
    "SELECT count(b) FROM here a LEFT JOIN recent b USING (id)",
    "SELECT count(a) FROM (SELECT * FROM here WHERE id > 9) a FULL JOIN mixed USING (id)",
    "SELECT count(spot), count(DISTINCT s) FROM (SELECT spot FROM visits OFFSET 0) s",
    "SELECT count(*), sum(id) FROM (SELECT id FROM visits ORDER BY at, id OFFSET 5) s",
    "SELECT string_agg(id::text, ''), count(*) FROM (SELECT id FROM mixed ORDER BY id DESC) s",
    "SELECT DISTINCT generate_series(1, device) FROM visits",
    "SELECT DISTINCT count(*) OVER (PARTITION BY mood) FROM visits",
    "SELECT DISTINCT count(*) FROM visits GROUP BY device",
    "SELECT DISTINCT device FROM visits WHERE device = 3"])
def test_look_alikes_keep_their_answers(db, sql):
    as_stock(db, sql)


def test_a_counted_row_is_still_computed_if_it_is_volatile(db):
    db.execute("CREATE TEMPORARY SEQUENCE numbers")
    db.execute("SELECT count(ROW(nextval('numbers'))) FROM visits")
    assert db.value("SELECT lastval()") == ROWS


def test_distinct_rows_that_do_not_reduce_are_pulled(db):
    assert "little reduction" in refused(db, "SELECT DISTINCT id, mood FROM visits")


def test_require_lets_a_distinct_pull_rows_but_no_aggregate_above_it(db):
    sql = "SELECT DISTINCT mood FROM visits WHERE random() < 2"
    db.set(REQUIRE)
    assert len(db.rows(sql)) == 4
    assert all(not is_pushed and "volatile" in why for is_pushed, why in verdicts(db, sql))
    assert "volatile" in db.error(f"SELECT count(*) FROM ({sql}) s").message_primary


@pytest.mark.parametrize("table, node", [("visits", "Partials"), ("here", "Fused Scan")])
def test_an_offset_parameter_of_zero_is_entered_on_every_run(db, table, node):
    db.set({**REQUIRE, **SMALL_TABLES})
    db.execute(f"""PREPARE q(int, bigint) AS SELECT count(*), sum(id) FROM
                   (SELECT id FROM {table} WHERE id >= $1 ORDER BY id OFFSET $2) sub""")
    for _ in range(8):
        assert db.row("EXECUTE q(1, 0)") == (ROWS - 1, sum(range(ROWS)))
    assert db.explain("EXECUTE q(1, 0)").nodes(node)
    db.execute("RESET partials.pushdown")
    assert db.row("EXECUTE q(1, 2)") == (ROWS - 3, sum(range(3, ROWS)))


def test_a_generic_plan_that_looks_selective_does_not_take_over(db):
    db.execute("""PREPARE q(int, int, bigint) AS SELECT count(*) FROM
                   (SELECT id FROM visits WHERE id BETWEEN $1 AND $2 OFFSET $3) sub""")
    for _ in range(8):
        assert db.value(f"EXECUTE q(0, {ROWS}, 0)") == ROWS
    assert db.value("SELECT generic_plans FROM pg_prepared_statements") == 0
    assert db.explain(f"EXECUTE q(0, {ROWS}, 0)").nodes("Partials")


def test_a_forced_generic_plan_says_why_an_offset_pulls_rows(db):
    db.set({**REQUIRE, "plan_cache_mode": "force_generic_plan"})
    db.execute("PREPARE q AS SELECT count(*) FROM (SELECT id FROM visits OFFSET $1) sub")
    assert "OFFSET is a parameter" in db.error("EXECUTE q(0)").message_primary


@pytest.mark.parametrize("pushdown", ["on", "require"])
@pytest.mark.parametrize("setting, style, value", [
    ("DateStyle", "SQL, DMY", "count(*) FILTER (WHERE at < '2025-02-01 00:00Z')"),
    ("IntervalStyle", "sql_standard",
     "count(*) FILTER (WHERE at - '2025-03-01 00:00Z' < interval '-9 days -20 hours')"),
    ("extra_float_digits", "-14", "count(*) FILTER (WHERE id < 1234.5::float8)")])
def test_a_lone_table_gets_its_constants_in_any_style(db, pushdown, setting, style, value):
    expected = db.value(f"SELECT {value} FROM here WHERE id < {ROWS // 2}")
    db.set({setting: style, "partials.pushdown": pushdown})
    assert db.value(f"SELECT {value} FROM mixed_0") == expected
    # postgres_fdw offers its aggregation again with ORDER BY and LIMIT, where it looks cheaper.
    db.set({"cpu_tuple_cost": 1})
    for order in "device", "1 DESC":
        assert db.explain(f"""SELECT {value} FROM mixed_0 GROUP BY device
                              HAVING count(*) % 3 < 2 ORDER BY {order} LIMIT 1""").nodes("Partials")
