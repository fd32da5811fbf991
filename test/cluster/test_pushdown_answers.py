"""Faults that systems with partial aggregates are known for, and the plans that must push."""
import math
from decimal import Decimal

import pytest

from harness import Cluster
from harness.fixtures import fresh_cluster
from pushing import ON, pushed, verdicts


@pytest.fixture(scope="module")
def shared():
    with fresh_cluster(2) as cluster:
        yield cluster


@pytest.fixture
def spread(shared):
    """Makes the table t, whose column x has the given values on each shard."""
    db = shared.coordinator

    def create(type_name, *by_shard):
        shared.create_table("t", f"shard integer, name text, x {type_name}", "LIST (shard)",
                            ["FOR VALUES IN (0)", "FOR VALUES IN (1)"])
        for shard, values in enumerate(by_shard):
            db.copy_rows("t", [(shard, *(value if isinstance(value, tuple) else ("a", value)))
                               for value in values])
        db.execute("SET partials.pushdown = require")
        return db

    yield create
    db.execute("RESET ALL; DEALLOCATE ALL; DROP TABLE t CASCADE")
    shared.on_shards("DROP TABLE t")


@pytest.mark.parametrize("type_name, first, second, outputs, expected", [
    ("integer", [10, 30], [90], "avg(x)", ["43.3333333333333333"]),
    ("integer", [10, None], [20], "count(x), avg(x)", ["2", "15.0000000000000000"]),
    ("integer", [1], [2], "avg(x)", ["1.5000000000000000"]),
    ("integer", [3], [5, 7], "stddev(x), avg(x)", ["2.0000000000000000", "5.0000000000000000"]),
    ("integer", [], [6, 8], "count(x), avg(x)", ["2", "7.0000000000000000"]),
    ("integer", [], [6, 8], "count(x) FILTER (WHERE x > 9), avg(x) FILTER (WHERE x > 9)",
     ["0", None]),
    ("integer", [10, 20], [20, 30], "count(DISTINCT x) FILTER (WHERE x > 15)", ["2"]),
    ("integer", [2**31 - 1], [2**31 - 1, 2**31 - 1], "var_pop(x)", ["0"]),
    ("float8", [1000000001], [1000000002, 1000000003], "var_samp(x)", ["1"]),
    ("float8", [0.1], [0.1, 0.1], "var_pop(x) < 1e-30", ["t"]),
    ("bigint", [2**53 + 1], [2**53 + 2], "avg(x)", ["9007199254740993.5000"]),
    ("bigint", [9 * 10**18] * 2, [9 * 10**18], "sum(x)", ["27000000000000000000"]),
    ("float8", [math.nan], [-math.inf, 2], "min(x), max(x), sum(x)", ["-Infinity", "NaN", "NaN"]),
    ("float8", [math.inf], [4], "sum(x), variance(x)", ["Infinity", "NaN"]),
    ("numeric", ["Infinity"], ["-Infinity"], "sum(x), stddev(x)", ["NaN", "NaN"]),
    ("numeric", ["1.0"], ["1.00", "2"], "count(DISTINCT x), sum(x)", ["2", "4.00"]),
    ("integer", [1, 1, 1], [2, 9], "percentile_cont(0.5) WITHIN GROUP (ORDER BY x)", ["1"])])
def test_known_answers(spread, type_name, first, second, outputs, expected):
    db = spread(type_name, first, second)
    assert list(db.text_rows(f"SELECT {outputs} FROM t")[0]) == expected
    pushed(db, f"SELECT {outputs} FROM t")


def test_every_shard_pruned(spread):
    db = spread("integer", [1], [2])
    db.execute("""SET plan_cache_mode = force_generic_plan;
                  PREPARE q AS SELECT count(*), sum(x) FROM t WHERE shard = $1""")
    assert db.rows("SELECT count(*), sum(x) FROM t WHERE shard = 3") == [(0, None)]
    assert db.rows("EXECUTE q(3)") == [(0, None)]
    assert db.rows("SELECT count(*), sum(x) FROM t WHERE now() < '2000-01-01'") == [(0, None)]
    assert db.rows("SELECT count(*) FROM t WHERE now() < '2000-01-01' GROUP BY name") == []


def test_pruned_shards_are_not_asked(spread):
    db = spread("integer", [1], [2])
    db.execute("""SET plan_cache_mode = force_generic_plan;
                  PREPARE q AS SELECT avg(x) FROM t WHERE shard = $1""")
    for sql in ("SELECT avg(x) FROM t WHERE shard = 1", "EXECUTE q(1)",
                "SELECT avg(x) FROM t WHERE shard = (SELECT 1)"):
        assert db.value(sql) == 2
        plan = db.explain(sql, analyze=True)
        assert sum(node["Actual Loops"] for node in plan.nodes() if "Remote SQL" in node) == 1


def test_having_and_limit_see_whole_groups(spread):
    db = spread("integer", [("A", 4), ("A", 4), ("B", 7), ("C", 1)], [("A", 4), ("C", 99)])
    assert db.column("SELECT name FROM t GROUP BY 1 HAVING count(*) > 1 ORDER BY 1") == ["A", "C"]
    assert db.value("SELECT name FROM t GROUP BY 1 ORDER BY avg(x) LIMIT 1") == "A"


def test_one_row_for_each_group_and_shard(spread):
    rows = [(f"group {n % 5}", n) for n in range(1000)]
    db = spread("integer", rows, rows)
    plan = db.explain("SELECT name, avg(x), stddev(x) FROM t GROUP BY name", analyze=True)
    assert plan.rows_from_shards == 10
    assert all(node["Async Capable"] for node in plan.nodes("Foreign Scan"))


def test_views_and_insert_select(spread):
    db = spread("numeric", [1, 2], [6])
    db.execute("""CREATE VIEW means AS SELECT name, avg(x) AS mean FROM t GROUP BY name;
                  CREATE TEMPORARY TABLE kept (name text, mean numeric(5,1))""")
    pushed(db, "SELECT * FROM means WHERE name = 'a' AND mean > 1")
    assert db.explain("INSERT INTO kept TABLE means").nodes("Partials")
    assert db.rows("INSERT INTO kept TABLE means RETURNING *") == [("a", Decimal("3.0"))]
    db.execute("INSERT INTO t SELECT 0, name, sum(x) FROM t GROUP BY name")
    assert db.value("SELECT sum(x) FROM t") == 18


def test_scrolling_and_held_cursors(spread):
    db = spread("integer", [("a", 1), ("b", 2)], [("a", 3), ("c", 4)])
    db.execute("DECLARE c SCROLL CURSOR WITH HOLD FOR "
               "SELECT name, sum(x) FROM t GROUP BY 1 ORDER BY 1")
    assert db.rows("FETCH LAST FROM c") == [("c", 4)]
    assert db.rows("FETCH BACKWARD 2 FROM c") == [("b", 2), ("a", 4)]
    db.execute("CLOSE c")


def test_a_shard_that_cannot_take_part_sends_rows(cluster):
    db = cluster.coordinator
    for each in db, *cluster.shards:
        each.execute("CREATE EXTENSION hstore")
    cluster.create_table("t", "id integer, tags hstore", "HASH (id)")
    db.execute("""INSERT INTO t SELECT n, hstore('a', 'b') FROM generate_series(1, 300) n;
                  ALTER SERVER shard0 OPTIONS (extensions 'hstore');
                  ALTER SERVER shard2 OPTIONS (extensions 'hstore')""")
    sql = "SELECT avg(id), count(*) FROM t WHERE tags ? 'a'"
    assert [is_pushed for is_pushed, _ in verdicts(db, sql)] == [True, False, True]
    assert db.row(sql) == (Decimal("150.5"), 300)
    pulled = db.value("SELECT count(*) FROM t_1")
    assert db.explain(sql, analyze=True).rows_from_shards == pulled + 2


def test_floats_have_the_same_bits_for_any_layout(make_cluster):
    cluster = make_cluster(extension=True)
    cluster.create_table("t", "id integer, x float8", "HASH (id)")
    db = cluster.coordinator
    db.execute("SET partials.pushdown = require")
    answers = set()
    for start in range(6):
        db.execute("TRUNCATE t")
        db.copy_rows("t", enumerate([1e16, 1, -1e16, 1], start))
        answers.add(db.row("SELECT sum(x), avg(x), stddev(x), corr(x, x * 0.1) FROM t"))
    assert [answer[:2] for answer in answers] == [(2, 0.5)]


def test_our_own_aggregates_push_where_the_shards_have_them(make_cluster):
    cluster = make_cluster(extension=True)
    cluster.create_table("t", "id integer, x numeric, word text", "HASH (id)")
    cluster.create_table("daily", "id integer, x numeric_summary, words text_tally", "HASH (id)")
    db = cluster.coordinator
    db.execute("""INSERT INTO t SELECT n, n / 4.0, n % 7 FROM generate_series(1, 200) n;
                  INSERT INTO daily SELECT id % 20, summarize(x), tally(word) FROM t GROUP BY 1""")
    for sql in ("""SELECT id % 2, summarize(x), summarize(x::float8), summarize_pair(x, id),
                          tally(word), tally(id) FILTER (WHERE x > 3) FROM t GROUP BY 1""",
                """SELECT id % 2, avg(x), stddev(x), total_count(x), combine(x), max(x),
                          count_distinct(words), most_common(words) FROM daily GROUP BY 1"""):
        pushed(db, sql)
        assert db.explain(sql, analyze=True).rows_from_shards <= 6


def test_statistics_that_predict_no_reduction_decline(cluster):
    cluster.create_table("t", "id integer, x integer", "HASH (id)")
    db = cluster.coordinator
    db.execute("INSERT INTO t SELECT n, n % 10 FROM generate_series(1, 6000) n")
    unique = "SELECT avg(x) FROM t GROUP BY id"
    assert all(is_pushed for is_pushed, _ in verdicts(db, unique))
    db.execute("ANALYZE t")
    assert not any(is_pushed for is_pushed, _ in verdicts(db, unique))
    assert all(is_pushed for is_pushed, _ in verdicts(db, "SELECT avg(id) FROM t GROUP BY x"))
    pushed(db, unique)


def test_many_groups_spill_to_disk(spread):
    db = spread("integer", [], [])
    db.execute("INSERT INTO t SELECT n % 2, n % 5000, n FROM generate_series(1, 20000) n")
    pushed(db, """SELECT name, avg(x), count(DISTINCT x), mode() WITHIN GROUP (ORDER BY x)
                  FROM t GROUP BY name""", {"work_mem": "64kB"})


def test_a_dead_shard_is_an_error(db, make_server):
    servers = [make_server(extension=False) for _ in range(2)]
    cluster = Cluster(db, [server.create_database() for server in servers])
    cluster.create_table("t", "id integer", "HASH (id)")
    db.execute("INSERT INTO t SELECT generate_series(1, 100)")
    db.set(ON)
    assert db.value("SELECT sum(id) FROM t") == 5050
    servers[1].kill()
    assert db.error("SELECT sum(id) FROM t").sqlstate.startswith("08")
    servers[1].start()
    assert db.value("SELECT sum(id) FROM t") == 5050
