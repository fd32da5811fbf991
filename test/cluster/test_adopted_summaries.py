"""Summaries made from columns: honest ones are accepted and corrected, and others refused."""
from decimal import Decimal
from random import Random

import pytest

import format_writer
from generator import seeds
from harness.fixtures import fresh_database

PARTS = {"all": ", min(x), max(x), sum(x * x)", "extremes": ", min(x), max(x)", "min": ", min(x)",
         "max": ", max => max(x)", "squares": ", sum_squares => sum(x * x)", "none": ""}
each_float = pytest.mark.parametrize("kind", ["float8", "real"])


@pytest.fixture(scope="module")
def db(server):
    with fresh_database(server) as made:
        made.set({"partials.fused_scan": "off"})
        made.execute("""CREATE FUNCTION floats(VARIADIC float8[]) RETURNS float_summary
                        LANGUAGE sql AS 'SELECT summarize(x) FROM unnest($1) x'""")
        yield made


def adopted(parts):
    return f"make_float_summary(count(x), sum(x){PARTS[parts]})"


@pytest.mark.parametrize("name, element, special", [
    ("numeric", "numeric", "NaN"), ("numeric", "numeric", "-Infinity"), ("float", "float8", "NaN"),
    ("float", "float8", "Infinity"), ("interval", "interval", "infinity")])
def test_guessed_counts_survive_every_path_and_refuse_subtraction(db, name, element, special):
    if name == "interval" and db.major < 17:
        pytest.skip("infinite intervals need PostgreSQL 17")
    kind = f"{name}_summary"
    rows = f"FROM unnest('{{1, 5, {special}}}'::{element}[]) x"
    guess = f"(SELECT make_{kind}(count(x), sum(x), min(x), max(x)) {rows})"
    exact = f"(SELECT summarize(x) {rows})"
    bad, good = (f"(SELECT summarize('{value}'::{element}))" for value in (special, 1))
    assert db.value(f"SELECT sum_of({exact} - {bad}) = '6'")
    assert db.row(f"""SELECT g::text::{kind} = g, g::bytea::{kind} = g, g - NULL = g,
                             g + e = e + g, (sum_of(g), min_of(g)) = (sum_of(e), min_of(e))
                      FROM (SELECT {guess}, {exact}) v(g, e)""") == (True,) * 5
    for difference in (f"{guess} - {bad}", f"{guess} - {good}", f"{exact} - {guess}",
                       f"{exact} + {guess} + {exact} - {bad}",
                       f"(SELECT combine(s) FROM unnest(ARRAY[{guess}, {good}]) s) - {bad}"):
        error = db.error(f"SELECT {difference}")
        assert error.sqlstate == "55000" and "Rebuild" in error.message_hint


def test_an_independent_writer_marks_guessed_counts_alike(db):
    text, binary = format_writer.guessed(format_writer.numeric_summary([Decimal("NaN")] * 3))
    assert db.row("""SELECT make_numeric_summary(3, 'NaN', 'NaN', 'NaN', 'NaN')::bytea,
                            %s::text::numeric_summary::bytea""", [text]) == (binary, binary)


@pytest.mark.parametrize("state", [
    "make_float_summary(2, 3, 1, 2, 1e9)", "make_float_summary(2, 2001, 1000, 1001, 2002100)",
    "make_float_summary(1, 5, min => 1)", "make_float_summary(1, 1, max => 1.0001)",
    "make_float_summary(2, 41, 10, 30)", "make_float_summary(3, 31, 10, 30)",
    """'{"count": 2, "sum": 3, "min": 1, "max": 2, "sum_squares": 1e9}'::float_summary""",
    "floats(1e9, 1, 5) - floats(1e9, 3)", "floats(1, 5, 9) - floats(3, 9)",
    "floats(0, 0.1, 0.7) - floats(0.1, 0.6999999)", "floats(10.1, 19.99) - floats(10.1, 19.98)"])
def test_floats_that_no_rows_could_give_are_refused(db, state):
    assert db.error(f"SELECT {state}").sqlstate == "22023"


@pytest.mark.parametrize("values, kind, parts, taken, left", [
    ("0, 0.1, 0.7", "float8", "all", "x > 0", (1, 0)),
    ("0, -0.1, -0.7", "float8", "all", "x < 0", (1, 0)),
    ("10.1, 19.99", "real", "all", "x > 11", (1, pytest.approx(10.1, rel=1e-7))),
    ("100.1, 0.3, -100.2", "float8", "none", "true", (0, None))])
def test_rounding_errors_do_not_stop_a_correction(db, values, kind, parts, taken, left):
    assert db.row(f"""SELECT count_of(s), sum_of(s) FROM (
        SELECT {adopted(parts)} - summarize(x) FILTER (WHERE {taken}) AS s
        FROM unnest('{{{values}}}'::{kind}[]) x) rest""") == left


def assert_cells_are_corrected(db, kind, cells, conditions):
    """`cells` has the columns g and x. What is left must also pass the checks of both inputs."""
    tolerance = 1e-13 if kind == "float8" else 1e-4
    for parts in PARTS:
        for taken in conditions:
            assert db.value(f"""
                SELECT bool_and(s::text::float_summary = s::bytea::float_summary
                                AND count_of(s) = count_of(kept)
                                AND coalesce(abs(sum_of(s) - sum_of(kept)) <= room, true))
                FROM (SELECT {adopted(parts)} - summarize(x) FILTER (WHERE {taken}) AS s,
                             summarize(x) FILTER (WHERE NOT ({taken})) AS kept,
                             {tolerance} * sum(abs(x)) AS room
                      FROM {cells} GROUP BY g) rests"""), (parts, taken)


@each_float
@pytest.mark.parametrize("seed", seeds(1))
def test_honest_rollups_are_adopted_and_corrected(db, kind, seed):
    random = Random(seed)
    rows = []
    for g in range(300):
        prices = [0, *(random.randint(-9999 * (g % 2), 9999) / 10 ** random.randint(0, 4)
                       for _ in range(g % 5 + 1))][g % 3 > 0:]
        rows += [(g, random.choice(prices), random.random())
                 for _ in range(random.choice([1, 2, 3, 5, 40]))]
    db.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t (g int, x {kind}, lot float8)")
    db.copy_rows("t", rows)
    assert_cells_are_corrected(db, kind, "t", ["true", "x <> 0", "x > 1", "lot < 0.5"])


@each_float
def test_taxi_rollups_are_adopted_and_corrected(db, reference_data, kind):
    with open(reference_data / "taxis.csv") as file:
        columns = ", ".join(f"{name} text" for name in file.readline().strip().split(","))
    db.execute(f"DROP TABLE IF EXISTS trips; CREATE TABLE trips ({columns})")
    db.copy_csv("trips", reference_data / "taxis.csv")
    db.execute(f"""DROP TABLE IF EXISTS t; CREATE TABLE t AS
                   SELECT concat(name, pickup::date, pickup_zone) AS g, x::{kind}, payment
                   FROM trips, LATERAL (VALUES ('tip', tip), ('total', total)) v(name, x)""")
    assert_cells_are_corrected(db, kind, "t", ["x > 0", "payment IS DISTINCT FROM 'cash'"])


def test_a_long_drifting_sum_of_reals_is_adopted(db):
    assert db.value(f"""
        SELECT count_of({adopted("all")})
        FROM (SELECT (i % 8 > 0)::int::real * 0.7::real FROM generate_series(1, 600000) i) v(x)
        """) == 600000
