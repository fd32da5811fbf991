"""Over shards, a query costs no more rows or pages than stock's plan would."""
import pytest

from generator import Query, assert_same
from harness.fixtures import fresh_cluster, require_icu
from pushing import OFF, ON, pushed, verdicts

ROWS = 20000  # in each of two shards and a local partition
BOUNDS = [f"FOR VALUES FROM ({start}) TO ({start + ROWS})" for start in (0, ROWS)]
COLUMNS = "id int, customer int, name varchar(20), kind int, amount numeric(8,2), feeling mood"
INDEXES = """CREATE INDEX ON {0} (id); CREATE INDEX ON {0} (customer); CREATE INDEX ON {0} (name);
             CREATE INDEX ON {0} (kind, amount DESC)"""


@pytest.fixture(scope="module")
def cluster():
    """Each of 2,000 customers has ten rows in every partition of `t`. `far` has only the shards."""
    with fresh_cluster(2) as cluster:
        db = cluster.coordinator
        for each in db, *cluster.shards:
            each.execute("CREATE TYPE mood AS ENUM ('sad', 'happy')")
        cluster.create_table("t", COLUMNS, "RANGE (id)", BOUNDS)
        db.execute(f"""
            CREATE TABLE t_2 PARTITION OF t FOR VALUES FROM ({2 * ROWS}) TO ({3 * ROWS});
            INSERT INTO t SELECT n, nullif(n % {ROWS} / 10, 77), 'c' || n % {ROWS} / 10, n % 7,
                nullif(n % 1013, 5) / 4.0, (ARRAY['sad', 'happy'])[1 + n % 2]::mood
            FROM generate_series(0, {3 * ROWS - 1}) n;
            {INDEXES.format('t_2')};
            CREATE VIEW far AS SELECT * FROM t WHERE id < {2 * ROWS};
            CREATE VIEW arms AS SELECT * FROM t_0 WHERE kind > 0 UNION ALL TABLE t_1""")
        cluster.on_shards(INDEXES.format("t"))
        for each in db, *cluster.shards:
            each.execute("VACUUM")
            each.execute("ANALYZE t")
        yield cluster


@pytest.fixture
def db(cluster):
    with cluster.coordinator.session() as session:
        yield session


def rows_read(plan):
    return sum((node["Actual Rows"] + node.get("Rows Removed by Filter", 0)
                + node.get("Rows Read", 0)) * node["Actual Loops"]
               for node in plan.nodes() if "Relation Name" in node and "Remote SQL" not in node)


def work_of(cluster, db, sql):
    """The rows that shards sent, and the most that one shard or the local partition read."""
    plan = db.explain(sql, analyze=True)
    assert plan.nodes("Partials"), plan
    most = rows_read(plan)
    for scan in plan.nodes("Foreign Scan"):
        page = f"SELECT * FROM ({scan['Remote SQL']}) s LIMIT {int(scan['Actual Rows']) + 20}"
        most = max(most, rows_read(cluster.shards[0].explain(page, analyze=True)))
    return plan.rows_from_shards, most


@pytest.mark.parametrize("table", ["t", "far", "arms"])
@pytest.mark.parametrize("sql", [
    "SELECT customer, count(*), avg(amount) FROM {} GROUP BY 1 ORDER BY 1 LIMIT 5",
    "SELECT customer, max(amount) FROM {} GROUP BY 1 ORDER BY 1 DESC LIMIT 5 OFFSET 3",
    "SELECT customer FROM {} WHERE customer > 70 GROUP BY 1 ORDER BY 1 LIMIT 10",
    "SELECT customer, sum(kind) FROM {} GROUP BY 1 HAVING sum(kind) > 9 ORDER BY 1 LIMIT 5",
    "SELECT name, count(*) FROM {} GROUP BY 1 ORDER BY 1 LIMIT 5",
    "SELECT customer, kind, count(*) FROM {} GROUP BY 1, 2 ORDER BY 1, 3, 2 LIMIT 5",
    "SELECT EXISTS (SELECT FROM {} GROUP BY customer HAVING count(*) > 2)",
    "SELECT * FROM (SELECT customer, count(*) FROM {} GROUP BY 1) totals ORDER BY 1 LIMIT 5",
])
def test_a_page_of_groups_costs_a_page(cluster, db, table, sql):
    sql = sql.format(table)
    assert_same(db, Query(sql, ordered=True), ON, OFF)
    if table == "arms":  # stock has no ordered path through an arm's WHERE either
        return
    sent, read = work_of(cluster, db, sql)
    assert sent < 60 and read < 1000


@pytest.mark.parametrize("sql", [
    "SELECT customer, count(DISTINCT kind) FROM t GROUP BY 1 ORDER BY 1 NULLS FIRST LIMIT 90",
    "SELECT customer, count(DISTINCT kind), count(DISTINCT feeling) FROM t GROUP BY 1"
    " ORDER BY 1 LIMIT 3",
    "SELECT kind, customer, count(*) FROM t WHERE kind = 2 GROUP BY 1, 2 ORDER BY 2 DESC LIMIT 4",
    "SELECT feeling, customer, count(*) FROM t GROUP BY 1, 2 ORDER BY 1, 2 LIMIT 4",
    "SELECT customer / 7, count(*) FROM t GROUP BY 1 ORDER BY 1 DESC NULLS LAST LIMIT 4",
    "SELECT upper(name), count(*) FROM t GROUP BY 1 ORDER BY 1 LIMIT 4",
    "SELECT count(*) FROM t GROUP BY customer, kind ORDER BY customer, 1"
    " FETCH FIRST 8 ROWS WITH TIES",
    "SELECT sum(n) FROM (SELECT count(*) n FROM t WHERE id % 20000 < 9000 GROUP BY name LIMIT 7) s",
    "SELECT customer, generate_series(3, customer) FROM t GROUP BY 1 ORDER BY 1, 2 LIMIT 4",
    "SELECT customer, count(*) FROM t WHERE (SELECT true) AND id < (SELECT 30000)"
    " GROUP BY 1 ORDER BY 1 LIMIT 4",
    "SELECT (SELECT sum(c) FROM (SELECT count(*) c FROM t GROUP BY customer ORDER BY customer"
    " LIMIT n) s) FROM (VALUES (1), (40), (0), (NULL)) v (n)",
    # Past the page, the second shard's groups lack the rows of the first.
    "SELECT customer, 10 / count(*) FILTER (WHERE id < 20000) FROM far"
    " WHERE id < 20000 OR customer % 5 = 0 GROUP BY 1 ORDER BY 1, 2 LIMIT 4",
    "SELECT customer FROM t GROUP BY 1 ORDER BY 1 LIMIT 9223372036854775807 OFFSET 1995",
])
@pytest.mark.parametrize("direct", ["off", "on"])
def test_pages_are_right(db, sql, direct):
    pushed(db, sql, {"partials.direct_reads": direct}, ordered=True)


def test_a_limit_may_be_a_parameter(db):
    sql = "SELECT customer, count(*) FROM t GROUP BY 1 ORDER BY 1 LIMIT $1 OFFSET $2"
    for arguments in ["3", "2"], ["NULL", "1990"], ["2", "NULL"]:
        plan = pushed(db, sql, arguments=arguments, ordered=True)
        assert all("LIMIT $" in remote for remote in plan.remote_sql)


def test_a_stream_that_the_shards_cannot_give_is_left_to_stock(db):
    sql = "SELECT name FROM far GROUP BY 1 HAVING count(*) > 1 ORDER BY 1 LIMIT 3"
    assert "first groups" in verdicts(db, sql)[0][1]
    pushed(db, sql, ordered=True)


@pytest.mark.parametrize("sql", [
    "SELECT max(customer) FROM t",
    "SELECT min(id), max(customer) + 1, min(customer) FROM t",
    "SELECT min(name), max(name) FROM t",
    "SELECT max(name), min(id) FROM t WHERE name < 'c5'",
    "SELECT min(amount), max(amount) FROM t WHERE kind = 3",
    "SELECT max(customer) FROM t WHERE id < 0 OR id > 70000",
])
def test_extremes_keep_their_index_probes(cluster, db, sql):
    assert_same(db, Query(sql), ON, OFF)
    if db.explain(sql).remote_sql:
        sent, read = work_of(cluster, db, sql)
        assert sent <= 4 and read < 20


@pytest.mark.parametrize("sql, shards_asked", [
    ("SELECT max(id) FROM t", 0), ("SELECT min(id), max(id) FROM t", 1),
    ("SELECT id, count(*) FROM t GROUP BY 1 ORDER BY 1 LIMIT 5", 1),
    ("SELECT id, sum(kind) FROM t GROUP BY 1 ORDER BY 1 DESC LIMIT 5", 0),
    (f"SELECT id, kind FROM t WHERE id > {ROWS - 4} GROUP BY 1, 2 ORDER BY 1, 2 LIMIT 5", 2),
])
def test_ranges_of_the_key_are_asked_in_turn(db, sql, shards_asked):
    assert_same(db, Query(sql, ordered=True), ON, OFF)
    scans = db.explain(sql, analyze=True).nodes("Foreign Scan")
    assert sum(scan["Actual Loops"] for scan in scans) == shards_asked
    pushed(db, sql, ordered=True)


def test_a_probe_under_a_named_collation_is_left_to_stock(cluster, db):
    require_icu(db)
    db.execute("""
        CREATE TABLE named (name varchar(20) COLLATE "en-x-icu"); CREATE INDEX ON named (name);
        CREATE FOREIGN TABLE named_0 () INHERITS (named) SERVER shard0 OPTIONS (table_name 't');
        ANALYZE named_0""")
    assert "first row in order" in verdicts(db, "SELECT max(name) FROM named")[0][1]


def test_the_extremes_of_a_sample_are_not_the_tables(db):
    pushed(db, "SELECT max(id) FROM t TABLESAMPLE BERNOULLI (1) REPEATABLE (1)")


def test_a_shard_with_another_default_collation_is_not_trusted_to_sort(make_cluster):
    cluster = make_cluster(1)
    db = cluster.coordinator
    require_icu(db)
    if cluster.shards[0].major < 15:
        pytest.skip("a database cannot have an ICU collation")
    options = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'"
    with cluster.shards[0].server.create_database(options=options) as english:
        cluster.add_server("english", english)
        english.execute("""CREATE TABLE w (word) AS
                           VALUES ('apple'), ('Banana'), ('cherry'), ('Date')""")
        db.execute("""CREATE TABLE words (word text);
                      CREATE FOREIGN TABLE w () INHERITS (words) SERVER english""")
        assert db.row("SELECT min(word), max(word) FROM words") == ("Banana", "cherry")
        assert db.column("SELECT word FROM words GROUP BY 1 ORDER BY 1 LIMIT 2") == [
            "Banana", "Date"]


@pytest.mark.parametrize("aggregates", [
    "count(DISTINCT kind), count(DISTINCT feeling), sum(DISTINCT amount), count(*)",
    "mode() WITHIN GROUP (ORDER BY kind), count(DISTINCT (kind, feeling)),"
    " count(DISTINCT (feeling, kind)), percentile_disc(0.3) WITHIN GROUP (ORDER BY id % 2)",
    ", ".join(f"percentile_disc(0.{n + 10}) WITHIN GROUP (ORDER BY kind + {n})" for n in range(65)),
], ids=["distinct", "shared expressions", "many"])
@pytest.mark.parametrize("key", ["()", "kind"])
def test_several_distinct_aggregates_read_a_shard_once(cluster, db, aggregates, key):
    plan = pushed(db, f"SELECT {aggregates} FROM far WHERE customer < 50 GROUP BY {key}")
    on_shard = cluster.shards[0].explain(plan.remote_sql[0])
    assert sum("Relation Name" in node for node in on_shard.nodes()) == 1


@pytest.mark.parametrize("call", ["sum(amount + {})",
                                  "percentile_cont(0.5) WITHIN GROUP (ORDER BY amount + {})"])
def test_hundreds_of_aggregates_over_few_rows_are_left_to_stock(db, call):
    sql = f"SELECT {', '.join(map(call.format, range(300)))} FROM far WHERE customer = 3"
    assert "too few rows" in verdicts(db, sql)[0][1]
