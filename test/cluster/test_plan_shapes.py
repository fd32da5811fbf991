"""Plans whose shape is unusual, each against the same query without partials."""
from collections import Counter

import pytest

from harness.fixtures import fresh_cluster

STOCK = {"partials.pushdown": "off", "partials.fused_scan": "off"}
BOUNDS = [f"FOR VALUES FROM ({start}) TO ({start + 1000})" for start in (0, 1000, 2000)]


@pytest.fixture(scope="module")
def db():
    """Tables `a` and `b` have three shards and a local partition each; `here` is local."""
    with fresh_cluster() as cluster:
        db = cluster.coordinator
        for name, step in (("a", 1), ("b", 3)):
            cluster.create_table(name, "id int, k int, x numeric, t text", "RANGE (id)", BOUNDS)
            db.execute(f"""
                CREATE TABLE {name}_3 PARTITION OF {name} FOR VALUES FROM (3000) TO (9000);
                INSERT INTO {name}
                SELECT i, nullif(i % 5, 4), nullif(i % 97, 3) / 4.0, 'T' || i % 7
                FROM generate_series({step}, 8999, {step}) i WHERE i % 11 <> {step}""")
        cluster.on_shards("CREATE VIEW ids AS SELECT id, id % 3 AS k FROM b")
        db.execute("""
            CREATE TABLE here (id int PRIMARY KEY, name text, note json);
            INSERT INTO here SELECT i, 'n' || i, '{}' FROM generate_series(0, 4) i;
            CREATE DOMAIN present AS int NOT NULL;
            CREATE VIEW arms AS
                SELECT 1 AS arm, k, x FROM a_0 WHERE id > 5 UNION ALL
                SELECT 2, k + 1, x FROM a_1 WHERE id > 1500 UNION ALL
                SELECT 3, k, -x FROM b WHERE t <> 'T1' UNION ALL
                SELECT 4, k, x FROM a_2 UNION ALL
                SELECT 5, id, 1 FROM here;
            CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM arms WHERE x <> 2;
            CREATE FOREIGN TABLE parent (id int, k present) SERVER shard0
                OPTIONS (table_name 'ids');
            CREATE FOREIGN TABLE child () INHERITS (parent) SERVER shard0
                OPTIONS (table_name 'ids');
            CREATE TABLE domains AS SELECT i::present AS k FROM generate_series(1, 3000) i;
            CREATE FUNCTION lookup(int) RETURNS int STABLE LANGUAGE plpgsql
                AS 'BEGIN RETURN (SELECT id FROM here WHERE id = $1); END';
            ANALYZE a_3, b_3, here""")
        yield db


def assert_stock_answer(db, sql):
    ours = db.text_rows(sql)
    with db.settings(STOCK):
        assert Counter(ours) == Counter(db.text_rows(sql))


def assert_pushed(db, sql):
    with db.settings({"partials.pushdown": "require"}):
        assert db.explain(sql, analyze=True).nodes("Partials")
    assert_stock_answer(db, sql)


def shards_asked(plan):
    return sum(node["Actual Loops"] > 0 for node in plan.nodes("Foreign Scan"))


@pytest.mark.parametrize("sql", [
    "SELECT 1 + 1, count(*) FROM a GROUP BY GROUPING SETS ((1 + 1), ())",
    "SELECT c, k, sum(x) FROM (SELECT 7 AS c, * FROM a) s GROUP BY CUBE (c, k)",
    "SELECT p, q, grouping(p, q), count(*) FROM (SELECT k AS p, k AS q FROM a) s"
    " GROUP BY GROUPING SETS (p, q)",
    "SELECT k + 1, t, count(DISTINCT x) FROM a GROUP BY ROLLUP (k + 1, t) HAVING k + 1 IS NULL",
    "SELECT count(*), sum(x) FROM a WHERE t = 'none' GROUP BY GROUPING SETS ((), ())",
    "SELECT k, count(*) FROM a WHERE k = 77 GROUP BY k",
    "SELECT count(*) FROM a WHERE k = 77 GROUP BY 'x'::text",
    "SELECT k + 1, count(*) FROM a WHERE k + 1 = 2 GROUP BY 1",
    "SELECT NOT k < 2, count(*) FROM a GROUP BY k < 2",
    "SELECT k FROM a GROUP BY k",
    "SELECT max(x) FROM a GROUP BY ()",
    "SELECT k, sum(x) + (random() * 0)::int, count(DISTINCT x) FROM a GROUP BY k ORDER BY k",
    "SELECT k, lookup(k), count(DISTINCT x) FROM a GROUP BY k ORDER BY k LIMIT 3",
    "SELECT c.k, count(*) FROM a_0 LEFT JOIN child c USING (id) GROUP BY ROLLUP (1)",
    "SELECT count(*) FROM (SELECT * FROM a_0 WHERE EXISTS (SELECT FROM b_0 WHERE id = a_0.id)) s"
    " JOIN child USING (id) GROUP BY ROLLUP (s.k)",
    "SELECT id, (SELECT sum(x) FROM barrier WHERE k = h.id) FROM here h",
    "SELECT id, (SELECT sum(x) FROM arms WHERE k = lookup(h.id)) FROM here h",
    "SELECT id, (SELECT sum(x * (100 / (4 - h.id))) FROM a WHERE k = h.id) FROM here h",
    "SELECT k, count(DISTINCT k), count(DISTINCT t), sum(DISTINCT x), count(*) FROM a GROUP BY k",
    "SELECT count(DISTINCT (k, t)), count(DISTINCT (k, x)) FILTER (WHERE id > 70), avg(x) FROM a",
    "SELECT count(DISTINCT 1), count(DISTINCT 2), count(DISTINCT k) FROM a",
    "SELECT upper(t), count(DISTINCT lower(t)) FROM a GROUP BY 1",
    "SELECT k, percentile_disc(k / 4.0) WITHIN GROUP (ORDER BY x) FROM a GROUP BY k",
    "SELECT k, (SELECT name FROM here WHERE id = count(a.x) % 5) FROM a GROUP BY k",
    "SELECT k, sum(sum(x)) OVER (ORDER BY k), generate_series(1, 2) FROM a GROUP BY k",
    "SELECT h.id, s.* FROM here h, LATERAL (SELECT avg(x), count(*) FROM a WHERE k = h.id) s",
    "SELECT h.id, (SELECT count(*) FROM a WHERE h.id > 2 AND k < 9 / h.id) FROM here h",
    "SELECT arm, k, avg(x), count(DISTINCT x), count(DISTINCT k) FROM arms GROUP BY 1, 2",
    "SELECT arm, stddev(x) FROM barrier WHERE k = 1 GROUP BY ROLLUP (arm)",
    "SELECT count(*) FROM arms WHERE arm = (SELECT 2)",
    "SELECT count(*) FROM barrier WHERE (SELECT false)",
    "SELECT count(*) FROM (SELECT id FROM a WHERE k > 1 OFFSET 0) s",
    "SELECT k, avg(x) FROM (SELECT * FROM a WHERE k <> 0 LIMIT ALL) s WHERE 4 / k > 1 GROUP BY k",
    "SELECT t, max(v), count(DISTINCT v) FROM (SELECT t::varchar(2), id * 65537 FROM a_0 UNION ALL"
    " SELECT t::varchar(3), k::real FROM a_1 UNION ALL SELECT t, k::float8 FROM a_2) s (t, v)"
    " GROUP BY t",
])
def test_shapes(db, sql):
    assert_pushed(db, sql)


@pytest.mark.parametrize("join", [
    "a JOIN b USING (id)",
    "a LEFT JOIN b ON a.id = b.id AND b.k > 1 AND a.t <> 'T2'",
    "a RIGHT JOIN b ON a.id = b.id WHERE a.k IS DISTINCT FROM 2 AND b.k < 3",
    "a FULL JOIN b ON a.id = b.id AND a.k < 3",
    "a JOIN b USING (id) LEFT JOIN a c ON c.id = b.id AND c.k = 1",
    "a LEFT JOIN (b JOIN a c ON c.id = b.id AND c.k = 1) ON a.id = b.id",
    "a JOIN b USING (id) WHERE EXISTS (SELECT FROM b c WHERE c.id = a.id AND c.k = 2)",
    "a JOIN b USING (id) WHERE NOT EXISTS (SELECT FROM b c WHERE c.id = a.id AND c.k = 2)",
    "a LEFT JOIN b ON a.id = b.id AND (SELECT false)",
    "a JOIN b USING (id) WHERE (SELECT false)",
    "a LEFT JOIN b USING (id) WHERE current_date > '2001-01-01'",
    "a JOIN b USING (id) WHERE id = 9",
    "a JOIN b USING (id) JOIN a c USING (id) WHERE id = (SELECT 1509)",
    "a JOIN b ON a.k = b.k WHERE a.id = 9 AND b.id = 9",
    "a LEFT JOIN b USING (id) WHERE a.id = 9",
    "a LEFT JOIN b ON a.k = b.k AND b.id < 30 WHERE a.id < 20",
    "a JOIN b USING (id) WHERE id = 9 AND EXISTS (SELECT FROM b c WHERE c.id = a.id)",
    "a JOIN b USING (id) WHERE id = 9 AND NOT EXISTS (SELECT FROM b c WHERE c.id = a.id AND k = 1)",
    "a_0 a JOIN b_0 b ON a.k = b.k AND a.id < 9",
])
def test_joins(db, join):
    assert_pushed(db, f"SELECT coalesce(a.k, -1), avg(b.x), count(*) FROM {join} GROUP BY 1")
    assert db.value("SHOW enable_partitionwise_join") == "off"


@pytest.mark.parametrize("sql", [
    "SELECT count(*), sum(b.x) FROM a LEFT JOIN b ON a.id = b.id AND b.id < 1000",
    "SELECT count(*), sum(b.x) FROM a LEFT JOIN b ON a.id = b.id AND false",
    "SELECT count(*), count(c) FROM a LEFT JOIN (SELECT id, 1 AS c FROM b) b USING (id)",
    "SELECT count(*) FROM (SELECT * FROM a WHERE k = 1) a FULL JOIN b USING (id)",
    "SELECT count(DISTINCT id::present), count(DISTINCT t) FROM a",
    "SELECT count(a), count(DISTINCT a) FROM a",
    "SELECT count(s) FROM barrier s",
    "SELECT generate_series(1, k), count(*) FROM a GROUP BY 1",
    "SELECT h.id, name, count(DISTINCT x) FROM here h JOIN a_3 ON k = h.id GROUP BY h.id",
    "SELECT h.id, note::text, count(DISTINCT x) FROM here h JOIN a_3 ON k = h.id GROUP BY h.id",
    "SELECT count(*) FROM (SELECT k FROM a ORDER BY id LIMIT 9) s",
    "SELECT 1 FROM a HAVING true",
    "SELECT count(*), sum(x) FROM parent JOIN a_0 USING (id)",
    "SELECT b.k, count(b.x) FROM a LEFT JOIN b USING (id) WHERE b.id IS NULL GROUP BY 1",
    "SELECT count(DISTINCT ROW(k)::domains), count(DISTINCT k) FROM domains",
    "SELECT percentile_disc(ARRAY[.2, .9]) WITHIN GROUP (ORDER BY (k % 2)::present)"
    " = ARRAY[0, 1]::present[] FROM domains",
    "SELECT count(*) FROM a JOIN b USING (k) WHERE a.id < 20 AND b.id BETWEEN 1000 AND 1020",
])
def test_what_may_not_push_is_still_right(db, sql):
    assert_stock_answer(db, sql)


@pytest.mark.parametrize("sql", [
    "SELECT count(*) FROM (SELECT id FROM a_3 WHERE k > 1 OFFSET 0) s",
    "SELECT k, avg(x) FROM (SELECT * FROM a_3 WHERE k <> 0 OFFSET 0) s WHERE 4 / k > 1 GROUP BY k",
    "SELECT t, sum(k) FROM (SELECT t::varchar(1), k FROM a_3 UNION ALL SELECT t, x FROM b_3) s"
    " GROUP BY t",
])
def test_subqueries_are_fused(db, sql):
    assert db.explain(sql).nodes("Fused Scan")
    assert_stock_answer(db, sql)


def test_a_join_pruned_to_local_partitions_asks_no_shard(db):
    sql = "SELECT count(*) FROM a JOIN b USING (id) WHERE a.id > 5000"
    assert not db.explain(sql).remote_sql
    assert_stock_answer(db, sql)


def test_a_join_condition_does_not_run_on_hidden_rows(cluster):
    db = cluster.coordinator
    for name in ("orders", "accounts"):
        cluster.create_table(name, "id int, x int, owner text", "HASH (id)")
        db.execute(f"INSERT INTO {name} SELECT i, i % 2, i % 2 FROM generate_series(1, 40) i")
    db.execute("""
        CREATE ROLE ann; GRANT SELECT ON orders, accounts TO ann;
        ALTER TABLE accounts ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON accounts USING (owner = '1'); SET ROLE ann""")
    sql = "SELECT count(*) FROM orders o JOIN accounts a ON a.id = o.id AND o.x / a.x > 0"
    assert db.value(sql) == 20
    assert set(db.column("SELECT reason FROM partials_explain(%s)", [sql])) == {
        "a join condition might reveal rows that a policy hides"}
    db.execute("RESET ROLE")


def test_volatile_outputs_stay_distinct(db):
    first, second, _ = db.row("SELECT random(), random(), count(*) FROM a")
    assert first != second


@pytest.mark.parametrize("source", ["a WHERE", "a JOIN b USING (id) WHERE"])
def test_shards_are_pruned_at_run_time(db, source):
    sql = f"SELECT count(*), avg(a.x) FROM {source} a.id < (SELECT 1200)"
    assert shards_asked(db.explain(sql, analyze=True)) == 2
    assert_pushed(db, sql)


def test_a_closed_gate_asks_no_shard_and_an_open_one_asks_all_at_once(db):
    sql = "SELECT count(*) FROM a WHERE (SELECT {0}) > 0 AND k < (SELECT 3 / count(*) FROM {1})"
    closed = db.explain(sql.format(0, "here WHERE id < 0"), analyze=True)
    assert shards_asked(closed) == 0
    opened = db.explain(sql.format(1, "here"), analyze=True)
    assert [scan["Async Capable"] for scan in opened.nodes("Foreign Scan")] == [True] * 3


def test_a_statement_with_parameters_can_be_explained(db):
    sql = "SELECT k, avg(x) FROM a WHERE t = $1 AND id > $2 GROUP BY k"
    assert db.column("SELECT pushed FROM partials_explain(%s)", [sql]) == [True] * 3


def test_plain_explain_shows_each_shards_sql(db):
    plan = db.explain_text("SELECT avg(x) FROM a", "COSTS off")
    assert plan.count("Shard SQL: shard") == 3


def test_buckets_of_unique_values_are_estimated(cluster):
    db = cluster.coordinator
    cluster.create_table("events", "id int, at timestamp", "HASH (id)")
    db.execute("""
        INSERT INTO events SELECT i, timestamp '2020-01-01' + i * interval '5 minutes'
        FROM generate_series(1, 3000) i;
        ANALYZE events""")
    few = ["date_trunc('day', at)", "at::date", "extract(hour FROM at)", "id % 10", "id / 500",
           "date_bin('6 hours', at, '2020-01-01')", "floor(id / 250.0)",
           "CASE WHEN id < 5 THEN 'a' ELSE 'b' END"]
    many = ["date_trunc('minute', at)", "id + 1", "id / 2"]
    pushed = [key for key in few + many if db.value(
        "SELECT bool_and(pushed) FROM partials_explain(%s)",
        [f"SELECT {key}, count(*) FROM events GROUP BY 1"])]
    assert pushed == few
