"""A writer that knows only docs/formats.md gives the server's bytes, and old bytes still read."""
import math
import struct
from decimal import Decimal
from fractions import Fraction
from random import Random

import pytest

from harness.fixtures import fresh_database


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def signed(number):
    return varint(2 * number if number >= 0 else -2 * number - 1)


def integer(number):
    size = (abs(number).bit_length() + 7) // 8
    return varint(2 * size + (number < 0)) + abs(number).to_bytes(size, "little")


def decimal(value, scale):
    return varint(scale) + integer(int(Fraction(value) * 10 ** scale))


def dyadic(value):
    if value == 0:
        return signed(0) + integer(0)
    twos = (value.numerator & -value.numerator).bit_length() - 1
    return signed(twos + 1 - value.denominator.bit_length()) + integer(value.numerator >> twos)


def specials(values):
    counts = [sum(map(math.isnan, values)), values.count(math.inf), values.count(-math.inf)]
    return b"".join(map(varint, counts)) if any(counts) else b""


def exact(values):
    return [Fraction(value) for value in values if math.isfinite(value)]


def head(kind, values, flags):
    special = specials(values)
    return bytes([1, kind]) + varint(len(values)) + bytes([flags + 8 * bool(special)]) + special


def numeric_summary(values):
    def places(value):
        return -value.as_tuple().exponent

    finite = [value for value in values if value.is_finite()]
    scale = max(map(places, finite))
    low = min(finite, key=lambda value: (value, -places(value)))
    high = max(finite, key=lambda value: (value, places(value)))
    return (head(1, values, 7) + decimal(sum(exact(finite)), scale) + decimal(low, places(low))
            + decimal(high, places(high)) + decimal(sum(x * x for x in exact(finite)), 2 * scale))


def float_summary(values):
    finite = exact(values)
    return (head(2, values, 7) + dyadic(sum(finite)) + struct.pack("<2d", min(finite), max(finite))
            + dyadic(sum(x * x for x in finite)))


def interval_summary(values):
    def span(value):
        return (value[0] * 30 + value[1]) * 86_400_000_000 + value[2]

    low = min(values, key=lambda value: (span(value), -value[0], -value[1]))
    high = max(values, key=lambda value: (span(value), value))
    return (bytes([1, 3]) + varint(len(values)) + bytes([3])
            + b"".join(integer(sum(field)) for field in zip(*values))
            + b"".join(map(signed, low + high)))


def pair_summary(ys, xs):
    pairs = list(zip(ys, xs))
    finite = [Fraction(y) * Fraction(x) for y, x in pairs if math.isfinite(y) and math.isfinite(x)]
    special = [specials(ys), specials(xs),
               specials([y * x for y, x in pairs if not (math.isfinite(y) and math.isfinite(x))])]
    out = bytes([1, 4]) + varint(len(pairs))
    out += bytes([sum(1 << bit for bit, counts in enumerate(special) if counts)])
    for counts, side in zip(special, (exact(ys), exact(xs))):
        out += counts + dyadic(sum(side)) + dyadic(sum(x * x for x in side))
    return out + special[2] + dyadic(sum(finite))


@pytest.fixture(scope="module")
def db(server):
    with fresh_database(server) as made:
        yield made


@pytest.mark.parametrize("seed", range(20))
def test_an_independent_writer_agrees(db, seed):
    random = Random(seed)
    count = random.randint(2, 200)

    def floats():
        return [random.uniform(-1, 2) * 10.0 ** random.randint(-15 * seed, 15 * seed)
                for _ in range(count - 1)] + [random.choice([1.0, math.nan, math.inf, -math.inf])]

    ys, xs = floats(), floats()
    numerics = [Decimal(f"{random.randint(-99, 10 ** seed)}e-{random.randint(0, seed)}")
                for _ in range(count)] + [Decimal("-Infinity")] * (seed % 2)
    spans = [(random.randint(-1, 1), 30 * random.randint(-1, 1), random.randint(0, seed % 3))
             for _ in range(count)]
    assert db.value("SELECT summarize(x)::bytea FROM unnest(%s::numeric[]) x",
                    [numerics]) == numeric_summary(numerics)
    assert db.row("SELECT summarize(y)::bytea, summarize_pair(y, x)::bytea "
                  "FROM unnest(%s::float8[], %s::float8[]) v(y, x)",
                  [ys, xs]) == (float_summary(ys), pair_summary(ys, xs))
    assert db.value("SELECT summarize(x)::bytea FROM unnest(%s::text[]::interval[]) x",
                    [["%d mons %d days %d us" % span for span in spans]]) == interval_summary(spans)


#: Written by release 0.1.0, from the rows x = 1 to 3. These bytes must never be changed.
FROZEN = [
    ("numeric_summary", "summarize(x * -1.25)",
     "010103070205ee020205770102037d04067e5603"),
    ("numeric_summary", "summarize(('{NaN,1e30,-inf,5}'::numeric[])[x])",
     "0101030f010001001a00000040eaed7446d09c2c9f0c001a00000040eaed7446d09c2c9f0c001a00000040eaed7446d09c2c9f0c00320000000000000010d99065942c4262d70145229a1726274f9f"),
    ("float_summary", "summarize(x / 10::float8)",
     "010203076d0ecdcccccccccc4c9a9999999999b93f333333333333d33fdb011c713d0ad7a370bdf5285c8fc2f508"),
    ("float_summary", "summarize(('{-0,-0,-0,5}'::float8[])[x])",
     "010203170000000000000000008000000000000000800000"),
    ("interval_summary", "summarize(x * interval '1 mon -2 days 3 s')",
     "010303030206030c0880a812010203809bee02060b80d1ca08"),
    ("pair_summary", "summarize_pair(('{0.5,inf,-3,5}'::float8[])[x], x)",
     "01040305000100010305030225020203020207000100010311"),
]


@pytest.mark.parametrize("kind, builder, frozen", FROZEN)
def test_frozen_bytes_merge_with_fresh_states(db, kind, builder, frozen):
    old, fresh, whole = db.row(f"""
        SELECT {builder} FILTER (WHERE x <= 3)::bytea,
               (%s::bytea::{kind} + {builder} FILTER (WHERE x > 3))::bytea, {builder}::bytea
        FROM generate_series(1, 4) x""", [bytes.fromhex(frozen)])
    assert (old.hex(), fresh) == (frozen, whole)


@pytest.mark.parametrize("kind, builder, frozen", FROZEN)
def test_a_state_cut_anywhere_is_an_ordinary_error(db, kind, builder, frozen):
    stored = bytes.fromhex(frozen)
    text = db.value(f"SELECT %s::bytea::{kind}::text", [stored])
    assert db.value(f"SELECT %s::text::{kind}::bytea", [text]) == stored
    for size in range(len(stored)):
        assert db.error(f"SELECT %s::bytea::{kind}", [stored[:size]]).sqlstate == "22P03"
    for size in range(len(text)):
        assert db.error(f"SELECT %s::text::{kind}", [text[:size]]).sqlstate == "22P02"


def test_binary_copy_is_checked_like_any_other_way_in(db):
    def copy_in(state):
        with db.connection.cursor().copy("COPY states FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["bytea"])
            copy.write_row([state])

    db.execute("CREATE TABLE states (s float_summary)")
    good = float_summary([1.0, 2.0])
    copy_in(good)
    with pytest.raises(Exception, match="The minimum is above the maximum"):
        copy_in(good.replace(struct.pack("<2d", 1, 2), struct.pack("<2d", 2, 1)))
    with db.connection.cursor().copy("COPY states TO STDOUT (FORMAT binary)") as copy:
        copy.set_types(["bytea"])
        assert list(copy.rows()) == [(good,)]
