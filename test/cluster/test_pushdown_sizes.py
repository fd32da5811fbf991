"""Shard SQL and the memory of planning grow linearly with the query, and depth is no new error."""
import re
from bisect import bisect_left
from functools import reduce
from pathlib import Path

import psycopg
import pytest

import fusing
from harness.fixtures import fresh_cluster
from pushing import OFF, ON, attach, pushed

COLUMNS = """id integer, price numeric, word text, code varchar(9), padded char(3), flag boolean,
             day date, at timestamptz, span interval"""
ROWS = """SELECT n, n / 2.0, 'w' || n % 4, 'w' || n % 3, 'w' || n % 2, n % 2 = 0,
                 date '2024-03-01' + n, date '2024-03-01' + n, n * interval '1 mon 1 day 1 hour'
          FROM generate_series(1, 12) n"""


@pytest.fixture(scope="module")
def shop():
    with fresh_cluster(1) as cluster:
        for db in cluster.shards[0], cluster.coordinator:
            db.execute(f'ALTER DATABASE {db.value("SELECT current_database()")} SET jit = off')
        cluster.shards[0].execute(f"CREATE TABLE items ({COLUMNS}); INSERT INTO items {ROWS}")
        attach(cluster.coordinator, "items", COLUMNS)
        cluster.coordinator.execute(f"""
            CREATE TABLE here ({COLUMNS});
            INSERT INTO here {ROWS}, generate_series(1, 80); ANALYZE here;
            CREATE FUNCTION same(n integer) RETURNS integer STABLE LANGUAGE plpgsql
                AS 'BEGIN RETURN n; END'""")
        yield cluster


@pytest.fixture
def db(shop):
    with shop.coordinator.session() as session:
        session.execute("SET TimeZone = 'America/New_York'")
        yield session


def nested(template, innermost, levels):
    return reduce(lambda inner, _: template.replace("@", inner), range(levels), innermost)


def arms(template):
    return " ".join(template.format(n, n + 1) for n in range(12))


# A level, with @ for the level below it, and the innermost operand.
NESTINGS = {
    "integer case": (f"CASE @ {arms('WHEN {} THEN {}')} ELSE 0 END", "id"),
    "text case": ("CASE @ " + arms("WHEN 'w{}' THEN 'w{}'") + " ELSE 'w0' END", "code"),
    "case with casts": (f"CASE @ {arms('WHEN {}.0 THEN {}')} ELSE 0 END", "id"),
    "boolean case": ("CASE @ WHEN true THEN id > 3 WHEN false THEN id < 9 END", "flag"),
    "case across zones": ("CASE @ WHEN day THEN at + '1 day' WHEN day + 1 THEN at END", "at"),
    "shifted instant": ("(@ + span)", "at"),
    "shifting span": ("(at - @ - at)", "span"),
    "zoned comparison": ("CASE WHEN @ < day + 9 THEN at END", "at"),
    "array of a case": ("CASE WHEN id = ANY (CASE @ WHEN 1.0 THEN ARRAY[1] WHEN 2.0 THEN ARRAY[id] "
                        "END) THEN id ELSE 2 END", "id"),
}


@pytest.mark.parametrize("name", NESTINGS)
def test_each_level_adds_the_same_length(db, name):
    def length(levels):
        key = nested(*NESTINGS[name], levels)
        (remote_sql,) = pushed(db, f"SELECT {key}, avg(id) FROM items GROUP BY 1").remote_sql
        return len(remote_sql)

    short, middle, long = length(3), length(6), length(9)
    assert long - middle <= 1.05 * (middle - short)


@pytest.mark.parametrize("case", [
    "id % 3 WHEN 1 THEN 1 WHEN 2::bigint THEN 2", "price WHEN 1 THEN 1 WHEN 1.50 THEN 2",
    "code WHEN 'w1' THEN 1 WHEN word THEN 2", "padded WHEN 'w1  ' THEN 1 WHEN code THEN 2",
    "code || ' ' WHEN 'w1' THEN 1 WHEN 'w2 ' THEN 2", "ARRAY[word] WHEN '{w1}' THEN 1",
    "(code || ' ')::varchar WHEN padded THEN 1", "current_user WHEN word THEN 1"])
def test_a_simple_case_stays_one(db, case):
    (remote_sql,) = pushed(db, f"SELECT id, sum(CASE {case} END) FROM items GROUP BY 1").remote_sql
    assert "CASE" in remote_sql and "CASE WHEN" not in remote_sql


def peak_kilobytes(shop, sql, settings):
    """How far planning and starting the query raises a new backend's peak memory."""
    with shop.coordinator.session() as session:
        status = Path(f"/proc/{session.value('SELECT pg_backend_pid()')}/status")
        session.set(settings)
        session.execute("EXPLAIN SELECT avg(id) FROM items")

        def peak():
            return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1])

        before = peak()
        session.execute(f"EXPLAIN {sql}")
        return peak() - before


def series(template, separator, count):
    return separator.join(template.replace("@", str(n)) for n in range(count))


LONG = {
    "sum": f"SELECT avg({series('id', ' + ', 3000)}) FROM items",
    "sum of products": f"SELECT avg({series('price * @', ' + ', 2000)}) FROM items",
    "calls": f"SELECT avg({nested('abs(@)', 'id', 1000)}) FROM items",
    "guarded sum": f"SELECT avg(id * ({series('(SELECT @)', ' + ', 300)})) FROM items",
    "preconditions": "SELECT avg(id) FROM items WHERE " + series(
        "current_setting('application_name') = '@' OR id = 9 / same(@ + 1)", " OR ", 400),
}


@pytest.mark.parametrize("name", LONG)
def test_long_expressions_are_planned_in_little_memory(shop, db, name):
    pushed(db, LONG[name])
    assert peak_kilobytes(shop, LONG[name], ON) < peak_kilobytes(shop, LONG[name], OFF) + 40_000


def test_long_preconditions_still_protect(db):
    misses = series("same(@) < 0 OR id = 3 / same(@ + 1)", " OR ", 20)
    pushed(db, f"""SELECT avg(id) FROM items
                   WHERE {misses} OR (SELECT 0) = 0 OR id = 1 / (SELECT 0)""")
    pushed(db, f"""SELECT (SELECT avg(id) FROM items WHERE {misses} OR n = 0 OR id = 12 / same(n))
                   FROM generate_series(0, 3) n""")


def stacked(db, level, innermost, levels):
    """A view whose `x` has more levels than a parser would take at once."""
    db.execute(f"CREATE TEMP VIEW v0 AS SELECT {innermost} AS x, * FROM items")
    for n in range(10):
        db.execute(f"""CREATE TEMP VIEW v{n + 1} AS SELECT {nested(level, "x", levels // 10)} AS x,
                       id, at, span, word FROM v{n}""")
    return "SELECT count(x || '') FROM v10" if innermost == "word" else "SELECT max(x) FROM v10"


@pytest.mark.parametrize("level, innermost, deepest", [
    ("(@ + id)", "id", 3000), ("(id + @)", "id", 1800), ("abs(@)", "id", 1800),
    ("CASE WHEN id > 0 THEN @ END", "id", 1000), ("(@ + interval '1 day')", "at", 820),
    ("replace(word, 'x', @)", "word", 1100), ("CASE @ WHEN 1.0 THEN 2 ELSE 1 END", "id", 80)])
def test_what_is_too_deep_for_a_shard_stays_here(db, level, innermost, deepest):
    assert "GROUP BY" not in pushed(db, stacked(db, level, innermost, deepest)).remote_sql[0]
    db.execute("DISCARD TEMP")
    deeper = stacked(db, level, innermost, deepest * 11 // 10 + 10)
    assert len(pushed(db, deeper).remote_sql[0]) < 500


@pytest.mark.parametrize("table", ["items", "here"])
@pytest.mark.parametrize("level", ["(@ + price)", "abs(@)", "CASE @ WHEN 1 THEN 2 ELSE price END"])
def test_what_just_fits_the_stack_in_stock_is_no_new_error(db, table, level):
    def query(levels):
        return f"SELECT avg({nested(level, 'price', levels)}) FROM {table}"

    def overflows(levels):
        try:
            db.execute(query(levels))
        except psycopg.errors.StatementTooComplex:
            return True
        return False

    db.set({"max_stack_depth": "200kB"} | fusing.SMALL_TABLES)
    with db.settings(OFF | fusing.OFF):
        deepest = bisect_left(range(2000), True, key=overflows) - 1
        sql = query(deepest * 95 // 100)
        expected = db.text_rows(sql)
    assert 100 < deepest < 1999
    assert db.text_rows(sql) == expected


def test_a_fused_scan_of_a_long_sum(db):
    db.set(fusing.SMALL_TABLES)
    fusing.assert_as_stock(db, f"""
        SELECT sum({series('price * @', ' + ', 500)}),
               sum(price * 7 + price * 8), sum(price * 7 - 8) FROM here""")
