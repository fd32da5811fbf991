"""Another program can write states, old ones keep their meaning, and damaged ones are refused."""
import datetime
import math
import uuid
from decimal import Decimal
from random import Random

import psycopg
import pytest

import format_writer
from frozen import FROZEN, TYPES
from harness.fixtures import fresh_database

each_frozen = pytest.mark.parametrize(
    "state", FROZEN, ids=[f"{number}-{state.type}" for number, state in enumerate(FROZEN)])


@pytest.fixture(scope="module")
def db(server):
    with fresh_database(server) as made:
        yield made


def numeric(random):
    digits = random.choice([1, 1, 19, 40])
    return Decimal(random.choice([
        f"{random.randint(-10 ** digits, 10 ** digits)}e{random.randint(-digits, digits)}",
        f"{random.randint(0, 9)}", f"1.{'0' * random.randint(1, 25)}",
        random.choice(["NaN", "Infinity", "-Infinity", "0.00", str(2**63), str(-2**63)])]))


def double(random):
    return random.choice([random.uniform(-1, 1) * 10.0 ** random.randint(-320, 308), -0.0, 0.0,
                          random.randint(-9, 9) / 10,
                          random.choice([math.nan, math.inf, -math.inf, 5e-324])])


def interval(random):
    return (random.randint(-1, 1), 30 * random.randint(-1, 1), random.choice([0, 0, -1, 10**9]))


# For each type: how to make a value, its SQL type, and the aggregate.
SOURCES = {
    "numeric_summary": (numeric, "numeric", "summarize(x)"),
    "float_summary": (double, "float8", "summarize(x)"),
    "interval_summary": (interval, "interval", "summarize(x)"),
    "pair_summary": (lambda random: (double(random), double(random)), "point",
                     "summarize_pair(x[0], x[1])"),
    "numeric_tally": (numeric, "numeric", "tally(x)"),
    "float_tally": (double, "float8", "tally(x)"),
    "interval_tally": (interval, "interval", "tally(x)"),
    "text_tally": (lambda random: "".join(random.choices('aB"\\\né😀', k=random.randint(0, 3))),
                   "text", "tally(x)"),
    "uuid_tally": (lambda random: uuid.UUID(int=Random(random.randint(0, 50)).getrandbits(128)),
                   "uuid", "tally(x)"),
    "date_tally": (lambda random: datetime.date.fromordinal(random.randint(1, 90) ** 3),
                   "date", "tally(x)"),
}


def test_every_state_type_is_covered(db):
    assert TYPES == sorted(SOURCES) == sorted(db.column(
        "SELECT proargtypes[0]::regtype::text FROM pg_proc WHERE proname = 'combine'"))


@pytest.mark.parametrize("name", SOURCES)
def test_an_independent_writer_gives_the_same_state(db, name):
    make, element, aggregate = SOURCES[name]
    random = Random(name)
    for count in [0, *[1] * 20, *[2, 3] * 10, *[200] * 3]:
        values = [make(random) for _ in range(count)]
        text, binary = getattr(format_writer, name)(values)
        literals = ["%d mons %d days %d us" % value if element == "interval" else str(value)
                    for value in values]
        assert db.row(f"""SELECT {aggregate}::bytea, %s::text::{name}::bytea, %s::{name}::bytea
                          FROM unnest(%s::text[]::{element}[]) AS x""",
                      [text, binary, literals]) == (binary,) * 3, text


@each_frozen
def test_frozen_states_keep_their_meaning(db, state):
    for stored in (bytes.fromhex(state.binary), state.text):
        assert db.row(f"""
            SELECT old::text, old = {state.over("1, 3")},
                   old + {state.over("4, 4")} = {state.over("1, 4")}
            FROM CAST(%s AS {state.type}) AS old""", [stored]) == (state.text, True, True)


@each_frozen
def test_a_state_cut_anywhere_is_an_ordinary_error(db, state):
    for stored, sqlstate in ((bytes.fromhex(state.binary), "22P03"), (state.text, "22P02")):
        for size in range(0, len(stored), 1 + len(stored) // 100):
            assert db.error(f"SELECT %s::{state.type}", [stored[:size]]).sqlstate == sqlstate


@each_frozen
def test_a_changed_state_is_refused_or_works(db, state):
    """The fuzzers do this to the core. Here the server's own parsers take part."""
    random = Random(state.binary)
    for _ in range(20):
        binary = bytearray.fromhex(state.binary)
        binary[random.randrange(2, len(binary))] = random.choice([0, 1, 127, 128, 255])
        at = random.randrange(len(state.text))
        text = state.text[:at] + random.choice('09-.e"[]{},\\') + state.text[at + 1:]
        for changed in (bytes(binary), text):
            try:
                accepted = db.value(f"SELECT %s::{state.type}::bytea", [changed])
            except (psycopg.DataError, psycopg.NotSupportedError):
                continue
            assert db.row(f"""SELECT s::text::{state.type} = s, s + NULL = s
                              FROM CAST(%s AS {state.type}) AS s""", [accepted]) == (True, True)


@each_frozen
def test_binary_copy_carries_the_documented_bytes_and_checks_them(db, state):
    def copy_in(binary):
        with db.connection.cursor().copy("COPY states FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["bytea"])
            copy.write_row([binary])

    db.execute(f"DROP TABLE IF EXISTS states; CREATE TABLE states (s {state.type})")
    binary = bytes.fromhex(state.binary)
    copy_in(binary)
    with pytest.raises(psycopg.errors.InvalidBinaryRepresentation):
        copy_in(binary + b"\0")
    assert db.value("SELECT s::text FROM states") == state.text
    with db.connection.cursor().copy("COPY states TO STDOUT (FORMAT binary)") as copy:
        copy.set_types(["bytea"])
        assert list(copy.rows()) == [(binary,)]


@pytest.mark.parametrize("name", TYPES)
def test_a_materialized_view_of_states_refreshes_concurrently(db, name):
    aggregate = next(state.aggregate for state in FROZEN if state.type == name)
    query = f"SELECT g, {aggregate} AS state FROM source GROUP BY g"
    db.execute(f"""
        DROP TABLE IF EXISTS source CASCADE;
        CREATE TABLE source AS SELECT i % 3 AS g, i FROM generate_series(1, 3) AS i;
        CREATE MATERIALIZED VIEW rollup AS {query};
        CREATE UNIQUE INDEX ON rollup (g);
        UPDATE source SET g = 1 WHERE g = 0;
        INSERT INTO source VALUES (7, 4)""")
    untouched = db.value("SELECT xmin::text FROM rollup WHERE g = 2")
    db.execute("REFRESH MATERIALIZED VIEW CONCURRENTLY rollup")
    assert sorted(db.text_rows("TABLE rollup")) == sorted(db.text_rows(query))
    assert db.value("SELECT xmin::text FROM rollup WHERE g = 2") == untouched
