"""Where a group lies on one shard, the shard applies HAVING and sends only its best groups."""
import pytest

from generator import Query, assert_same
from harness.fixtures import fresh_cluster
from pushing import OFF, ON, pushed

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
    "SELECT customer, percentile_disc(customer / 999.0) WITHIN GROUP (ORDER BY id),"
    " mode() WITHIN GROUP (ORDER BY id % 2) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT customer, mode() WITHIN GROUP (ORDER BY id % 2) FROM nested GROUP BY 1 ORDER BY 1",
    "SELECT id % 3, count(DISTINCT customer) FROM t GROUP BY ROLLUP (1) ORDER BY 1",
    "SELECT left(upper(name), 2), count(DISTINCT customer) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT count(DISTINCT customer), count(*) FILTER (WHERE name ILIKE 'C1%') FROM t",
])
def test_groups_and_values_that_span_shards_or_rows_are_still_merged(db, sql):
    pushed(db, sql, ordered=True)
