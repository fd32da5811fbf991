"""Input beyond each limit in docs/limits.md gets that limit's error, not a timeout or no memory."""
from pathlib import Path

import pytest

from format_writer import head, signed, varint
from harness import scratch
from harness.commands import run
from harness.fixtures import fresh_database

MEGABYTE = 1 << 20
HUGE = varint(2**62)
LONG = 8 * MEGABYTE


def numeric_sum(number):
    return f"""'{{"count": 1, "sum": ' || {number} || '}}'"""


def entry(value):
    return f"""'{{"count": 1, "entries": [[' || {value} || ', 1]]}}'"""


def many_entries(count, value):
    return f"""SELECT '{{"count": {count}, "entries": ['
                      || string_agg('[' || {value} || ',1]', ',') || ']}}'
               FROM generate_series(1, {count}) AS i"""


def literal(binary):
    return f"'\\x{binary.hex()}'::bytea"


NUMBERS = ["'1e999999999'", "'1e-999999999'", "'1e' || repeat('9', 100)", f"repeat('9', {LONG})",
           f"'0.' || repeat('0', {LONG}) || '1'", f"'1.' || repeat('7', {LONG})"]
FULL = """'{"count": 9223372036854775807, "entries": [[1, 9223372036854775807]]}'::numeric_tally"""

# The input, its type, and the SQLSTATE.
BEYOND = [
    *((numeric_sum(number), "numeric_summary", "22P02") for number in NUMBERS),
    *((entry(number), "numeric_tally", "22P02") for number in NUMBERS),
    *((numeric_sum(number), "float_summary", "22P02") for number in (NUMBERS[0], NUMBERS[3])),
    *((entry(number), "float_tally", "22P02") for number in (NUMBERS[0], NUMBERS[3])),
    (f"""'{{"count": ' || repeat('9', {LONG}) || '}}'""", "pair_summary", "22P02"),
    ("""'{"count": 9223372036854775808}'""", "interval_summary", "22P02"),
    (f"repeat('[', {LONG})", "numeric_summary", "22P02"),
    (f"repeat('{{\"count\":', {MEGABYTE})", "text_tally", "22P02"),
    (f"'[' || repeat('0,', {LONG}) || '0]'", "float_summary", "22P02"),
    (f"""'{{' || repeat('"count":0,', {LONG // 4}) || '"count":0}}'""", "pair_summary", "22P02"),
    (f"""'{{"' || repeat('k', {LONG}) || '": 0}}'""", "date_tally", "22P02"),
    (entry(f"'[' || repeat('0,', {LONG}) || '0]'"), "uuid_tally", "22P02"),
    (many_entries(200_000, "i"), "numeric_tally", "54000"),
    (entry(f"""'"' || repeat('x', {LONG}) || '"'"""), "text_tally", "54000"),
    (literal(head(1, 2**63)), "numeric_summary", "22P03"),
    (literal(head(1, 1) + b"\0" + HUGE + b"\0"), "numeric_summary", "22P03"),
    (literal(head(1, 1) + b"\0\0" + HUGE), "numeric_summary", "22P03"),
    (literal(head(2, 1) + b"\0" + signed(2**40) + b"\2\1"), "float_summary", "22P03"),
    (literal(head(3, 1) + b"\0" + HUGE), "interval_summary", "22P03"),
    (literal(head(4, 1) + b"\0\0" + HUGE), "pair_summary", "22P03"),
    (literal(head(16, 1) + b"\0\1\0" + HUGE + b"\0011\1"), "numeric_tally", "22P03"),
    (literal(head(16, 1) + b"\0\1\0\0" + HUGE), "numeric_tally", "22P03"),
    (literal(head(19, 1) + HUGE), "text_tally", "22P03"),
    (literal(head(20, 2**62)), "uuid_tally", "22P03"),
    (f"{FULL} + {FULL}", "numeric_tally", "22003"),
    ("SELECT tally(i) FROM (SELECT generate_series(1, 1e15::bigint) AS i) AS i",
     "numeric_tally", "54000"),
]


@pytest.fixture(scope="module")
def capped(server):
    """A session that can allocate only 200 MB more, and gives up after 20 seconds."""
    with fresh_database(server) as db:
        pid = db.connection.info.backend_pid
        held = int(Path(f"/proc/{pid}/status").read_text().split("VmData:")[1].split()[0]) * 1024
        run("prlimit", f"--pid={pid}", f"--data={held + 200 * MEGABYTE}", **scratch.AS_OWNER)
        db.set({"statement_timeout": "20s", "partials.max_tally_size": "4MB",
                "log_min_messages": "fatal"})
        yield db


def test_the_cap_is_in_force(capped):
    assert capped.error(f"SELECT repeat('x', {300 * MEGABYTE})").sqlstate == "53200"


@pytest.mark.parametrize("value, name, sqlstate", BEYOND,
                         ids=[f"{number}-{case[1]}" for number, case in enumerate(BEYOND)])
def test_input_beyond_a_limit_is_refused(capped, value, name, sqlstate):
    error = capped.error(f"SELECT ({value})::{name} IS NULL")
    assert error.sqlstate == sqlstate, error.message_primary
    assert error.message_detail


def test_input_at_the_limits_is_accepted(capped):
    assert capped.value(f"SELECT count_of({FULL})") == 2**63 - 1
    assert capped.value("""
        SELECT most_common_of(tally(x)::bytea::numeric_tally) = x
        FROM CAST('1' || repeat('0', 131071) || '.' || repeat('0', 16383) AS numeric) AS x
        GROUP BY x""")


def test_the_entries_of_a_tally_are_read_without_keeping_their_text(capped):
    assert capped.value(f"SELECT median_of(({many_entries(1_000_000, 7)})::numeric_tally)") == 7
