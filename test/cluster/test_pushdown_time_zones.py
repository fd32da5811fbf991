"""Shards work in UTC, yet every answer is right in the session's zone, across clock changes."""
import datetime

import pytest

from generator.columns import MOMENTS
from generator.queries import TIME_ZONES
from harness.fixtures import fresh_cluster
from pushing import pushed, refused

UNITS = ("microseconds milliseconds second minute hour day week month quarter year decade century "
         "millennium").split()
FIELDS = [*UNITS, "dow", "isodow", "doy", "isoyear", "julian", "epoch", "EPOCH", "hours"]
SPANS = ["1 day", "24 hours", "1 month", "1 mon 1 day 1 hour", "-1 day 30 min", "0"]
EXPRESSIONS = [
    *(f"date_trunc('{unit}', at)" for unit in UNITS),
    *(f"extract('{field}' FROM at)" for field in FIELDS),
    "date_part('epoch', at)", "date_part('hour', at)", "at::date", "at::time", "at::timestamp",
    "wall::timestamptz", "day::timestamptz", "date_trunc('month', day)",
    *(f"at {sign} interval '{span}'" for sign in "+-" for span in SPANS),
    "at + span", "at - span", "span + at", "at + id % 3 * interval '1 day'",
    *(f"{left} {test} {right}" for test in ("<", "=", ">=")
      for left, right in (("at", "wall"), ("wall", "at"), ("day", "at"))),
    *(f"{value} AT TIME ZONE '{zone}'" for value in ("at", "wall")
      for zone in ("CET", "EST", "Japan", "Europe/Berlin", "utc", "+03", "XXX-2")),
    "date_trunc('day', at, 'America/Sao_Paulo')", "to_char(at, 'IYYY-IW Dy HH24:MI')"]


@pytest.fixture(scope="module")
def coordinator():
    with fresh_cluster(2) as cluster:
        cluster.create_table(
            "moments", "id serial, at timestamptz, wall timestamp, day date, span interval",
            "HASH (id)")
        cluster.coordinator.execute("""
            INSERT INTO moments (at, wall, day, span)
            SELECT moment AT TIME ZONE 'UTC', moment - shift, moment, span
            FROM unnest(%s::timestamp[]) moment,
                 unnest('{0, 4 hours}'::interval[], '{1 mon -1 day, 1 day 1 sec}'::interval[])
                     AS step (shift, span)""",
                                    [[*MOMENTS, "1880-01-01", "infinity", "-infinity", None]])
        yield cluster.coordinator


@pytest.fixture
def db(coordinator):
    with coordinator.session() as session:
        yield session


@pytest.mark.parametrize("zone", TIME_ZONES)
def test_every_rewrite(db, zone):
    keys = ", ".join(EXPRESSIONS)
    plan = pushed(db, f"SELECT id, {keys}, count(*) FROM moments GROUP BY id, {keys}",
                  {"TimeZone": zone})
    assert "date_trunc('millennium'" in plan.remote_sql[0]


@pytest.mark.parametrize("zone", ["America/New_York", "Pacific/Apia"])
@pytest.mark.parametrize("column", ["wall", "day"])
def test_bounds_for_indexes_lose_no_row(db, zone, column):
    for test in "<", "<=", "=", ">=", ">":
        pushed(db, f"""SELECT (SELECT sum(id) FROM moments WHERE {column} {test} edge)
                       FROM unnest('{{2011-12-30 10:00Z, 2011-12-30 09:30Z, 2024-11-03 06:30Z,
                                      2024-03-10 07:30Z, infinity}}'::timestamptz[]) edge""",
               {"TimeZone": zone})


def test_the_repeated_hour_stays_two_groups(db):
    db.execute("SET partials.pushdown = require; SET TimeZone = 'America/New_York'")
    assert db.text_rows("""SELECT date_trunc('hour', at), count(*) FROM moments
                           WHERE at BETWEEN '2024-11-03 05:00Z' AND '2024-11-03 06:59Z'
                           GROUP BY 1 ORDER BY 1""") == [("2024-11-03 01:00:00-04", "2"),
                                                         ("2024-11-03 01:00:00-05", "4")]


def test_a_cached_plan_follows_the_sessions_zone(cluster):
    cluster.create_table("events", "id integer, at timestamptz", "HASH (id)")
    db = cluster.coordinator
    db.execute("""
        INSERT INTO events VALUES (1, '2024-06-01 14:30Z'), (2, '2024-06-01 15:30Z'), (3, NULL);
        SET partials.pushdown = require;
        PREPARE daily AS SELECT at::date, count(*) FROM events GROUP BY 1 ORDER BY 1""")
    first, second = datetime.date(2024, 6, 1), datetime.date(2024, 6, 2)
    assert db.rows("EXECUTE daily") == [(first, 2), (None, 1)]
    db.execute("SET TimeZone = 'Asia/Tokyo'")
    assert db.rows("EXECUTE daily") == [(first, 1), (second, 1), (None, 1)]


@pytest.mark.parametrize("settings", [{}, {"timezone_abbreviations": "Australia"},
                                      {"TimeZone": "Asia/Shanghai"}])
def test_abbreviations_are_the_sessions(db, settings):
    sql = """SELECT at AT TIME ZONE {0}, date_trunc('day', at, {0}), count(*)
             FROM moments GROUP BY 1, 2"""
    for zone in "'EST'", "'CST'", "'NPT'", "'NST'", "'Cuba'", "'America/Lima'", "'-3'", "NULL":
        pushed(db, sql.format(zone), settings)
        pushed(db, sql.format("$1"), settings, arguments=[zone])


def test_abbreviations_with_a_history(db):
    sql = "SELECT count(*) FROM moments WHERE coalesce(at AT TIME ZONE {}, wall) > wall"
    pushed(db, sql.format("'MSK'"))
    db.execute(f"""SET timezone_abbreviations = 'Australia';
                   SET plan_cache_mode = force_generic_plan; PREPARE q AS {sql.format("$1")}""")
    assert "MSK" in refused(db, sql.format("'MSK'"))
    assert "full name" in db.error("EXECUTE q('MSK')").message_hint


def test_dashboard_windows(db):
    for start in ("now() - interval '7 days'", "current_date - 30", "date_trunc('year', now())",
                  "localtimestamp - interval '9 years'", "now() - ($1 || ' days')::interval"):
        pushed(db, f"""SELECT date_trunc('week', at), count(*) FILTER (WHERE at < {start})
                       FROM moments WHERE wall < {start} GROUP BY 1""",
               {"TimeZone": "Europe/Berlin"}, arguments=["'7'"] if "$1" in start else None)
