"""Where a group lies on one shard, the shard applies HAVING and sends only its best groups."""
import pytest

from generator import Query, assert_same
from harness.fixtures import fresh_cluster
from pushing import ALWAYS, OFF, ON, pushed

STOCK = OFF | {"partials.fused_scan": "off"}
COLUMNS = "id int, customer int, name text, amount numeric(8,2), weight float8"
ROWS = """SELECT n, nullif(n * 7 % 901, 3), 'c' || n % 901, nullif(n * n % 1009, 1) / 4.0,
                 n % 64 / 8.0
          FROM generate_series(1, 6000) n"""


@pytest.fixture(scope="module", params=[False, True], ids=["bare shards", "shards with partials"])
def db(request):
    """`t` is spread by customer, `named` by name, and `nested` by customer and then by id."""
    with fresh_cluster(extension=request.param) as cluster:
        db = cluster.coordinator
        cluster.create_table("t", COLUMNS, "HASH (customer)")
        cluster.create_table("named", COLUMNS, "HASH (name)")
        cluster.create_table("low", COLUMNS, "HASH (id)")
        db.execute(f"""
            CREATE TABLE nested ({COLUMNS}) PARTITION BY RANGE (customer);
            ALTER TABLE nested ATTACH PARTITION low FOR VALUES FROM (0) TO (500);
            CREATE TABLE high PARTITION OF nested DEFAULT;
            INSERT INTO t {ROWS}; INSERT INTO named {ROWS}; INSERT INTO nested {ROWS};
            ANALYZE t, named, nested""")
        yield db


@pytest.mark.parametrize("sql, most", [
    ("SELECT customer, sum(amount) FROM t GROUP BY 1 ORDER BY 2 DESC NULLS LAST, 1 LIMIT 10", 30),
    ("SELECT customer FROM t GROUP BY 1 ORDER BY avg(weight), sum(weight), 1 LIMIT 3 OFFSET 2", 15),
    ("SELECT name FROM named GROUP BY 1 ORDER BY sum(amount) / count(*), 1 LIMIT 4", 20),
    ("SELECT customer, id % 2 FROM t GROUP BY 1, 2 HAVING min(amount) > 200 ORDER BY 1, 2", 60),
    ("SELECT customer FROM t GROUP BY 1 HAVING count(*) > (SELECT 6) AND 9 / (count(*) - 6) > 0"
     " ORDER BY max(id) DESC LIMIT 5", 15),
    ("SELECT customer FROM t GROUP BY 1 ORDER BY count(DISTINCT amount), 1 DESC LIMIT 2", 6),
    ("SELECT customer, mode() WITHIN GROUP (ORDER BY id % 3 DESC) FILTER (WHERE id > 900) FROM t"
     " GROUP BY 1 ORDER BY percentile_cont(0.3) WITHIN GROUP (ORDER BY amount), 1 LIMIT 2", 6),
    ("SELECT name, percentile_disc((SELECT 0.9)) WITHIN GROUP (ORDER BY amount) FROM named"
     " GROUP BY 1 ORDER BY 1", 901),
    ("SELECT count(DISTINCT customer), count(*) FROM t", 3),
    ("SELECT id % 3 + rank() OVER (ORDER BY id % 3), count(DISTINCT customer) FROM t"
     " GROUP BY id % 3 ORDER BY 1", 9),
    ("SELECT id % 3, count(DISTINCT name) FILTER (WHERE amount > 9) FROM named GROUP BY 1"
     " ORDER BY 1", 9),
    ("SELECT a.customer FROM t a JOIN t b USING (customer) GROUP BY 1"
     " ORDER BY sum(a.amount * b.id) DESC NULLS LAST, 1 LIMIT 5", 15),
])
def test_few_rows_travel(db, sql, most):
    assert assert_same(db, Query(sql, ordered=True), ON, OFF).nodes("Partials")
    assert db.explain(sql, analyze=True).rows_from_shards <= most


@pytest.mark.parametrize("sql", [
    "SELECT name, sum(amount) FROM t GROUP BY 1 ORDER BY 2 DESC NULLS LAST, 1 LIMIT 5",
    "SELECT customer FROM nested GROUP BY 1 HAVING count(*) > 6 ORDER BY sum(amount), 1 LIMIT 5",
    "SELECT customer / 2, count(*) FROM t GROUP BY 1 HAVING count(*) > 12 ORDER BY 1",
    "SELECT customer, count(*) FROM t GROUP BY ROLLUP (1) ORDER BY 2 DESC, 1 LIMIT 5",
    "SELECT customer, rank() OVER (ORDER BY sum(id)) FROM t GROUP BY 1 ORDER BY max(id) LIMIT 5",
    "SELECT customer FROM t GROUP BY 1 HAVING count(*) > customer / 100"
    " ORDER BY sum(id), 1 LIMIT 5",
    "SELECT customer FROM t GROUP BY 1 ORDER BY count(*), stddev(amount), 1 LIMIT 5",
    "SELECT count(*) FROM t GROUP BY customer ORDER BY 1 FETCH FIRST 2 ROWS WITH TIES",
    "SELECT count(DISTINCT customer), count(DISTINCT name) FROM t",
    "SELECT count(DISTINCT customer) FROM nested",
    "SELECT NOT id > 5, count(DISTINCT customer) FROM t GROUP BY id > 5 ORDER BY 1",
    "SELECT customer, NOT id > 5 FROM t GROUP BY customer, id > 5 HAVING count(*) > 6 ORDER BY 1",
    "SELECT customer, NOT id > 5, count(*) FROM t GROUP BY 1, id > 5 ORDER BY 1, id > 5 LIMIT 5",
    "SELECT customer, percentile_disc(customer / 999.0) WITHIN GROUP (ORDER BY id),"
    " mode() WITHIN GROUP (ORDER BY id % 2) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT customer, mode() WITHIN GROUP (ORDER BY id % 2) FROM nested GROUP BY 1 ORDER BY 1",
    "SELECT id % 3, count(DISTINCT customer) FROM t GROUP BY ROLLUP (1) ORDER BY 1",
    "SELECT left(upper(name), 2), count(DISTINCT customer) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT count(DISTINCT customer), count(*) FILTER (WHERE name ILIKE 'C1%') FROM t",
])
def test_groups_and_values_that_span_shards_or_rows_are_still_merged(db, sql):
    pushed(db, sql, ordered=True)


BUSY = "(100.0 * count(*) FILTER (WHERE true) / 7 + 0.25 * count(*) - 0.125 * count(1) + 0.5 / 3)"
AGE = "age(timestamp '2020-01-01' + id * interval '1 day', timestamp '2020-01-01')"


@pytest.mark.parametrize("rest", [
    f"HAVING width_bucket({BUSY} * {BUSY}, 0, 20000, 10) > 4 ORDER BY 1",
    f"ORDER BY width_bucket({BUSY} * {BUSY}, 0, 20000, 10), 1 LIMIT 5",
    f"HAVING max({AGE}) > '16 years' ORDER BY 1",
    f"ORDER BY min({AGE}) DESC, 1 LIMIT 5",
    f"HAVING count(DISTINCT {AGE.replace('id', 'id % 2')}) = 2 ORDER BY 1",
], ids=["long HAVING", "long ORDER BY", "HAVING age", "ORDER BY age", "distinct ages"])
def test_a_formula_over_aggregates_means_the_same_on_a_shard(db, rest):
    pushed(db, f"SELECT customer FROM t GROUP BY 1 {rest}", ordered=True)


@pytest.mark.parametrize("having", [
    "CASE WHEN count(*) < 99 THEN true ELSE sum(id) > 100 / $1 END",
    "COALESCE(sum(id), 100 / $1) > 20000",
    "count(*) > 99 AND max(id) + 1 > 100 / $1",
    "avg(customer % 2) > $1 AND 9 / sum(customer % 2) > 0",
    "avg(nullif(customer % 2, 0)) > $1 AND 9 / count(nullif(customer % 2, 0)) > 0",
])
@pytest.mark.parametrize("table", ["t", "nested", "high"])
def test_a_guard_in_having_still_guards(db, table, having):
    sql = f"SELECT customer FROM {table} GROUP BY 1 HAVING {having}"
    plan = assert_same(db, Query(sql, arguments=["0"]), ALWAYS, STOCK)
    assert plan.nodes("Partials")
