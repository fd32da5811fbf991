"""The weighted ordered-set aggregates, against the built-ins over repeated values."""
import pytest

from harness.fixtures import fresh_database

FRACTIONS = ["0", "0.1", "0.5", "0.999", "1", "NULL::float8",
             "ARRAY[0.9, 0.1, NULL, 0.1, 0.1001, 0.5, 1, 0]", "'{}'::float8[]", "NULL::float8[]",
             "'[2:3][0:1]={{0.3,0.2},{1,0.25}}'::float8[]"]


@pytest.fixture(scope="module")
def db(server):
    """Group 0 has only NULLs, group 1 one value, and group 9 more than work_mem holds."""
    with fresh_database(server) as db:
        db.execute("""
            SET partials.fused_scan = off; SET work_mem = '64kB'; SELECT setseed(0.5);
            CREATE TABLE counted AS
            SELECT g, CASE WHEN g > 0 THEN floor(random() * g * g * g) / 7 END AS x,
                   floor(random() * 4)::bigint + (i = 1)::int AS weight
            FROM generate_series(0, 9) g, generate_series(1, greatest(g ^ 4, 1)::int) i;
            INSERT INTO counted VALUES (10, 'Infinity', 2), (10, 1, 1), (11, 'NaN', 1), (11, 2, 1);
            CREATE TABLE repeated AS SELECT g, x FROM counted, generate_series(1, weight)""")
        yield db


def assert_like_built_in(db, name, direct_arguments, order, where="true"):
    def answers(call, table):
        calls = ", ".join(call.format(direct) for direct in direct_arguments)
        return db.text_rows(f"SELECT g, {calls} FROM {table} WHERE {where} GROUP BY g ORDER BY g")

    assert (answers(f"partials_{name}({{}}) WITHIN GROUP (ORDER BY {order}, weight)", "counted")
            == answers(f"{name}({{}}) WITHIN GROUP (ORDER BY {order})", "repeated"))


@pytest.mark.parametrize("direction", ["", "DESC"])
def test_continuous(db, direction):
    assert_like_built_in(db, "percentile_cont", FRACTIONS, f"x {direction}")
    assert_like_built_in(db, "percentile_cont", FRACTIONS, f"x * interval '1 hour' {direction}",
                         where="g < 10")


@pytest.mark.parametrize("order", ["x", "x DESC", "x::text", "x::numeric DESC"])
def test_discrete_and_mode(db, order):
    assert_like_built_in(db, "percentile_disc", FRACTIONS, order)
    assert_like_built_in(db, "mode", [""], order)


@pytest.mark.parametrize("call", [
    "partials_percentile_cont(1.5) WITHIN GROUP (ORDER BY x, weight)",
    "partials_percentile_disc(ARRAY['NaN'::float8]) WITHIN GROUP (ORDER BY x, weight)",
    "partials_mode() WITHIN GROUP (ORDER BY x, -weight)",
    "partials_mode() WITHIN GROUP (ORDER BY x, 9223372036854775807)",
])
def test_out_of_range(db, call):
    assert db.error(f"SELECT {call} FROM counted").sqlstate == "22003"


def test_the_largest_weight(db):
    assert db.row("""
        SELECT partials_percentile_cont(1) WITHIN GROUP (ORDER BY x, weight),
               partials_percentile_disc(1) WITHIN GROUP (ORDER BY x, weight)
        FROM (VALUES (1::float8, 9223372036854775806), (2, 1)) v (x, weight)""") == (2, 2)


def test_the_faster_cast_gives_the_built_in_bits(db):
    compared, differing = db.row("""
        WITH units AS (SELECT floor(10::numeric ^ (random() * 21)::numeric) AS n
                       FROM generate_series(1, 2000)
                       UNION ALL SELECT 2::numeric ^ 53 + i FROM generate_series(-2, 3) i
                       UNION ALL SELECT 0),
        numbers AS (SELECT (sign * trunc(n) || 'e' || power)::numeric AS x
                    FROM units, generate_series(-25, 5) power, unnest(ARRAY[1, -1]) sign
                    UNION ALL SELECT unnest('{NaN, Infinity, -Infinity, 1e308}'::numeric[]))
        SELECT count(*), array_agg(x) FILTER (WHERE float8send(partials_float8(x)) <> float8send(x))
        FROM numbers""")
    assert compared > 100_000 and differing is None
    assert db.error("SELECT partials_float8(1e400)").sqlstate == "22003"
