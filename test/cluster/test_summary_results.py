"""Summaries against the built-in aggregates, and against NIST's certified values."""
import csv
from decimal import Context, Decimal
from fractions import Fraction
from random import Random

import pytest

from generator import seeds
from harness.fixtures import fresh_database

PLAIN = ["sum", "avg", "min", "max"]
SPREADS = ["variance", "var_samp", "var_pop", "stddev", "stddev_samp", "stddev_pop"]
PAIRS = ["regr_count", "regr_avgx", "regr_avgy", "regr_sxx", "regr_syy", "regr_sxy", "regr_r2",
         "regr_slope", "regr_intercept", "covar_pop", "covar_samp", "corr"]
SPECIALS = ["NaN", "Infinity", "-Infinity"]


@pytest.fixture(scope="module")
def database(server):
    with fresh_database(server) as made:
        made.set({"partials.fused_scan": "off"})
        yield made


@pytest.fixture
def db(database):
    with database.connection.transaction(force_rollback=True):
        yield database


def load(db, random, columns, draw, groups=400):
    """Groups of 1 to 12 rows in three parts each. `draw(style)` gives a row's values."""
    db.execute(f"CREATE TABLE t (g int, part int, {columns})")
    db.copy_rows("t", ((g, random.randrange(3), *draw(g))
                       for g in range(groups) for _ in range(random.randint(1, 12))))


def three_ways(db, names, builder="summarize", arguments="x", shown="{}"):
    """Rows from the built-ins, from aggregates over stored parts, and from the _of functions."""
    def query(call, source):
        calls = ", ".join(shown.format(call.format(name)) for name in names)
        return db.text_rows(f"SELECT g, {calls} FROM {source} ORDER BY g")

    state = f"{builder}({arguments})"
    kind = db.value(f"SELECT pg_typeof({state})::text FROM t WHERE false")
    parts = f"(SELECT g, {state}::text::{kind}::bytea::{kind} AS s FROM t GROUP BY g, part) parts"
    return (query(f"{{}}({arguments})", "t GROUP BY g"), query("{}(s)", f"{parts} GROUP BY g"),
            query(f"{{}}_of({state})", "t GROUP BY g"))


def assert_alike(stock, merged, direct):
    assert merged == stock
    assert direct == stock


def any_numeric(random, style):
    if random.random() < 0.05:
        return random.choice([None, 0, *(SPECIALS if style % 9 == 0 else [])])
    digits = random.randint(1, [2, 6, 18, 20, 45, 300][style % 6])
    scale = [0, 2, random.randint(0, 6), random.randint(-30, 70), random.randint(490, 1100)]
    return f"{random.randint(-10 ** digits // 3, 10 ** digits)}e{-scale[style % 5]}"


@pytest.mark.parametrize("seed", seeds(2))
def test_numerics_have_the_digits_of_the_built_ins(db, seed):
    random = Random(seed)
    load(db, random, "x numeric", lambda style: [any_numeric(random, style)])
    assert_alike(*three_ways(db, ["sum", "avg", *SPREADS]))
    assert_alike(*three_ways(db, ["min", "max"], shown="trim_scale({})"))
    assert db.value("""
        SELECT bool_and(same) FROM (
            SELECT (stddev_samp(x)::text, var_pop(x)::text) IS NOT DISTINCT FROM (
                partials_numeric_spread(count(x), sum(x), sum(x * x), true, true)::text,
                partials_numeric_spread(count(x), sum(x), sum(x * x), false, false)::text) AS same
            FROM t GROUP BY g) groups""")


@pytest.mark.parametrize("kind, bits", [("smallint", 15), ("integer", 31), ("bigint", 63)])
def test_integers_have_the_digits_of_the_built_ins(db, kind, bits):
    random = Random(bits)
    edges = [-2 ** bits, 2 ** bits - 1, 0, 1, None]
    load(db, random, f"x {kind}", lambda style: [
        random.choice(edges) if style % 4 == 0 else random.randrange(2 ** (style % bits + 1))])
    assert_alike(*three_ways(db, PLAIN + SPREADS))


def test_numerics_at_the_ends_of_their_range_even_when_toasted(db):
    db.execute("""
        CREATE TABLE t (g int, part int, x numeric);
        INSERT INTO t VALUES (1, 1, 4e131071), (1, 2, -1e-16383), (1, 3, 7),
                             (2, 1, repeat('1234', 3000)::numeric), (2, 2, 0.5),
                             (3, 1, 1e-16383), (3, 2, 3e-16383)""")
    assert_alike(*three_ways(db, PLAIN))
    db.execute("DELETE FROM t WHERE g = 1")
    assert_alike(*three_ways(db, SPREADS))


@pytest.mark.parametrize("kind", ["real", "float8"])
def test_floats_treat_special_values_as_the_built_ins_do(db, kind):
    random = Random(1)
    load(db, random, f"x {kind}", lambda style: [
        random.choice([None, "-0", *SPECIALS[:style % 4], *[1, -3, 0.5][:style % 3 * 2]])])
    assert_alike(*three_ways(db, PLAIN, shown="{}::float8"))
    assert_alike(*three_ways(db, SPREADS, shown="round({}::numeric, 9)"))


def test_pairs_are_null_and_nan_where_the_built_ins_are(db):
    random = Random(2)

    def value(style):
        return random.choice([None, 2, *SPECIALS[:style % 8 // 2 * (style % 2)],
                              *[-3, 7, 0, 1.5][:style % 5]])

    load(db, random, "y float8, x float8", lambda style: [value(style), value(style // 7)], 1000)
    assert_alike(*three_ways(db, PAIRS, "summarize_pair", "y, x", "round({}::numeric, 9)"))
    assert not db.rows("""
        SELECT g FROM t WHERE x + y IS NOT NULL GROUP BY g
        HAVING weighted_avg_of(summarize_pair(y, x))
               IS DISTINCT FROM sum(x * y) / nullif(sum(x), 0)""")


def test_intervals_match_the_built_ins(db):
    random = Random(3)

    def value(style):
        if db.major >= 17 and style % 5 == 0 and random.random() < 0.2:
            return "infinity" if style % 2 else "-infinity"
        return random.choice([None, f"{random.randint(-40, 40)} mons {random.randint(-99, 99)} "
                                    f"days {random.randint(-10 ** 12, 10 ** 12) / 1e6:f} s"])

    load(db, random, "x interval", lambda style: [value(style)])
    assert_alike(*three_ways(db, PLAIN))


def test_infinite_intervals_are_kept_even_where_they_cannot_be_shown(db):
    state = """'{"count": 2, "infinity": 1, "negative_infinity": 1}'::interval_summary"""
    assert db.value(f"SELECT count_of({state} + summarize(interval '1 day'))") == 3
    if db.major >= 17:
        assert db.text_rows("SELECT min_of(summarize(interval '-infinity'))") == [("-infinity",)]
    assert db.error(f"SELECT sum_of({state})").sqlstate == "22008"


def read(path):
    with open(path) as file:
        return list(csv.DictReader(file))


def fifteen_digits(value):
    return Context(prec=15).plus(Decimal(value))


def test_nist_sets_cut_at_random(db, reference_data):
    random = Random(4)
    sets = read(reference_data / "nist/certified_univariate.csv")
    assert len(sets) == 9
    db.execute("CREATE TABLE t (name text, part int, y numeric)")
    for certified in sets:
        name = certified["dataset"]
        db.copy_rows("t", ((name, random.randrange(17), row["y"])
                           for row in read(reference_data / f"nist/{name}.csv")))
        count, mean, deviation, float_mean, float_deviation = db.row("""
            SELECT total_count(n), avg(n), stddev(n), avg(f), stddev(f)
            FROM (SELECT summarize(y) AS n, summarize(y::float8) AS f
                  FROM t WHERE name = %s GROUP BY part) parts""", [name])
        assert count == int(certified["n"])
        assert fifteen_digits(mean) == Decimal(certified["certified_mean"]), name
        assert fifteen_digits(deviation) == Decimal(certified["certified_stddev_samp"]), name
        assert float_mean == float(certified["derived_mean_of_float8_inputs"]), name
        assert float_deviation == float(certified["derived_stddev_samp_of_float8_inputs"]), name


def test_nist_norris_regression(db, reference_data):
    pairs = [(float(row["y"]), float(row["x"])) for row in read(reference_data / "nist/Norris.csv")]
    certified = {row["statistic"]: float(row["certified_value"])
                 for row in read(reference_data / "nist/certified_norris.csv")}
    db.execute("CREATE TABLE t (part int, y float8, x float8)")
    random = Random(5)
    db.copy_rows("t", ((random.randrange(5), *pair) for pair in pairs))
    count, slope, intercept, r2 = db.row("""
        SELECT regr_count(p), regr_slope(p), regr_intercept(p), regr_r2(p)
        FROM (SELECT summarize_pair(y, x) AS p FROM t GROUP BY part) parts""")

    # NIST's figures are for the decimal inputs; the exact ones here are for their nearest floats.
    assert (count, slope, intercept, r2) == pytest.approx(
        [certified[name] for name in ("n", "slope", "intercept", "r_squared")], rel=1e-13)
    mean_y, mean_x = (sum(map(Fraction, column)) / count for column in zip(*pairs))
    exact = (sum((Fraction(x) - mean_x) * (Fraction(y) - mean_y) for y, x in pairs)
             / sum((Fraction(x) - mean_x) ** 2 for _, x in pairs))
    assert (slope, intercept) == (float(exact), float(mean_y - exact * mean_x))
