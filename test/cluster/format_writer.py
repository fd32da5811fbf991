"""Writes every state as text and as bytes, from docs/formats.md alone.

Each function takes values and returns both forms. Numerics are Decimals, intervals are
(months, days, microseconds), and there are no NULLs.
"""
import datetime
import json
import math
import struct
from collections import Counter
from decimal import Decimal
from fractions import Fraction

# Binary pieces


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def signed(number):
    return varint(2 * number if number >= 0 else -2 * number - 1)


def integer(number):
    size = (abs(number).bit_length() + 7) // 8
    return varint(2 * size + (number < 0)) + abs(number).to_bytes(size, "little")


def head(kind, count):
    return bytes([1, kind]) + varint(count)


# Fields, each as a value for JSON and as bytes. Long numbers are quoted, which the format allows.


def decimal(value, scale):
    units = int(Fraction(value) * 10 ** scale)
    return f"{units}e-{scale}", varint(scale) + integer(units)


def dyadic(value):
    places = value.denominator.bit_length() - 1
    twos = max((value.numerator & -value.numerator).bit_length() - 1, 0)
    return (f"{value.numerator * 5 ** places}e-{places}",
            signed(twos - places) + integer(value.numerator >> twos))


def double(value):
    return repr(value), struct.pack("<d", value)


def interval(value, piece=signed):
    return dict(zip(("months", "days", "microseconds"), value)), b"".join(map(piece, value))


# What values are


def special(value):
    """The JSON name of a value that is not finite."""
    number = Decimal(value) if isinstance(value, (float, Decimal)) else Decimal(0)
    return None if number.is_finite() else "NaN" if number.is_nan() else str(number)


def specials(values):
    found = Counter(map(special, values))
    counts = {"nan": found["NaN"], "infinity": found["Infinity"],
              "negative_infinity": found["-Infinity"]}
    return (counts, b"".join(map(varint, counts.values()))) if any(counts.values()) else ({}, b"")


def finite(values):
    return [value for value in values if not special(value)]


def places(value):
    return max(0, -value.as_tuple().exponent)


def sign(value):
    return math.copysign(1, value)


def span(value):
    return (value[0] * 30 + value[1]) * 86_400_000_000 + value[2]


def sums(values):
    exact = [Fraction(value) for value in finite(values)]
    return sum(exact, Fraction()), sum((x * x for x in exact), Fraction())


# Summaries


def summary(kind, values, fields, flags=7):
    if not values:
        return '{"count": 0}', head(kind, 0)
    counts, count_bytes = specials(values)
    fields = fields or {"min": (None, b""), "max": (None, b""), "sum_squares": (0, b"")}
    text = {"count": len(values), **{key: field[0] for key, field in fields.items()}, **counts}
    return json.dumps(text), (head(kind, len(values)) + bytes([flags + 8 * bool(counts)])
                              + count_bytes + b"".join(field[1] for field in fields.values()))


def numeric_summary(values):
    if not (numbers := finite(values)):
        return summary(1, values, {})
    scale = max(map(places, numbers))
    low = min(numbers, key=lambda value: (value, -places(value)))
    high = max(numbers, key=lambda value: (value, places(value)))
    total, squares = sums(values)
    return summary(1, values, {
        "sum": decimal(total, scale), "min": decimal(low, places(low)),
        "max": decimal(high, places(high)), "sum_squares": decimal(squares, 2 * scale)})


def float_summary(values):
    if not (numbers := sorted(finite(values), key=lambda value: (value, sign(value)))):
        return summary(2, values, {})
    total, squares = sums(values)
    negative_zero = all(value == 0 and sign(value) < 0 for value in values)
    return summary(2, values, {
        "sum": ("-0", dyadic(total)[1]) if negative_zero else dyadic(total),
        "min": double(numbers[0]), "max": double(numbers[-1]), "sum_squares": dyadic(squares),
    }, flags=7 + 16 * negative_zero)


def interval_summary(values):
    return summary(3, values, values and {
        "sum": interval([sum(field) for field in zip(*values)], integer),
        "min": interval(min(values, key=lambda value: (span(value), -value[0], -value[1]))),
        "max": interval(max(values, key=lambda value: (span(value), value)))}, flags=3)


def guessed(state):
    """Marks a summary of fewer than 128 values, whose flags are therefore its fourth byte."""
    text, binary = state
    return (json.dumps({**json.loads(text), "guessed_counts": True}),
            binary[:3] + bytes([binary[3] + 32]) + binary[4:])


def pair_summary(pairs):
    if not pairs:
        return summary(4, [], {})
    ys, xs = zip(*pairs)
    products = [y * x if special(y) or special(x) else Fraction(y) * Fraction(x) for y, x in pairs]
    text, flags, body = {"count": len(pairs)}, 0, b""
    for flag, name, values in ((1, "y", ys), (2, "x", xs), (4, "xy", products)):
        counts, count_bytes = specials(values)
        if counts:
            text[f"special_{name}"], flags, body = counts, flags + flag, body + count_bytes
        for key, total in zip([name] if name == "xy" else [name, name * 2], sums(values)):
            text[f"sum_{key}"], written = dyadic(total)
            body += written
    return json.dumps(text), head(4, len(pairs)) + bytes([flags]) + body


# Tallies


def tally(kind, values, place, field):
    """`place(value)` sorts spellings, and `field(value, previous)` writes one."""
    counts = Counter(map(place, values))
    spellings = {place(value): value for value in values}
    entries, body, previous = [], b"", None
    for key in sorted(counts):
        text, written = field(spellings[key], previous)
        entries.append([text, counts[key]])
        body += written + varint(counts[key])
        previous = spellings[key]
    return json.dumps({"count": len(values), "entries": entries}), head(kind, len(values)) + body


def number_place(tie):
    ranks = {"-Infinity": -1, "Infinity": 1, "NaN": 2}
    return lambda value: (ranks[special(value)],) if special(value) else (0, value, tie(value))


def numeric_tally(values):
    def coefficient(value):
        return int(Fraction(value) * 10 ** places(value))

    def narrow(value):
        return value is not None and not special(value) and -2**63 <= coefficient(value) < 2**63

    def field(value, previous):
        if name := special(value):
            return name, bytes([0, {"-Infinity": 3, "Infinity": 4, "NaN": 5}[name]])
        if narrow(value) and narrow(previous) and places(value) == places(previous):
            return str(value), varint(coefficient(value) - coefficient(previous))
        if narrow(value):
            return str(value), bytes([0, 0]) + varint(places(value)) + signed(coefficient(value))
        every = str(abs(coefficient(value)))
        digits = every.rstrip("0")
        lengths = map(varint, (places(value), len(every) - len(digits), len(digits)))
        return str(value), bytes([0, 1 + (value < 0)]) + b"".join(lengths) + digits.encode()

    return tally(16, values, number_place(places), field)


def float_tally(values):
    def field(value, _):
        return (special(value) or repr(value),
                struct.pack("<Q", 0x7FF8 << 48) if math.isnan(value) else double(value)[1])

    return tally(17, values, number_place(sign), field)


def interval_tally(values):
    return tally(18, values, lambda value: (span(value), value), lambda value, _: interval(value))


def text_tally(values):
    return tally(19, values, str.encode,
                 lambda value, _: (value, varint(len(value.encode())) + value.encode()))


def uuid_tally(values):
    return tally(20, values, lambda value: value.bytes, lambda value, _: (str(value), value.bytes))


def date_tally(values):
    epoch = datetime.date(2000, 1, 1)
    return tally(21, values, lambda value: value, lambda value, previous: (
        value.isoformat(), signed((value - (previous or epoch)).days)))
