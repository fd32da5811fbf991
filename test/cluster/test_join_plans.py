"""Which route each dimension takes, what moves, and why a join is left alone."""
import pytest

from fusing import ON as FUSED, SMALL_TABLES
from generator import Query, assert_same
from generator.comparison import STOCK
from generator.joins import GROUP_FIRST, MIRRORED
from harness.fixtures import fresh_cluster
from joining import create_shop
from pushing import ON, REQUIRE, pushed, refused, verdicts

ROWS = 12000


@pytest.fixture(scope="module")
def shop():
    with fresh_cluster(options={"fetch_size": 10000}) as cluster:
        create_shop(cluster, ROWS)
        yield cluster.coordinator


@pytest.fixture
def db(shop):
    with shop.session() as session:
        yield session


@pytest.mark.parametrize("fact", ["sales", "here"])
@pytest.mark.parametrize("sql, routes", [
    ("SELECT kind, avg(amount) FROM {} s JOIN items i ON i.id = item GROUP BY 1",
     {"i": "group first"}),
    ("SELECT week, sum(amount) FROM {} s JOIN days d ON day = placed::date GROUP BY 1", None),
    ("SELECT kind, sum(amount - quantity * cost) FROM {} s JOIN items i ON i.id = item GROUP BY 1",
     {"i": "mirrored"}),
    ("""SELECT region, kind, sum(amount) FROM {} s JOIN buyers b ON b.id = buyer
        JOIN countries c ON c.id = country LEFT JOIN items i ON i.id = item AND cost < quantity
        GROUP BY ROLLUP (1, 2)""", None),
    ("""SELECT country, count(DISTINCT item) FROM {} s JOIN buyers b ON b.id = buyer GROUP BY 1""",
     {"b": "mirrored"}),
    ("SELECT day, sum(quantity * id) FROM days d LEFT JOIN {} s ON day = placed::date GROUP BY 1",
     {"d": "mirrored, then group first"}),
    ("""SELECT date_trunc('week', placed), item, sum(amount) FROM {0} s
        JOIN (SELECT item FROM {0} GROUP BY 1 ORDER BY sum(amount) DESC, 1 LIMIT 5) top USING (item)
        GROUP BY 1, 2""", None),
    ("SELECT odd, sum(amount) FROM {} s JOIN kinds k ON k.id = item GROUP BY 1",
     {"k": "group first"})])
def test_estimates_choose_the_route(db, fact, sql, routes):
    plan = assert_same(db, Query(sql.format(fact)), ON)
    assert plan.routes == routes if routes else plan.routes
    if fact == "sales":
        assert db.explain(sql.format(fact), analyze=True).rows_from_shards < ROWS / 8
    else:
        assert plan.nodes("Fused Scan")


def test_explain_names_the_routes(db):
    text = db.explain_text("""
        SELECT region, kind, count(DISTINCT quantity) FROM sales s JOIN items i ON i.id = item
        JOIN buyers b ON b.id = buyer JOIN countries c ON c.id = country
        WHERE i.id < 30 GROUP BY 1, 2""", "COSTS off")
    assert "Join Routes: b+c (mirrored), i (mirrored)" in text


def test_a_dimensions_values_stay_here_unless_they_are_needed(db):
    db.set(MIRRORED)
    for value, carried in ("sum(cost), sum(quantity * cost)", 0), ("max(s.id + cost)", 1):
        sql = f"SELECT kind, {value} FROM sales s JOIN items i ON i.id = item GROUP BY 1"
        (mirror,) = pushed(db, sql).nodes("Mirror")
        assert len(mirror.get("Carried", [])) == carried


def test_a_dimension_is_tallied_here_if_shards_cannot(db):
    sql = "SELECT kind, tally(cost) FROM sales JOIN items i ON i.id = item GROUP BY 1"
    assert pushed(db, sql, MIRRORED).nodes("ProjectSet")


@pytest.mark.parametrize("more", ["true", "buyer NOT IN (SELECT id FROM buyers WHERE country = 1)"])
def test_tables_sharded_alike_are_one_fact(db, more):
    plan = pushed(db, f"""
        SELECT kind, sum(r.amount) FROM sales s JOIN refunds r USING (buyer)
        JOIN items i ON i.id = item WHERE r.sale = s.id AND {more} GROUP BY 1""")
    assert "i" in plan.routes and len(plan.remote_sql) == 3
    assert all("refunds" in sql and "sales" in sql for sql in plan.remote_sql)


def test_a_subquery_stays_below_a_join_of_local_partitions(db):
    with db.connection.transaction(force_rollback=True):
        for table in "sales", "refunds":
            db.execute(f"""ALTER TABLE {table} DETACH PARTITION {table}_0; CREATE TABLE {table}_here
                           PARTITION OF {table} FOR VALUES WITH (MODULUS 3, REMAINDER 0)""")
        assert "joined here" in refused(db, """
            SELECT count(*) FROM sales JOIN refunds USING (buyer)
            WHERE item NOT IN (SELECT id FROM countries)""")


def test_tables_sharded_differently_pull_only_one(db):
    sql = "SELECT sum(s.amount) FROM sales s JOIN refunds r ON r.amount = s.quantity AND sale < 9"
    assert assert_same(db, Query(sql), ON).routes
    found = verdicts(db, sql)
    assert [is_pushed for is_pushed, _ in found] == [True] * 3 + [False] * 3
    assert 'its join to "s" does not pair each partition' in found[3][1]
    db.set(REQUIRE)
    assert "does not pair" in db.error(sql).message_primary


def test_require_lets_a_foreign_dimension_be_read(db):
    sql = "SELECT odd, sum(amount) FROM sales s JOIN kinds k ON k.id = item GROUP BY 1"
    pushed(db, sql)
    assert verdicts(db, sql)[-1] == (
        False, 'it is a dimension of the join to "s", and is read whole')


@pytest.mark.parametrize("source, rows", [
    ("sales, jsonb_array_elements_text(tags) t", 30),
    ("sales LEFT JOIN unnest(sizes) WITH ORDINALITY t (t, n) ON t > n", 9),
    ("sales JOIN items i ON i.id = item AND kind = 'kind 1', jsonb_array_elements(tags) t", 30),
    ("sales, generate_series(1, quantity) t JOIN countries c ON c.id = t", 15)])
def test_a_set_returning_function_runs_on_the_shards(db, source, rows):
    sql = f"SELECT t, count(*), sum(amount) FROM {source} GROUP BY 1"
    assert assert_same(db, Query(sql), ON).routes["t"] == "on the shards"
    assert db.explain(sql, analyze=True).rows_from_shards <= rows


def test_local_rows_beside_shards_are_expanded_here(db):
    plan = pushed(db, """SELECT t, count(*) FROM (TABLE sales UNION ALL TABLE here) s,
                         jsonb_array_elements_text(tags) t WHERE t <> 't1' GROUP BY 1""")
    assert plan.routes == {"t": "on the shards"} and len(plan.nodes("Function Scan")) == 1


def test_a_fused_scan_groups_by_a_set_returning_functions_argument(db):
    plan = assert_same(db, Query("""SELECT t, sum(amount) FROM here, unnest(ARRAY[id % 3, 7]) t
                                    WHERE t <> quantity GROUP BY 1"""), ON)
    assert plan.nodes("Fused Scan") and plan.nodes("ProjectSet")


def test_a_set_returning_function_sees_no_row_that_a_join_removes(db):
    sql = """SELECT t, count(*) FROM sales JOIN (VALUES (1), (1)) v (k) ON k = quantity,
             generate_series(1, 2, CASE quantity WHEN 1 THEN 1 ELSE 0 END) t GROUP BY 1"""
    for settings, route in (GROUP_FIRST, "group first"), (MIRRORED, "on the shards"):
        with db.settings(REQUIRE | settings):
            assert db.explain(sql).routes["t"] == route
            assert sorted(db.rows(sql)) == [(1, ROWS * 2 / 5), (2, ROWS * 2 / 5)]


def test_a_join_inside_a_subquery_or_a_union(db):
    joined = "SELECT kind, amount FROM {} JOIN items i ON i.id = item"
    plan = pushed(db, f"""SELECT kind, avg(amount) FROM ({joined.format('sales')}
                          UNION ALL {joined.format('here')}) s
                          WHERE amount > 9 AND kind > 'kind 0' GROUP BY 1""")
    assert plan.nodes("Fused Scan") and plan.routes
    assert pushed(db, """SELECT sum(amount) FROM (SELECT * FROM sales OFFSET 0) s
                         WHERE item NOT IN (SELECT id FROM items WHERE cost > 9)""").routes


def test_partitions_are_still_pruned(db):
    sql = "SELECT sum(amount * cost) FROM sales JOIN items i ON i.id = item WHERE buyer = {}"
    assert len(pushed(db, sql.format(7)).remote_sql) == 1
    db.set(REQUIRE)
    scans = db.explain(sql.format("(SELECT 7)"), analyze=True).nodes("Foreign Scan")
    assert sorted(scan["Actual Loops"] for scan in scans) == [0, 0, 1]


def test_two_mirrors_prune_nested_partitions(db):
    with db.connection.transaction(force_rollback=True):
        db.execute("""
            CREATE TABLE nested (LIKE here) PARTITION BY LIST (quantity);
            CREATE TABLE nested_0 PARTITION OF nested FOR VALUES IN (1);
            CREATE TABLE nested_1 PARTITION OF nested DEFAULT PARTITION BY LIST (item);
            CREATE TABLE nested_2 PARTITION OF nested_1 FOR VALUES IN (1);
            CREATE TABLE nested_3 PARTITION OF nested_1 DEFAULT;
            INSERT INTO nested TABLE here; ANALYZE nested""")
        sql = """SELECT count(*) FROM nested JOIN countries c ON c.id = quantity
                 JOIN items i ON i.id = item WHERE cost = 0.5 AND region = 'region 0'"""
        db.set(MIRRORED | {"enable_nestloop": "off"})
        assert assert_same(db, Query(sql), FUSED).routes == {"c": "mirrored", "i": "mirrored"}


@pytest.mark.parametrize("route", [GROUP_FIRST, MIRRORED])
def test_workers_and_direct_reads_serve_a_join(db, route):
    sql = "SELECT kind, avg(amount) FROM {} JOIN items i ON i.id = item GROUP BY 1"
    db.set(route | {"partials.direct_reads": "on"})
    assert len(assert_same(db, Query(sql.format("sales")), ON).nodes("Direct Read")) == 3
    db.force_parallel()
    assert assert_same(db, Query(sql.format("here")), ON).routes
    plan = db.explain(sql.format("here"), analyze=True)
    assert plan.workers_launched and plan.nodes("Fused Scan")[0]["Parallel Aware"]


ONE_BUYER = "SELECT sum(amount) FROM {} s JOIN buyers b ON b.id = buyer WHERE name = 'buyer 7'"


def test_a_selective_dimension_keeps_its_index(db):
    plan = assert_same(db, Query(ONE_BUYER.format("here")), ON)
    assert plan.nodes("Nested Loop") and not plan.nodes("Partials")
    assert pushed(db, ONE_BUYER.format("sales")).routes == {"b": "mirrored"}
    with db.connection.transaction(force_rollback=True):
        for number in range(3):
            db.execute(f"ALTER SERVER shard{number} OPTIONS (use_remote_estimate 'true')")
        assert "looks up a few keys" in refused(db, ONE_BUYER.format("sales"), GROUP_FIRST)


def test_a_nested_loop_over_an_index_stays_for_as_long_as_stock_prefers_it(db):
    db.set({"random_page_cost": 1.1})
    kept = []
    for buyers in range(10, 400, 15):
        sql = f"""SELECT country, sum(amount) FROM here JOIN buyers b ON b.id = buyer
                  WHERE b.id < {buyers} GROUP BY 1"""
        with db.settings(STOCK):
            probes = bool(db.explain(sql).nodes("Nested Loop"))
        kept.append(probes)
        assert not (probes and db.explain(sql).nodes("Partials")), sql
    assert kept[0] and not kept[-1]


@pytest.mark.parametrize("sql", [
    "SELECT s.id, kind, sum(amount) FROM here s JOIN items i ON i.id = item GROUP BY 1, 2",
    "SELECT count(*) FROM countries c WHERE EXISTS (SELECT FROM here WHERE item = c.id)"])
def test_a_local_join_that_cannot_gain_is_left_to_stock(db, sql):
    assert not assert_same(db, Query(sql), ON).nodes("Partials")


@pytest.mark.parametrize("value, is_fused", [("md5(s.id::text)", False), ("s.id", True)])
def test_no_call_is_made_for_the_many_rows_that_a_join_removes(db, value, is_fused):
    sql = f"""SELECT max({value}) FROM here s
              JOIN (SELECT * FROM items WHERE id = 3) i ON item BETWEEN i.id AND i.id + 1"""
    plan = assert_same(db, Query(sql, SMALL_TABLES), ON)
    assert bool(plan.nodes("Partials")) == is_fused


@pytest.mark.parametrize("sql, settings, words", [
    ("SELECT max(name) FROM sales JOIN buyers b USING (id)", GROUP_FIRST,
     'their join to "b" reads, which is not mirrored because partials.max_mirror_size is 0'),
    ("SELECT count(*) FROM sales JOIN buyers b ON b.id = buyer JOIN items i ON i.id = item",
     GROUP_FIRST, "little reduction"),
    ("SELECT count(*) FROM sales s JOIN items i ON s.id < i.id", {}, "no equality with the fact"),
    ("SELECT count(*) FROM sales s FULL JOIN items i USING (id)", {}, "a full join"),
    ("SELECT count(*) FROM sales WHERE id NOT IN (SELECT id FROM items)", {}, "as NOT EXISTS"),
    ("SELECT count(*) FROM sales JOIN items i ON i.id + random() / 9 < item", {}, "is volatile"),
    ("SELECT count(*) FROM sales, LATERAL (SELECT item, random() OFFSET 0) r WHERE r.item > 0", {},
     "lateral and volatile"),
    ("SELECT count(*) FROM sales s JOIN items i ON s::text > kind AND i.id = 1", {}, "whole row"),
    ("""SELECT DISTINCT ON (kind) kind, s.id FROM sales s JOIN items i ON i.id = item
        ORDER BY 1, 2""", {}, "apply it in a subquery"),
    ("WITH s AS MATERIALIZED (TABLE sales) SELECT count(*) FROM s JOIN days ON week = item", {},
     "materialized WITH"),
    ("""SELECT sum(x) FROM days LEFT JOIN (SELECT item, coalesce(cost, quantity) x FROM sales
        JOIN items i ON i.id = item) s ON item = week""", {}, "compute that in the outer query")])
def test_a_join_that_is_left_alone_says_why(db, sql, settings, words):
    assert words in refused(db, sql, settings)


def test_a_declared_split_gets_its_row_when_nothing_matches(db):
    with db.connection.transaction(force_rollback=True):
        db.execute("""
            CREATE AGGREGATE total(integer) (sfunc = int4pl, stype = integer, initcond = 0);
            SELECT partials_declare_split('total(integer)', 'max(integer)')""")
        sql = "SELECT total(quantity) FROM here JOIN items i ON i.id = item AND cost * 0 > 1"
        db.set({"cpu_tuple_cost": 1})
        assert db.explain(sql).routes and db.value(sql) == 0


def test_a_database_at_the_first_release_groups_first(make_cluster):
    cluster = make_cluster(version="0.1.0")
    create_shop(cluster, 3000)
    db = cluster.coordinator
    db.set({"cpu_tuple_cost": 1} | MIRRORED)
    for fact in "sales", "here":
        sql = f"SELECT avg(amount), stddev(cost) FROM {fact} JOIN items i ON i.id = item"
        assert assert_same(db, Query(sql), ON).routes == {"i": "group first"}
    sql = "SELECT sum(s.id - quantity * cost) FROM sales s JOIN items i ON i.id = item"
    assert "ALTER EXTENSION" in refused(db, sql)
    db.execute("ALTER EXTENSION partials UPDATE")
    assert pushed(db, sql).routes == {"i": "mirrored"}
