"""Loading the library changes no answer, raises no new error, and alters no plan that it leaves."""
import concurrent.futures
import time

import pytest

from harness.fixtures import fresh_cluster, require_icu

STOCK = {"partials.pushdown": "off", "partials.fused_scan": "off"}
REQUIRE = {"partials.pushdown": "require"}
HALVES = ["FOR VALUES FROM (0) TO (100)", "FOR VALUES FROM (100) TO (200)"]


def as_stock(db, sql):
    """Returns the rows. A plan without our nodes must be stock's, costs and all."""
    with db.settings(STOCK):
        expected, stock_plan = db.text_rows(sql), db.explain_text(sql, "VERBOSE")
    plan = db.explain_text(sql, "VERBOSE")
    assert "Custom Scan" in plan or plan == stock_plan
    assert sorted(db.text_rows(sql), key=str) == sorted(expected, key=str)
    return db.rows(sql)


def pushed(db, sql):
    with db.settings(REQUIRE):
        assert db.explain(sql).nodes("Partials")
        return as_stock(db, sql)


@pytest.fixture(scope="module")
def cluster():
    """On the shards, `x`, `y` and `name` have a collation in which 'apple' is before 'Banana'."""
    with fresh_cluster(2) as cluster:
        db = cluster.coordinator
        require_icu(db)
        cluster.create_table("a", 'id int, x text, c text COLLATE "C"', "RANGE (id)", HALVES)
        cluster.create_table("b", "id int, qty int, y text, s text", "RANGE (id)", HALVES)
        cluster.on_shards("""
            ALTER TABLE a ALTER x TYPE text COLLATE "en-x-icu";
            ALTER TABLE a ALTER c TYPE text COLLATE "en-x-icu";
            ALTER TABLE b ALTER y TYPE text COLLATE "en-x-icu";
            CREATE TABLE names (name text COLLATE "en-x-icu");
            INSERT INTO names VALUES ('apple'), ('Banana'), ('cherry'), ('Date')""")
        db.execute("""
            CREATE DOMAIN present AS int NOT NULL; ALTER TABLE b ALTER qty TYPE present;
            INSERT INTO a SELECT i + j, 'apple', 'apple'
            FROM generate_series(1, 10) i, (VALUES (0), (100)) half (j);
            INSERT INTO b
            SELECT i + j, i % 2, 'Banana', CASE WHEN i < 11 THEN i::text ELSE 'n/a' END
            FROM generate_series(6, 15) i, (VALUES (0), (100)) half (j);
            CREATE FOREIGN TABLE names (name text) SERVER shard0;
            CREATE TABLE short (name varchar(20)); INSERT INTO short VALUES ('7');
            CREATE TABLE raw (id int, s varchar) PARTITION BY RANGE (id);
            CREATE TABLE raw_0 PARTITION OF raw DEFAULT;
            INSERT INTO raw VALUES (1, '7'), (2, 'n/a'), (3, '9');
            CREATE TABLE good AS VALUES (1), (3);
            ANALYZE a, b""")
        yield cluster


@pytest.fixture
def db(cluster):
    with cluster.coordinator.session() as session:
        yield session


@pytest.mark.parametrize("sql, answer", [
    ("SELECT count(*) FROM a JOIN b USING (id) WHERE a.x < b.y", 0),
    ("SELECT cardinality(array_agg(b.qty)) FROM a LEFT JOIN b USING (id)", 20),
    ("SELECT count(*) FROM (SELECT s::text FROM raw JOIN good ON id = column1"
     " UNION ALL TABLE short) u WHERE s::int > 5", 3),
    ("SELECT count(*) FROM (SELECT 'a'::text UNION ALL SELECT s COLLATE \"C\" FROM raw) u", 4),
    ("SELECT count(*) FROM (TABLE names UNION ALL TABLE short) u WHERE name < 'b'", 4),
    # The statement needs an InitPlan for its condition before its argument is refused.
    ("SELECT count(lower(x)) FROM a WHERE c <> current_setting('DateStyle')", 20),
])
def test_what_we_leave_alone_has_stocks_plan(db, sql, answer):
    assert as_stock(db, sql) == [(answer,)]


@pytest.mark.parametrize("sql, answer", [
    ("SELECT count(*) FROM (TABLE names UNION ALL TABLE short) u"
     " WHERE name COLLATE \"C\" < 'b'", 4),
    ("SELECT count(*) FROM (SELECT s FROM a JOIN b USING (id) UNION ALL TABLE short) u"
     " WHERE s::int > 6", 9),
    ("SELECT sum(s::int) FROM (SELECT s FROM b WHERE md5(md5(md5(s))) <> md5(md5(md5('n/a')))"
     " UNION ALL SELECT s FROM raw JOIN good ON id = column1) u WHERE s::int > 8", 47),
    ("SELECT count(*) FROM b WHERE md5(md5(md5(s))) <> md5(md5(md5('n/a'))) AND s::int > 8", 4),
    ("SELECT count(*) FROM a JOIN b USING (id) WHERE (b.s || left(a.x, 0))::int > 8", 4),
    ("SELECT count(*) FROM (SELECT s FROM a LEFT JOIN b USING (id) OFFSET 0) u"
     " WHERE s::int > 8", 4),
    ("SELECT count(*) FROM (SELECT s FROM a LEFT JOIN b USING (id) OFFSET 0) u"
     " WHERE s <> '9' AND s::int > 8", 2),
    ("SELECT count(*) FROM (SELECT b.s FROM a LEFT JOIN b USING (id)"
     " FULL JOIN b c ON a.id = c.id OFFSET 0) u WHERE s::int > 8", 4),
    # For the grouping sets, `n` is a placeholder that names a relation which the union lacks.
    ("SELECT count(*) FROM (SELECT id + 1 AS n FROM (SELECT * FROM (SELECT * FROM (SELECT * FROM"
     " (SELECT id FROM a UNION ALL SELECT id::bigint FROM raw) u) v) w) x) y"
     " WHERE n = 3 GROUP BY ROLLUP (n) HAVING n IS NULL", 2),
    ("SELECT count(*) FROM (SELECT id::real FROM a UNION ALL SELECT 16777217"
     " UNION ALL SELECT qty::float8 FROM b) u (n) WHERE n = 16777216", 1),
    ("SELECT count(*) FROM a JOIN b USING (id) WHERE a.c < b.y", 0),
])
def test_a_pushed_condition_keeps_its_meaning_and_its_guards(db, sql, answer):
    assert pushed(db, sql) == [(answer,)]


@pytest.mark.parametrize("sql, answer", [
    ("SELECT sum(10 / n) FROM {} WHERE n <> 0", 100),
    ("SELECT count(*) FROM {} WHERE n <> 0 AND 10 / n > 1", 20),
    ("SELECT count(*) FROM {} WHERE n <> 0 GROUP BY 10 / n", 20),
    ("SELECT count(id * (10 / n)) FILTER (WHERE n <> 0) FROM {}", 20),
    ("SELECT count(CASE WHEN id < 0 OR n > 0 THEN id + 10 / n END) FROM {}", 20),
])
@pytest.mark.parametrize("two", ["2", "2::bigint"])
def test_an_arms_constant_keeps_its_guards(db, sql, answer, two):
    arms = f"(SELECT id, 0 FROM a UNION ALL SELECT id, {two} FROM b) u (id, n)"
    assert pushed(db, sql.format(arms)) == [(answer,)]


@pytest.mark.parametrize("rows", [
    "a JOIN b USING (id) WHERE {}",
    "a LEFT JOIN b USING (id) WHERE {}",
    "(SELECT FROM a WHERE {} OFFSET 0) s",
    "(SELECT FROM a WHERE {0} UNION ALL SELECT FROM b WHERE {0}) s",
])
def test_a_one_time_condition_guards_the_parameters(db, rows):
    rows = rows.format("$1 <> '' AND $1::int > 0 AND id < 9 AND '2020-01-01'::date + id > $1::date")
    db.set({**REQUIRE, "plan_cache_mode": "force_generic_plan"})
    db.execute(f"PREPARE guarded (text) AS SELECT count(*) FROM {rows}")
    assert db.value("EXECUTE guarded ('')") == 0


@pytest.mark.parametrize("pairing", ["off", "on"])
def test_a_condition_that_stock_sends_keeps_the_shards_collation(cluster, pairing):
    server = cluster.coordinator.server
    options = "TEMPLATE template0 LOCALE 'C'"
    with server.create_database(options=options) as db:
        type(cluster)(db, cluster.shards)
        for table, columns in ("a", "id int, x text"), ("b", "id int, y text"):
            db.execute(f"CREATE TABLE {table} ({columns}) PARTITION BY RANGE (id)")
            for shard, bound in enumerate(HALVES):
                db.execute(f"CREATE FOREIGN TABLE {table}_{shard} PARTITION OF {table} {bound}"
                           f" SERVER shard{shard} OPTIONS (table_name '{table}')")
        db.set({"enable_partitionwise_join": pairing})
        assert pushed(db, "SELECT count(*) FROM a WHERE x < 'B'") == [(20,)]
        pushed(db, "SELECT count(*) FROM a JOIN b USING (id) WHERE x < y")


def test_an_exists_with_two_plans_stays_outside_a_subquery(make_cluster):
    db = make_cluster(0).coordinator
    db.execute("""CREATE TABLE t AS SELECT n % 10 AS k FROM generate_series(1, 20000) n;
                  CREATE TABLE nothing (k int); ANALYZE t, nothing""")
    assert as_stock(db, """
        SELECT count(*) FROM (TABLE t OFFSET 0) s
        WHERE k > 0 OR EXISTS (SELECT FROM nothing WHERE k = s.k)""") == [(18000,)]


def recheck(db):
    """Runs an UPDATE that waits for another one of the same row, and then rechecks it."""
    db.execute("CREATE TABLE counter AS SELECT 2 AS k, 0::bigint AS n")
    with db.session() as other, concurrent.futures.ThreadPoolExecutor() as pool:
        other.execute("BEGIN; UPDATE counter SET k = 3")
        waiting = pool.submit(db.value, """
            UPDATE counter SET n = (SELECT count(*) FROM t WHERE id < counter.k) RETURNING n""")
        while not waiting.done() and not other.value(
                "SELECT count(*) FROM pg_locks WHERE NOT granted"):
            time.sleep(0.01)
        other.execute("COMMIT")
        return waiting.result()


@pytest.fixture
def numbers(make_cluster):
    cluster = make_cluster(1)
    cluster.create_table("t", "id int", "HASH (id)")
    cluster.on_shards("INSERT INTO t SELECT generate_series(1, 250)")
    cluster.coordinator.set(REQUIRE)
    return cluster.coordinator


@pytest.mark.parametrize("direct", ["off", "on"])
def test_a_row_recheck_asks_the_shards_again(numbers, direct):
    numbers.set({"partials.direct_reads": direct})
    assert recheck(numbers) == 2


@pytest.mark.parametrize("fetch_size", [100, 250, 251])
def test_a_rescan_past_the_first_fetch(numbers, fetch_size):
    numbers.execute(f"ALTER SERVER shard0 OPTIONS (fetch_size '{fetch_size}')")
    assert numbers.column(
        "SELECT (SELECT count(DISTINCT id) + k FROM t) FROM generate_series(1, 3) k"
    ) == [251, 252, 253]


def test_a_tallys_count_needs_no_tally(make_cluster):
    cluster = make_cluster(extension=True)
    cluster.create_table("cells", "id int, s numeric_tally", "HASH (id)")
    db = cluster.coordinator
    db.execute("""INSERT INTO cells
                  SELECT n % 300, tally(n * 7919::bigint)
                  FROM generate_series(1, 30000) n GROUP BY 1;
                  SET partials.max_tally_size = '64kB'""")
    assert pushed(db, "SELECT total_count(s), total_count(s) FILTER (WHERE id < 0) FROM cells") == [
        (30000, 0)]


def test_cached_plans_follow_settings_and_declarations(make_cluster):
    db = make_cluster(0).coordinator
    db.execute("""
        CREATE TABLE t AS SELECT n % 10 AS k FROM generate_series(1, 20000) n; ANALYZE t;
        SET cpu_operator_cost = 0.1;
        CREATE AGGREGATE total(int) (SFUNC = int4pl, STYPE = int);
        SELECT partials_declare_split('total(int)', 'max(int)');
        PREPARE fused AS SELECT sum(k) FROM t;
        PREPARE declared AS SELECT total(k), count(DISTINCT k) FROM t GROUP BY k = 0""")
    assert db.explain("EXECUTE declared").nodes("Partials")
    db.execute("SELECT partials_drop_split('total(int)')")
    assert sorted(db.rows("EXECUTE declared")) == [(0, 1), (90000, 9)]
    assert db.explain("EXECUTE fused").nodes("Fused Scan")
    db.execute("SET partials.fused_scan = off")
    assert not db.explain("EXECUTE fused").nodes("Fused Scan")


@pytest.mark.parametrize("setting", ["pushdown = off", "fused_scan = off", "direct_reads = on"])
def test_a_setting_does_not_have_literals_read_again(db, setting):
    db.execute("""PREPARE moment AS SELECT extract(epoch FROM timestamptz '1970-01-01');
                  SET TimeZone = 'Asia/Tokyo'""")
    db.execute(f"SET partials.{setting}")
    assert db.value("EXECUTE moment") == 0
