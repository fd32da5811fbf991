"""A summary index's file: as documented, as released, and damaged."""
import random
import struct
from collections import Counter
from decimal import Decimal

import psycopg
import pytest

import index_reader as pages
from harness import CHECKOUT, Server, scratch
from harness.commands import run
from index_reader import HEADER, PAGE, PAYLOAD
from indexing import REPORT, assert_fully_served, compare, rows_of, status

# Files in test/fixtures are added, never changed, and so is this definition of their table.
RELEASED = sorted((CHECKOUT / "test/fixtures").glob("summary_index-*.bin"))
EVERY_ROLE = """
    CREATE UNLOGGED TABLE {0} AS
    SELECT (ARRAY['north', 'a shop with a long name', NULL])[i % 3 + 1] AS shop,
           CASE WHEN i BETWEEN 320 AND 500 THEN i ELSE i % 2 * 300 - 1 END AS till,
           (CASE WHEN i % 6 > 0 THEN i * 123456789012.25 - 2e13 END)::numeric(18,2) AS amount,
           CASE WHEN i % 2 = 0 THEN 1e30 / i ELSE i END AS big,
           i / 8::float8 AS weight, make_interval(days => i, secs => 1) AS took,
           date '1999-12-20' + i AS day, CASE WHEN i % 5 > 0 THEN point(i, i) END AS place
    FROM generate_series(1, 660) AS i;
    CREATE INDEX {0}_summary ON {0} USING partials (shop, amount partials_measure_ops, till)
    INCLUDE (big, weight, took, day, place) WITH (pages_per_range = 4)"""
ROLES = [pages.KEY, pages.DECIMAL, pages.KEY, pages.DECIMAL, pages.FLOATING, pages.INTERVAL,
         pages.TIME, pages.COUNTED]
EVERY_STATISTIC = """
    SELECT shop, count(*) FILTER (WHERE till < 0), summarize(amount), summarize(big),
           summarize(weight), summarize(took), min(day), max(day), count(place)
    FROM {} GROUP BY shop"""


def put(offset, new):
    return lambda data: data[:offset] + new + data[offset + len(new):]


def flip(offset, bit=0):
    return lambda data: put(offset, bytes([data[offset] ^ 1 << bit]))(data)


def copy(source, target, length):
    return lambda data: put(target, data[source:source + length])(data)


# These indexes have a meta page, a page of the directory and a page of data.
DAMAGE = {
    "meta": flip(HEADER + 4),
    "extent": flip(HEADER + 56, 1),
    "version": put(PAGE - 4, struct.pack("<H", 2)),
    "bitmap": flip(PAGE + HEADER + 40),
    "state": flip(PAGE + HEADER + 4),
    "misplaced_entry": copy(PAGE + HEADER + 48, PAGE + HEADER, 48),
    "cell": flip(2 * PAGE + HEADER + 8),
    "zeroed_meta": put(0, bytes(PAGE)),
    "zeroed_directory": put(PAGE, bytes(PAGE)),
    "zeroed_data": put(2 * PAGE, bytes(PAGE)),
    "misplaced_page": copy(PAGE, 2 * PAGE, PAGE),
    "torn_page": put(2 * PAGE + PAGE // 2, bytes(PAGE // 2)),
    "header": put(2 * PAGE + 12, b"\xff" * 6),
    "short_file": lambda data: data[:2 * PAGE],
    "empty_file": lambda data: b"",
}

_chance = random.Random(1)
FLIPS = {f"flipped_{number}": flip(_chance.randrange(3) * PAGE + _chance.choice(
    [_chance.randrange(12, 320), HEADER + PAYLOAD + _chance.randrange(8)]), _chance.randrange(8))
    for number in range(40)}


def file_of(db, index):
    return db.server.data / db.value("SELECT pg_relation_filepath(%s)", [index])


@pytest.fixture(scope="module")
def db():
    """A table for each change, whose index's file was changed while the server was down."""
    with Server() as server:
        db = server.create_database()
        changes = {**DAMAGE, **FLIPS}
        for table in changes:
            db.execute(f"""
                CREATE TABLE {table} (id, region, amount, note) AS {rows_of(1, 900)};
                CREATE INDEX {table}_summary ON {table} USING partials (region) INCLUDE (amount)
                WITH (pages_per_range = 4)""")
        for number, released in enumerate(RELEASED):
            db.execute(EVERY_ROLE.format(f"released_{number}"))
            changes[f"released_{number}"] = lambda _, file=released: file.read_bytes()
        db.execute(EVERY_ROLE.format("fresh") + """;
            ALTER TABLE fresh SET (fillfactor = 10);
            INSERT INTO fresh SELECT fresh.* FROM generate_series(1, 12), fresh
            WHERE till IN (-1, 299)""")
        db.execute(f"VACUUM ANALYZE fresh, {', '.join(changes)}")
        files = {file_of(db, f"{table}_summary"): change for table, change in changes.items()}
        has_checksums = db.value("SHOW data_checksums") == "on"
        server.stop()
        # The server's checksums would find the damage before ours could.
        if has_checksums:
            run(server.program("pg_checksums"), "--disable", "--no-sync", server.data,
                **scratch.AS_OWNER)
        for file, change in files.items():
            file.write_bytes(change(file.read_bytes()))
        server.start()
        with server.connect(db.name) as session:
            yield session


def decimal_of(summary, columns):
    if columns["state"] or not columns["count"]:
        return state_of(summary, columns)
    squares = pages.wide_integer(columns["squares0"], columns["squares1"], columns["squares2"])
    scale = columns["scale"]
    return (columns["count"], Decimal(f"{squares}e-{2 * scale}"),
            *(Decimal(f"{units}e-{scale}") for units in (
                pages.wide_integer(columns["sum0"], columns["sum1"]), columns["min"],
                columns["max"])))


def state_of(summary, columns):
    return pages.varlena_at(summary, columns["state"]) if columns["count"] else None


def stored_cells(file, entry):
    summary = file.summary(entry)
    return [(rows, None if shop["null"] else pages.varlena_at(summary, shop["value"]).decode(),
             till["value"], decimal_of(summary, amount), decimal_of(summary, big),
             state_of(summary, weight), state_of(summary, took), day["min"], day["max"],
             place["count"])
            for rows, shop, amount, till, big, weight, took, day, place in file.cells(entry)]


def true_cells(db, table, entry):
    parts = "count({0}), sum({0} * {0}), sum({0}), min({0}), max({0})"
    return [(*row[:3], row[3:8] if row[3] else None, row[8] or row[9:14], *row[14:])
            for row in db.rows(f"""
                SELECT count(*), shop, till, {parts.format("amount")},
                       CASE WHEN max(big) > 1e20 THEN summarize(big)::bytea END,
                       {parts.format("big")}, summarize(weight)::bytea, summarize(took)::bytea,
                       min(day) - '2000-01-01', max(day) - '2000-01-01', count(place)
                FROM {table}
                WHERE ctid > '({entry.pages[0]},0)' AND ctid < '({entry.pages[-1] + 1},0)'
                GROUP BY shop, till""")]


def assert_as_documented(db, table, data):
    file = pages.IndexFile(data, ROLES)
    entries = list(file.entries())
    assert {entry.state for entry in entries} == {pages.NONE, pages.SUMMARIZED, pages.UNREDUCED}
    summarized = [entry for entry in entries if entry.state == pages.SUMMARIZED]
    for entry in summarized:
        assert Counter(stored_cells(file, entry)) == Counter(true_cells(db, table, entry))
    assert file.totals == tuple(map(sum, zip(*(
        (1, len(entry.pages), entry.rows, entry.cells, entry.length) for entry in summarized))))
    return file


def test_the_pages_are_as_documented(db):
    """With several extents, and summaries that cross pages."""
    file = assert_as_documented(db, "fresh", file_of(db, "fresh_summary").read_bytes())
    assert len(file.directory) == 3


@pytest.mark.parametrize("number", range(len(RELEASED)))
def test_a_released_index_serves_and_is_kept_up(db, number):
    table, index = f"released_{number}", f"released_{number}_summary"
    assert_as_documented(db, table, RELEASED[number].read_bytes())
    assert compare(db, EVERY_STATISTIC.format(table), index) == status(db, index).cells > 0
    db.execute(f"DELETE FROM {table} WHERE till NOT IN (-1, 299) OR day = '1999-12-21'")
    db.execute(f"VACUUM (INDEX_CLEANUP on) {table}")
    assert_fully_served(db, EVERY_STATISTIC.format(table), index)


def assert_says_reindex(error, table, schema=""):
    assert error.message_hint == {
        "XX001": f'REINDEX rebuilds index "{table}_summary" from the table.',
        "XX002": f"REINDEX INDEX {schema}{table}_summary rebuilds it from the table.",
    }[error.sqlstate]


@pytest.mark.parametrize("table", DAMAGE)
def test_damage_is_an_error_that_reindex_cures(db, table):
    report, index = REPORT.format(table), f"{table}_summary"
    with pytest.raises(psycopg.InternalError) as raised:
        compare(db, report, index)
    assert_says_reindex(raised.value.diag, table)
    with db.settings({"search_path": ""}):
        assert_says_reindex(db.error(f"SELECT public.partials_index_status('public.{index}')"),
                            table, "public.")
    if table == "version":
        assert "format version 2" in raised.value.diag.message_primary
    if table in ("meta", "zeroed_directory"):
        assert_says_reindex(db.error(f"INSERT INTO {table} VALUES (0)"), table)
        # From 17, VACUUM has a search path of its own.
        assert_says_reindex(db.error(f"VACUUM {table}"), table, "public." * (db.major >= 17))
    db.execute(f"REINDEX INDEX {index}")
    db.execute(f"VACUUM (INDEX_CLEANUP on) {table}")
    assert_fully_served(db, report, index)


def test_no_flipped_bit_gives_a_wrong_number(db):
    found = 0
    for table in FLIPS:
        try:
            assert_fully_served(db, REPORT.format(table), f"{table}_summary")
        except psycopg.InternalError as error:
            assert_says_reindex(error.diag, table)
            found += 1
    assert found > len(FLIPS) / 2
