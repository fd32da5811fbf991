"""The fused scan's kernels give the server's value, or its error, for each row."""
import itertools
import json
import math
import re
from datetime import datetime, timedelta
from random import Random
from uuid import UUID

import pytest

from fusing import SMALL_TABLES, assert_as_stock, claim_few_values, scans
from generator import seeds
from harness.fixtures import fresh_database, require_icu

# Finds the rows that fail when evaluated alone, and requires the same error from a scan of each.
FAILING_ROWS = """
    CREATE OR REPLACE FUNCTION failing() RETURNS SETOF integer LANGUAGE plpgsql AS $body$
    #variable_conflict use_column
    DECLARE wanted integer; message text; is_null boolean; {declarations}
    BEGIN
        FOR wanted, {columns} IN TABLE t LOOP
            BEGIN
                is_null := ({expression}) IS NULL;
                CONTINUE;
            EXCEPTION WHEN OTHERS THEN
                message := SQLERRM;
            END;
            BEGIN
                PERFORM {aggregate} FROM t WHERE id = wanted;
                RAISE 'no error';
            EXCEPTION WHEN OTHERS THEN
                ASSERT SQLERRM = message OR {any_error} AND SQLSTATE LIKE '22%',
                       format('row %s: %s, not %s', wanted, SQLERRM, message);
            END;
            RETURN NEXT wanted;
        END LOOP;
    END $body$"""


@pytest.fixture(scope="module")
def session(server):
    with fresh_database(server) as database:
        yield database


@pytest.fixture
def db(session):
    with session.connection.transaction(force_rollback=True):
        session.set({"cpu_tuple_cost": 100, "jit": "off",
                     "partials.pushdown": "always", "plan_cache_mode": "force_generic_plan"})
        yield session


class Table:
    """Table t. Up to 1,024 rows, a scan does not give up on its kernels for unusual values."""

    def __init__(self, db, columns, rows):
        self.db, self.columns = db, columns
        rows = list(rows)
        assert len(rows) <= 1024
        rows *= math.ceil(500 / len(rows))
        db.execute(f"CREATE TABLE t (id integer, {', '.join(map(' '.join, columns.items()))})")
        db.copy_rows("t", [(number, *row) for number, row in enumerate(rows)])
        db.execute("ALTER TABLE t ALTER id SET (n_distinct = 1)")
        claim_few_values(db, "t", *columns)

    def check(self, *expressions, any_error=False):
        """`any_error` is for expressions that can fail in several places on one row."""
        for expression in expressions:
            self._check(expression, any_error)

    def _check(self, expression, any_error):
        db = self.db
        kind = db.value(f"SELECT pg_typeof((SELECT {expression} FROM t LIMIT 0))::text")
        aggregate = {"boolean": f"count(*) FILTER (WHERE {expression})",
                     "numeric": f"sum({expression})"}.get(kind, f"count({expression})")
        db.execute(FAILING_ROWS.format(
            declarations="".join(f"{name} {kind};" for name, kind in self.columns.items()),
            columns=", ".join(self.columns), expression=expression, aggregate=aggregate,
            any_error=any_error))
        failing = db.column("SELECT failing()")
        if failing:
            assert scans(db, f"SELECT {aggregate} FROM t WHERE id = (SELECT 1)"), expression
        others = f"FROM t WHERE coalesce(id <> ALL (ARRAY{failing}::integer[]), true)"
        assert_as_stock(db, f"SELECT id, {expression}, count(*) {others} GROUP BY 1, 2")
        if kind in ("boolean", "numeric"):
            assert_as_stock(db, f"SELECT id, {aggregate} {others} GROUP BY 1")


def pairs(db, one, other):
    values = [[*VALUES[kind], None] for kind in (one, other)]
    return Table(db, {"a": one, "b": other}, itertools.product(*values))


def around(*numbers):
    return [sign * number + step for number in numbers for sign in (1, -1) for step in (-1, 0)]


SMALL = [0, 1, -1, 2, -7, 182, 32767, -32768]
FLOATS = [0, "-0", 1, 0.1, 0.5, -1.5, 2.5, 32767.5, -32768.5, 2**31, -2**31, 2**63, -2**63, 1e-45,
          3e38, "Infinity", "-Infinity", "NaN"]
VALUES = {
    "smallint": SMALL,
    "integer": [*SMALL, 32768, 46341, 2**31 - 1, -2**31],
    "bigint": [*SMALL, *around(2**31), 3037000500, 2**53 + 1, 2**63 - 1, -2**63],
    "real": FLOATS,
    "float8": [*FLOATS, 2147483647.5, 5e-324, 1e-200, 1e308],
    "numeric": ["0", "0.00", "1", "-1", "0.5", "-2.50", "3", "99.995", "-0.0001", "10000",
                "1234.56789", "32767.5", "2147483647.5", "1e-18", "9007199254740991",
                "0.99999999999999999", "999999999999999999", "1e30", "NaN", "-Infinity"],
}
INTEGERS = ["smallint", "integer", "bigint"]
CASTS = [f"a::{kind}" for kind in VALUES]


@pytest.mark.parametrize("one, other", [*itertools.product(INTEGERS, INTEGERS),
                                        *itertools.product(["real", "float8"], repeat=2)])
def test_arithmetic(db, one, other):
    table = pairs(db, one, other)
    table.check("a + b", "a - b", "a * b", "a / b", "a < b", "a = b")
    if one == other:
        table.check("-a", "abs(a)", *CASTS, "a >= b", "a <> b", "least(a, b)", "greatest(a, b, 1)",
                    "nullif(a, b)", "a IN (0, 1, -7)", "a NOT IN (0, 1, 2, 3, 4, 5, 6, 182)")
    if one == other and one in INTEGERS:
        table.check("a % b", "a & b", "a | b")


@pytest.mark.parametrize("kind", ["integer", "bigint"])
def test_constant_arrays(db, kind):
    table = Table(db, {"a": kind}, [[value] for value in [*VALUES[kind], *range(-70, 200), None]])
    least, greatest = min(VALUES[kind]), max(VALUES[kind])
    for members in ("-64, -1, 0, 63, 64, 127, 182", "5", f"{least}, 0, {greatest}", f"{greatest}",
                    f"{least}, {least + 1}", "1, 2, 2, 3", "9, 3, 5", "1, NULL", ""):
        array = f"'{{{members}}}'::{kind}[]"
        table.check(f"width_bucket(a, {array})", f"coalesce(a = ANY ({array}), false)",
                    f"a <> ALL ({array})", f"({array})[a]")
    table.check("('[-2:0]={7,-8,9}'::smallint[])[a]", "('{{1,2},{3,4}}'::integer[])[a]",
                "('{-0,NaN}'::real[])[a]", "('{2024-02-29,infinity}'::date[])[a]",
                "width_bucket(date '2000-01-01' + a::int, '{1999-12-31,2000-03-01}'::date[])")


def test_buckets_of_floats(db):
    values = [*VALUES["float8"], *(n / 10 for n in range(-10, 200)), *range(100), None]
    Table(db, {"a": "float8"}, zip(values)).check(
        "floor(a)", "ceil(a)", "round(a)", "trunc(a)", "floor(a / 0.1) * 0.1",
        *(f"width_bucket(a, {rest})" for rest in [
            "0, 100, 100", "0.1, 19.3, 64", "100, 0, 7", "1, 1, 2", "0, 1, 0", "-1e308, 1e308, 9",
            "0, 1, 2147483647", "0, 'Infinity', 3"]))


def test_numerics(db):
    pairs(db, "numeric", "numeric").check(
        "a + b", "a - b", "a * b", "a / b", "a % b", "div(a, b)", "-a", "abs(a)", "sign(a)", *CASTS,
        "a < b", "least(a, b)", "greatest(a * b, b, 1)", "nullif(a + 0, b)", "coalesce(a * b, b)",
        "a > 100 / 1e12", "a <= 1e-30", "a IN (0, 1.000, -2.5, 1e4)", "a * b IN (1, 3e4, 1e-18)",
        "a NOT IN (0.0, 0.50, 3, 4, 5, 6, 99.995)", "a IN (1, 'NaN')", "a + b IN (1, 1e18, 1e30)",
        "(a * b)::text", "pg_column_size(a * b)", "width_bucket(a, -1, b, 7)",
        *(form.format(value) for value in ("a", "a / b") for form in [
            "floor({})", "ceil({})", "round({})", "round({}, 2)", "trunc({}, 3)", "round({}, -2)",
            "round({}, 18)", "({})::numeric(4,2)", "({})::integer", "({})::bigint"]))


def test_quotients_that_the_server_rounds_twice(db):
    rows = [(whole * divisor * 10**digits // 2 + step, divisor * 10**digits)
            for digits in range(9, 18) for divisor in (1, 3, -7) for whole in (1, 2, 19998, 19999)
            for step in (-1, 0, 1)]
    Table(db, {"a": "numeric", "b": "numeric"}, rows).check(
        "floor(a / b)", "ceil(a / b)", "round(a / b)", "trunc(a / b, 4)",
        "width_bucket(a, 0, b * 2, 2)")


# Each zone with an instant at which its offset changed.
CHANGES = {
    "America/New_York": ["2024-03-10 07:00", "2024-11-03 06:00", "1883-11-18 17:00",
                         "2500-03-14 07:00"],
    "America/Sao_Paulo": ["2017-10-15 03:00", "2018-02-18 02:00"],
    "America/Havana": ["2023-11-05 05:00"],
    "Australia/Lord_Howe": ["2024-04-06 15:00", "2024-10-05 15:30"],
    "Pacific/Apia": ["2011-12-30 10:00"],
    "<+0545>-5:45": ["2000-01-01 00:00"],
}
FAR_TIMES = ["infinity", "-infinity", "4714-11-24 12:00 BC", "0001-01-01", "0284-08-01 BC",
             "4283-06-01", "294276-12-31 12:00", "1969-12-31 23:59:59.5", None]


def times_around(instants):
    steps = [timedelta(minutes=minutes, microseconds=tick)
             for minutes in (*range(-360, 721, 30), -1440, 1440, 20000) for tick in (-1, 0)]
    times = [f"{datetime.fromisoformat(instant) + step}+00"
             for instant in instants for step in steps]
    Random(1).shuffle(times)
    return times + FAR_TIMES


@pytest.mark.parametrize("zone", CHANGES)
def test_buckets_of_instants(db, zone):
    table = Table(db, {"a": "timestamptz", "b": "timestamp"},
                  [(time, time) for time in times_around(CHANGES[zone])])
    table.check(f"a AT TIME ZONE '{zone}'", f"b AT TIME ZONE '{zone}'",
                f"date_trunc('day', a, '{zone}')", f"date_trunc('hour', a, '{zone}')")
    db.set({"TimeZone": zone})
    table.check(
        "a::date", "a::time", "a::timestamp", "b::timestamptz", "a + interval '1 day'",
        *(f"date_trunc('{unit}', a)" for unit in ("minute", "hour", "day", "month")),
        *(f"extract({field} FROM a)" for field in ("hour", "dow", "timezone")),
        "to_char(a, 'DD AM OF')", "to_char(a, 'DD TZ')")


def test_buckets_of_clock_times(db):
    db.set({"TimeZone": "America/New_York"})
    times = times_around(["2024-03-10 07:00", "1999-12-31 23:00"])
    Table(db, {"a": "timestamptz", "b": "timestamp", "d": "date"}, zip(times, times, times)).check(
        *(f"date_trunc('{unit}', b)"
          for unit in ("ms", "second", "hour", "day", "week", "mm", "x")),
        *(form.format(field, time) for form in ("extract({} FROM {})", "date_part('{}', {})")
          for field in ("epoch", "minute", "hour", "second", "julian", "year") for time in "ab"),
        *(f"a AT TIME ZONE '{zone}'" for zone in ("UTC", "EDT", "MSK", "UTC+3", ":CET", "nowhere")),
        *(f"{time} AT TIME ZONE interval '{offset}'"
          for time in "ab" for offset in ("-3:30:01.5", "1 day")),
        "b AT TIME ZONE 'PST'", "date_trunc('hour', a, 'IST')", "date_trunc('day', a, 'PST')",
        "date_trunc('day', a, (SELECT 'Asia/Kolkata'))", "date_trunc('day', a, (SELECT NULL))",
        *(f"date_bin('{stride}', a, '2001-01-01 00:00Z')"
          for stride in ("15 min", "1 day -1 hour", "1 month", "0")),
        "floor(extract(epoch FROM a) / 3600) * 3600", "b::date", "b::time",
        "b - interval '36 hours'", "b + interval '1 day'", "a - interval '90 min'",
        "d + 40", "d - 2147483647", "d::timestamp",
        "d - b::date", "isfinite(a)", "isfinite(d)", "a < b", "d IN ('2024-03-10', 'infinity')",
        *(f"to_char(b, '{form}')" for form in ("YYYY-MM", "HH24:MI", "SS", "DDMS", "Y P.M.")),
        "to_char(d, 'Mon YY')", "extract(dow FROM d)", "date_trunc('week', d)")


WORDS = ["", " ", "a", "a ", "ab", "abab", "aab", "é", "aéb", "€é", "%", "_", "\\", "a%b", "k" * 15,
         "k" * 16, "k" * 15 + "x", "ab" * 200, "ab" * 9000, None]


@pytest.mark.parametrize("kind", ["text", "bpchar"])
def test_texts(db, kind):
    patterns = ["", "%", "_", "a", "a%", "%b", "%ab%", "a%b", "a%ab", "_é%", "%_é", "%__b%", "a_b",
                "%a%a%", "%\\%%", "\\_", "a\\", "%€_"]
    Table(db, {"a": kind, "b": kind}, itertools.product(WORDS, ["a", "é", "k" * 16, None])).check(
        "length(a)", "octet_length(a)", "a = b", "a <> 'a '", "a NOT LIKE '%b'", "upper(a)",
        "a IN ('a', 'é', '')", f"a NOT IN ('ab', '{'k' * 16}')", "a IN ('a', NULL)",
        "a = ANY ('{}')", "a <> ALL ('{}')", "a = ANY (NULL)", "a <> ANY ('{a,b}')",
        "length(upper(a) || b) + 1", *(f"a LIKE '{pattern}'" for pattern in patterns))


@pytest.mark.parametrize("encoding, letter", [("LATIN1", "é"), ("EUC_JP", "あ")])
def test_texts_in_other_encodings(server, encoding, letter):
    options = f"TEMPLATE template0 ENCODING '{encoding}' LOCALE 'C'"
    with fresh_database(server, options=options) as db:
        db.set({**SMALL_TABLES, "client_encoding": "UTF8"})
        Table(db, {"a": "text"}, zip([letter, f"a{letter}", letter * 3, "ab"])).check(
            "length(a)", "a LIKE '_'", "a LIKE '%__'", f"a LIKE '%{letter}_'")


def test_uuids(db):
    ids = [UUID(int=number) for number in (0, 1, 1 << 64, 0xFF, 0xFE, 2**128 - 1, 7, 8)]
    few, many = (", ".join(f"'{one}'" for one in some) for some in (ids[:4:3], ids[1:]))
    Table(db, {"a": "uuid", "b": "uuid"}, itertools.product([*ids, None], repeat=2)).check(
        "a = b", "a <> b", f"a IN ({few})", f"a NOT IN ({many})")


def test_lists_under_a_collation_that_ignores_case(db):
    require_icu(db)
    db.execute("""CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2',
                                             deterministic = false)""")
    Table(db, {"a": "text", "b": "text"}, [("pear", "PEAR"), ("fig", "pear")]).check(
        "a COLLATE any_case IN ('Pear', 'x')", "a COLLATE any_case = b")


def test_jsonb(db):
    members = ['"x"', '""', '"é"', f'"{"long" * 40}"', "0", "-0.050", "12345.678", "1e30", "true",
               "false", "null", "[1, [2], {\"k\": 3}]", '{"k": {"k": "deep"}, "0": 1}', "{}", "[]"]
    many = json.dumps({f"{'k' * (n % 3)}{n}": n if n % 2 else "s" * n for n in range(40)})
    documents = [*members, many, json.dumps({"k": 1, "big": "x" * 9000}), None,
                 *(f'{{"a": "{pad}", "k": {member}, "kk": 1}}'
                   for member in members for pad in ("", "p", "ppp"))]
    Table(db, {"a": "jsonb"}, zip(documents)).check(
        "a ->> 'k'", "a ->> ''", "a ->> 'kk35'", "a ->> 'kk38'", "a -> 'k'", "a -> 'k' ->> 'k'",
        "(a ->> 'k')::integer", "(a -> 'k')::numeric", "a #> '{k,1}'",
        *(f"a #>> '{{{path}}}'" for path in
          ("", "k", "0", "k,0", "k,-1", "k,2,k", "k,k,k", "k,9", "k,x", "k,NULL")))


def test_arms_that_the_server_skips_raise_no_error(db):
    pairs(db, "integer", "integer").check(
        "b <> 0 AND a / b > 1", "b = 0 OR a / b > 1", "a > 0 AND 1 / b > 0",
        "NOT (a > 0 OR 1 / b > 0)",
        "CASE WHEN b = 0 THEN 0 WHEN a / b > 1 THEN a + b ELSE a * b END", "coalesce(a, 1 / b)",
        "coalesce(a / b, 1 / (SELECT 0))", "coalesce(a / -1, b, 1 / (SELECT 0))",
        "CASE a + 1 WHEN 1 THEN 'one' WHEN 2 / b THEN 'other' END", "nullif(a / b, 1)",
        "CASE WHEN a / -1 IS NULL THEN sqrt(b) END", "(a / b > 0) IS NOT FALSE",
        "a / b + (SELECT NULL::integer)", "a / b < (SELECT NULL::integer)")


FORMS = {
    "integer": ["({integer} + {integer})", "({integer} * 3)", "({integer} / {integer})",
                "({integer} % 5)", "({numeric})::integer", "length({text})", "({text})::integer",
                "gcd({integer}, 6)", "CASE {integer} WHEN 1 THEN 7 WHEN {integer} THEN 8 END"],
    "numeric": ["({numeric} + {numeric})", "({numeric} * {numeric})", "({numeric} / {numeric})",
                "round({numeric} / {numeric}, 1)", "floor({numeric})", "({integer})::numeric",
                "least({numeric}, {numeric})", "({numeric})::numeric(6,1)"],
    "text": ["({integer})::text", "({numeric})::text", "left({text}, 2)", "({text} || {text})"],
    "boolean": ["({boolean} AND {boolean})", "({boolean} OR {boolean})", "(NOT {boolean})",
                "({integer} < {integer})", "({numeric} >= 1.5)", "({text} LIKE '%1%')",
                "({integer} IN (0, 2))", "({numeric} IS NULL)", "({boolean} IS NOT TRUE)"],
}
ANY_TYPE = ["CASE WHEN {boolean} THEN {0} ELSE {0} END", "coalesce({0}, {0})", "nullif({0}, {0})"]
COLUMNS = {"i": "integer", "j": "integer", "x": "numeric", "y": "numeric", "s": "text",
           "p": "boolean"}


def random_expression(random, kind, depth):
    if depth == 0 or random.random() < 0.1:
        return random.choice([name for name in COLUMNS if COLUMNS[name] == kind])
    form = random.choice(FORMS[kind] + ANY_TYPE).replace("{0}", f"{{{kind}}}")
    return re.sub(r"{(\w+)}", lambda part: random_expression(random, part[1], depth - 1), form)


@pytest.mark.parametrize("seed", seeds(2))
def test_generated_expressions(db, seed):
    random = Random(seed)
    choices = {**VALUES, "text": ["1", "-20", "x", ""], "boolean": [True, False]}
    rows = [[random.choice([*choices[kind], None, None]) for kind in COLUMNS.values()]
            for _ in range(300)]
    Table(db, COLUMNS, rows).check(
        *(random_expression(random, random.choice(list(FORMS)), 4) for _ in range(30)),
        any_error=True)


def test_few_rows_to_a_page_are_read_without_vector_instructions(db):
    db.execute("CREATE TABLE t (k integer, x numeric, pad char(150)) WITH (fillfactor = 10)")
    db.copy_rows("t", [(k, x, "") for k, x in enumerate(VALUES["numeric"])] * 50)
    assert db.value("SELECT max((ctid::text::point)[1]) FROM t") < 8
    claim_few_values(db, "t", "k")
    assert_as_stock(db, "SELECT k, sum(x), max(x + 1) FROM t GROUP BY k")


def test_a_function_is_called_once_for_each_value(db):
    db.execute("""
        CREATE TABLE t AS SELECT n, repeat('k', n % 3 * 10) AS k FROM generate_series(1, 3000) n;
        ANALYZE t;
        CREATE FUNCTION noted(anyelement) RETURNS text STABLE LANGUAGE plpgsql
            AS 'BEGIN RAISE NOTICE ''%'', $1; RETURN $1; END'""")
    for argument, values in ("k", 3), ("n % 7", 7), ("nullif(n % 2, 0)", 2):
        db.notices.clear()
        assert scans(db, f"SELECT count(noted({argument})) FROM t", analyze=True)
        assert len(db.notices) == values


@pytest.mark.parametrize("work_mem", [64, 4096])
def test_values_that_do_not_repeat_or_do_not_fit(db, work_mem):
    db.execute("""CREATE TABLE t AS
                  SELECT n, CASE WHEN n < 3000 THEN 1e30 ELSE 1 END + n AS x,
                         timestamptz '2020-01-01' + n * interval '7 hours' AS at
                  FROM generate_series(1, 25000) n; ANALYZE t""")
    db.set({"work_mem": work_mem, "TimeZone": "Europe/Berlin"})
    assert_as_stock(db, """
        SELECT sum(length(md5(n::text) || n / 9)), sum(ascii(md5((n / 9)::text))), sum(x * 2),
               count(*) FILTER (WHERE x % 2 = 0), sum(extract(doy FROM at)) FROM t""")


def test_a_rescan_forgets_results_and_lists(db):
    db.execute("CREATE TABLE t AS SELECT n % 9 AS k FROM generate_series(1, 2000) n; ANALYZE t")
    assert_as_stock(db, """
        SELECT n, (SELECT sum(gcd(k, n)) FROM t
                   WHERE k = ANY (ARRAY[n, 6]) OR k::text LIKE n + 1 || '%')
        FROM (VALUES (2), (NULL), (3)) outside(n)""")


def test_deep_expressions(db):
    db.execute("CREATE TABLE t AS SELECT n FROM generate_series(1, 2000) n; ANALYZE t")
    nested = "n"
    for _ in range(12):
        nested = f"CASE {nested} % 5 WHEN 0 THEN n WHEN 1 THEN 7 WHEN 2 THEN n + 1 ELSE 3 END"
    assert_as_stock(db, f"SELECT sum({' + '.join(['n'] * 600)}), sum({nested}) FROM t")
    around_the_limit = (f"sum(nullif(n, 7){' + 1' * depth})" for depth in range(196, 201))
    assert_as_stock(db, f"SELECT {', '.join(around_the_limit)} FROM t")


def test_buckets_as_a_shard_gets_them(db):
    times = times_around(CHANGES["America/New_York"])
    zone = "':America/New_York'"
    Table(db, {"a": "timestamptz"}, zip(times)).check(
        f"timezone({zone}, a)::date", f"date_trunc('day', a, {zone})",
        f"extract(isodow FROM timezone({zone}, a))", f"to_char(timezone({zone}, a), 'YYYY-MM')",
        f"timezone({zone}, timezone({zone}, a) + interval '1 day')")
