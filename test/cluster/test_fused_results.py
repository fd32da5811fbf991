"""The fused scan's own arithmetic, comparisons and keys, at their edges."""
import itertools
import math
from fractions import Fraction
from random import Random

import pytest

from fusing import OFF, SMALL_TABLES, assert_as_stock, claim_few_values, fused_rows, scans
from harness.fixtures import fresh_database, require_icu

STATISTICS = ["count", "sum", "avg", "min", "max", "var_pop", "stddev"]
OPERATORS = ["<", "<=", "=", "<>", ">=", ">"]


@pytest.fixture(scope="module")
def session(server):
    with fresh_database(server) as database:
        yield database


@pytest.fixture
def db(session):
    with session.connection.transaction(force_rollback=True):
        session.set(SMALL_TABLES)
        yield session


def fill(db, columns, rows, at_least=1500):
    """Table t, with the rows repeated until a fused scan pays."""
    rows = list(rows)
    db.execute(f"CREATE TABLE t ({columns})")
    db.copy_rows("t", rows * math.ceil(at_least / len(rows)))
    db.execute("ANALYZE t")


def statistics(argument):
    return ", ".join(f"{name}({argument})" for name in STATISTICS)


def random_numeric(random):
    """Lengths and scales on both sides of what 64 bits hold, with runs of zeros and nines."""
    digits = random.choice(["0123456789", "0123456789", "0001", "9"])
    whole, places = ("".join(random.choices(digits, k=random.choice(lengths)))
                     for lengths in (range(21), [0, 0, 1, 2, 2, 3, 4, 5, 8, 9, 15, 18, 19, 70]))
    return f"{random.choice('+-')}0{whole}.{places}"


def test_each_numeric_is_read_exactly(db):
    random = Random(1)
    values = [random_numeric(random) for _ in range(3000)] + [
        "0", "0.000", "1e18", "1e-18", "1e-19", "9223372036854775807", "-9223372036854775808",
        "9223372036854775808", "1e300", "NaN", "Infinity", "-Infinity", None]
    fill(db, "k integer, x numeric", enumerate(values))
    claim_few_values(db, "t", "k")
    assert_as_stock(db, "SELECT k, sum(x), min(x), sum(x * x), sum(x + 0) FROM t GROUP BY k")


@pytest.mark.parametrize("expression", [
    "x + y", "x - y", "x * y", "x * (1 - y) * (1 + n)", "n - x * 0.001", "x * y + x * y * NULL"])
def test_fixed_point_arithmetic_has_the_servers_digits(db, expression):
    random = Random(2)
    edges = ["0", "0.00", "1", "9e17", "-9e17", "3037000500", "1e-18", "NaN", "Infinity", None]
    pairs = [*itertools.product(edges, edges),
             *((random_numeric(random), random_numeric(random)) for _ in range(700)),
             *((f"{random.uniform(-1e4, 1e4):.2f}", f"{random.random():.3f}") for _ in range(700))]
    fill(db, "k integer, x numeric, y numeric, n bigint",
         [(k, x, y, random.choice([0, 7, -2**63, None])) for k, (x, y) in enumerate(pairs)])
    claim_few_values(db, "t", "k")
    assert_as_stock(db, f"""SELECT k, sum({expression}), count({expression}),
                                   count(*) FILTER (WHERE {expression} > x) FROM t GROUP BY k""")


def test_a_group_may_mix_scales_and_widths(db):
    groups = [["1.5", "2.25", "3"], ["1e30", "0.5"], ["0.5", "1e30", "-7.125"], ["NaN", "1"],
              ["Infinity", "4"], ["Infinity", "-Infinity"], [None], [None, "2.0"],
              ["999999999999999999"], ["9" * 5000, "0." + "7" * 3000]]
    fill(db, "k integer, x numeric", [(k, x) for k, group in enumerate(groups) for x in group])
    assert_as_stock(db, f"SELECT k, {statistics('x')}, sum(x * x) FROM t GROUP BY k")


@pytest.mark.parametrize("kind, bits", [("smallint", 16), ("integer", 32), ("bigint", 64)])
def test_integer_sums_do_not_wrap(db, kind, bits):
    low, high = -2**(bits - 1), 2**(bits - 1) - 1
    fill(db, f"k integer, x {kind}", [(0, low), (1, high), (2, low), (2, high), (3, None)])
    assert_as_stock(db, f"SELECT k, {statistics('x')} FROM t GROUP BY k")


def test_integers_from_functions_keep_their_sign(db):
    fill(db, "n integer, h integer", [(n, None) for n in range(9)])
    db.execute("UPDATE t SET h = hashint4(n)")
    assert_as_stock(db, f"SELECT {statistics('hashint4(n)')} FROM t")
    counts = ", ".join(f"count(*) FILTER (WHERE h = hashint4({n}))" for n in range(9))
    assert_as_stock(db, f"SELECT {counts} FROM t")


def test_squares_with_more_places_than_numeric_has(db):
    fill(db, "x numeric", [("0." + "7" * 9000,)] + [(1,)] * 1500)
    assert_as_stock(db, "SELECT sum(x * x), variance(x) FROM t")


def test_a_square_that_overflows_is_still_an_error(db):
    fill(db, "x bigint", [(2**32,)])
    assert db.error("SELECT sum(x * x) FROM t").sqlstate == "22003"


def test_floats_are_rounded_once(db):
    random = Random(3)
    rows = [(k % 5, random.uniform(-1, 1) * 10.0 ** random.randint(-30 * (k % 5), 30 * (k % 5)))
            for k in range(2000)]
    fill(db, "k integer, x double precision", rows)
    sql = "SELECT k, sum(x), avg(x), var_pop(x), min(x), max(x) FROM t GROUP BY k"
    for k, *answers in fused_rows(db, sql):
        values = [Fraction(x) for key, x in rows if key == int(k)]
        mean = sum(values) / len(values)
        variance = sum((x - mean) ** 2 for x in values) / len(values)
        expected = [sum(values), mean, variance, min(values), max(values)]
        assert list(map(float, answers)) == list(map(float, expected))


def test_a_sum_of_reals_is_exact_until_it_is_rounded_to_real(db):
    fill(db, "x real", [(2.0**24,)] + [(1,)] * 2000)
    assert fused_rows(db, "SELECT sum(x)::integer, pg_typeof(sum(x)) FROM t") == [
        (str(2**24 + 2000), "real")]


@pytest.mark.parametrize("kind", ["real", "double precision"])
def test_special_floats(db, kind):
    groups = [["NaN", "-Infinity", 2], ["Infinity", 4], ["Infinity", "-Infinity"], [None], [0]]
    fill(db, f"k integer, x {kind}", [(k, x) for k, group in enumerate(groups) for x in group])
    assert_as_stock(db, f"SELECT k, {statistics('x')} FROM t GROUP BY k")


@pytest.mark.parametrize("kind", ["integer", "numeric", "real", "double precision"])
def test_summaries_have_the_bytes_that_the_aggregate_gives(db, kind):
    values = [1, 2, -30, None] if kind == "integer" else ["1.0", "1.00", "-0", "1e25", "NaN", None]
    fill(db, f"k integer, x {kind}", [(k, x) for k in range(7) for x in values[:k + 1]])
    assert_as_stock(db, """SELECT k, summarize(x)::bytea, summarize(x) FILTER (WHERE k > 2)::bytea
                           FROM t GROUP BY k""")


INTEGERS = [-32768, -1, 0, 1, 32767]
FLOATS = ["-Infinity", "-1.5", "-0", "0", "1e-40", "0.1", "Infinity", "NaN"]
DATES = ["-infinity", "4714-11-24 BC", "1999-12-31", "2000-01-01", "2024-03-10", "infinity"]
MOMENTS = [*DATES, "1999-12-31 23:59:59.999999", "2024-03-10 02:30", "2024-03-10 03:00",
           "2024-11-03 01:30", "294276-12-30"]
WORDS = ["", "a", "a ", "ab", "é", "long " * 500]
FAMILIES = [
    {"smallint": INTEGERS, "integer": [*INTEGERS, 2**31 - 1], "bigint": [-2**63, 0, 2**63 - 1],
     "numeric": ["-1", "0.00", "0.999999999999999999", "1.0", "1e-30", "1e30", "NaN"]},
    {"real": FLOATS, "double precision": FLOATS},
    {"date": [*DATES, "5874897-12-31"], "timestamp": MOMENTS, "timestamptz": MOMENTS},
    {"text": WORDS, "varchar": WORDS, "bpchar": WORDS},
    {"time": ["00:00", "12:00", "24:00"]},
    {"boolean": [False, True]},
    {"uuid": [f"{n:032x}" for n in (0, 1, 2**127)]},
]


@pytest.mark.parametrize("family, kind", [(family, kind) for family in FAMILIES for kind in family])
def test_comparisons_with_constants(db, family, kind):
    db.set({"TimeZone": "America/New_York", "cpu_tuple_cost": 100})
    fill(db, f"k integer, x {kind}", enumerate([*family[kind], None]), at_least=400)
    for other, values in family.items():
        constants = [*(f"'{value}'::{other}" for value in values), f"(SELECT NULL::{other})"]
        tests = [test for constant in constants for operator in OPERATORS
                 for test in (f"x {operator} {constant}", f"{constant} {operator} x")]
        counts = ", ".join(f"count(*) FILTER (WHERE {test})"
                           for test in [*tests, "x IS NULL", "x IS NOT NULL"])
        assert_as_stock(db, f"SELECT k, {counts} FROM t GROUP BY k")


KEYS = {
    "boolean": [False, True],
    '"char"': ["a", "\\351"],
    "integer": [0, -1, 2**31 - 1, -2**31],
    "oid": [0, 2**32 - 1],
    "bigint": [0, 1, 2**32, -1, -2**63],
    "double precision": [0, 1.5, "NaN"],
    "timestamptz": ["2000-01-01", "infinity"],
    "uuid": [f"{n:032x}" for n in (0, 1, 2**64, 2**127)],
    "interval": ["0", "1 day", "1 year"],
    "macaddr": ["00:00:00:00:00:00", "00:00:00:00:00:01"],
    "name": ["", "a", "b" * 63],
    "bytea": ["\\x", "\\x00", "\\x0000", "\\x" + "00" * 15, "\\x" + "00" * 16, "\\x" + "ff" * 15],
    "text": [*("k" * length for length in (0, 1, 7, 8, 9, 14, 15, 16, 126, 127, 9000)),
             "k" * 14 + "x", "k" * 15 + "x"],
    "numeric": [0, "1.5", "1e40", "123456789012345678901234567890.5"],
    "integer[]": ["{}", "{1}", "{1,NULL}"],
}


@pytest.mark.parametrize("kind", KEYS)
def test_keys(db, kind):
    values = [*KEYS[kind], None]
    fill(db, f"a {kind}, b {kind}", list(itertools.product(values, values)) * 10)
    assert len(assert_as_stock(db, "SELECT a, count(*) FROM t GROUP BY a")) == len(values)
    assert_as_stock(db, "SELECT a, coalesce(b, a), count(*) FROM t GROUP BY 1, 2")


@pytest.mark.parametrize("kind, values", [
    ("numeric", ["1.0", "1.00"]), ("double precision", ["0", "-0"]), ("bpchar", ["a", "a "]),
    ("interval", ["1 mon", "30 days"])])
def test_equal_keys_with_different_bytes_are_one_group(db, kind, values):
    fill(db, f"k {kind}", [(value,) for value in values])
    assert fused_rows(db, "SELECT count(*) FROM t GROUP BY k") == [("1500",)]


def test_a_collation_that_ignores_case(db):
    require_icu(db)
    db.execute("""CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2',
                                             deterministic = false)""")
    fill(db, "k text COLLATE any_case", [("pear",), ("PEAR",), ("fig",)])
    assert sorted(fused_rows(db, "SELECT count(*) FROM t GROUP BY k")) == [("1000",), ("500",)]
    assert fused_rows(db, "SELECT count(*) FROM t WHERE k = 'Pear'") == [("1000",)]


@pytest.mark.parametrize("step", [1, 1000, 46368, 2**16])
def test_integer_keys_at_any_spacing(db, step):
    db.execute(f"CREATE TABLE t AS SELECT n % 5000 * {step} AS k FROM generate_series(1, 20000) n")
    claim_few_values(db, "t", "k")
    assert len(assert_as_stock(db, "SELECT k, count(*) FROM t GROUP BY k")) == 5000


@pytest.mark.parametrize("keys", ["p, q", "p + 1, q + 1", "p, q, r"])
def test_a_subquerys_columns_are_not_taken_for_its_tables(db, keys):
    """Both are the first relation of their query, so their columns have the same numbers."""
    fill(db, "a integer, b integer, c integer", [(n % 2, 10 + n % 3, 20) for n in range(6)])
    assert_as_stock(db, f"""SELECT {keys}, count(*), count(DISTINCT r)
                            FROM (SELECT b, a, c FROM t OFFSET 0) s (p, q, r) GROUP BY {keys}""")


@pytest.mark.parametrize("around", ["{}", "SELECT * FROM (VALUES (1), (2)) v, ({}) s"])
def test_explain_names_the_columns_that_a_subquery_reads(db, around):
    fill(db, "a integer, b integer, c integer", [(n % 2, n % 3, 4) for n in range(6)])
    sql = around.format("""SELECT a, sum((SELECT n FROM generate_series(0, 9) n WHERE n = c + b))
                           FROM t GROUP BY a""")
    assert_as_stock(db, sql)
    for options in "COSTS off", "ANALYZE, VERBOSE":
        assert "n = (t.c + t.b)" in db.explain_text(sql, options)


def test_arguments_are_evaluated_only_for_rows_that_pass(db):
    fill(db, "n integer, x numeric", [(0, 0), (5, 5)])
    assert_as_stock(db, "SELECT 10 / n, sum(10 / x) FROM t WHERE n <> 0 GROUP BY 1")
    assert_as_stock(db, "SELECT sum(10 / n) FILTER (WHERE n <> 0), sum(n) FROM t")
    assert_as_stock(db, """SELECT sum(x * (SELECT 1 / (count(*) - count(*)) FROM pg_am))
                                  FILTER (WHERE n > 9), sum(x) FROM t""")
    assert db.error("SELECT sum(10 / n) FROM t").sqlstate == "22012"


def test_no_rows(db):
    fill(db, "k integer, x numeric", [(1, 1), (2, 2)])
    assert_as_stock(db, f"SELECT {statistics('x')}, summarize(x) FROM t WHERE k > 2")
    assert assert_as_stock(db, "SELECT k, count(*) FROM t WHERE x > 2 GROUP BY k") == []
    assert assert_as_stock(db, "SELECT k, count(*) FROM t WHERE k = 3 GROUP BY k") == []


def test_the_setting_switches_it_off(db):
    fill(db, "x integer", [(1,)])
    assert "Fused Scan" in db.explain_text("SELECT sum(x) FROM t")
    db.set(OFF)
    assert "Fused Scan" not in db.explain_text("SELECT sum(x) FROM t")


def test_small_groups_of_wide_values_are_left_to_the_server(db):
    db.execute("""
        CREATE TABLE wide AS
        SELECT i % 1000 AS many, i % 5 AS few, (i / 7.0)::numeric(38, 18) AS long,
               i::numeric(38, 2) AS short, 10 ^ (i % 40 - 20)::float8 AS scattered
        FROM generate_series(1, 20000) i;
        ANALYZE wide""")
    fused = [(key, value) for key in ("many", "few")
             for value in ("long", "short", "short / 3", "scattered")
             if scans(db, f"SELECT sum({value}) FROM wide GROUP BY {key}")]
    assert fused == [("many", "short"), ("few", "long"), ("few", "short"), ("few", "short / 3"),
                     ("few", "scattered")]


def test_sums_of_values_at_several_scales(db):
    db.execute("""
        CREATE TABLE scales AS
        SELECT n % 7 AS k, CASE WHEN n % 50 = 0 THEN NULL WHEN n % 7 = 6 THEN n % 4
                                WHEN n % 911 = 0 THEN 900000000000000000
                                ELSE round(n / 7.0 - 300, n % (1 + n / 900)) END AS x
        FROM generate_series(1, 5000) n;
        ANALYZE scales""")
    for outputs in "sum(x), avg(x), count(x)", "variance(x)", "min(x), max(x), sum(x)", \
                   "sum(CASE WHEN x > 0 THEN x ELSE 0 END)":
        assert_as_stock(db, f"SELECT k, {outputs} FROM scales GROUP BY k")


def test_arrays_are_searched_through_a_view(db):
    """From 17 the server looks up an array's table, to price a search of it."""
    db.execute("""
        CREATE TABLE posts AS SELECT n % 3 AS k, ARRAY[n % 2, n % 5] AS tags
        FROM generate_series(1, 3000) n;
        CREATE VIEW shown AS TABLE posts;
        ANALYZE posts""")
    assert_as_stock(db, """SELECT k = ALL (tags), count(*) FILTER (WHERE 1 = ANY (tags))
                           FROM shown WHERE k = ANY (tags) GROUP BY 1""")
