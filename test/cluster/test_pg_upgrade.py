"""States, declarations and summary indexes through pg_upgrade."""
import os

import pytest

from harness import Server, scratch
from harness.commands import run
from harness.fixtures import fresh_database, shared_server
from indexing import assert_fully_served, compare, create_orders, rows_of, status
from replicated import answerers, join, load, nobody, point

TARGET = os.environ.get("PARTIALS_PG_UPGRADE")
STATES = """
    SELECT region, summarize(amount), summarize(amount::float8) AS floats,
           summarize(id * interval '1 s') AS intervals, summarize_pair(amount::float8, id),
           tally(amount), tally(region) AS texts
    FROM orders GROUP BY region"""
VISITS = """
    CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE COLLATION plain (locale = 'C');
    CREATE TABLE visits (at timestamptz, mood mood, page text COLLATE plain, wait interval,
                         ratio float8);
    INSERT INTO visits
    SELECT '2025-01-01Z'::timestamptz + n * interval '1 min',
           (enum_range(NULL::mood))[1 + n % 2], 'pagé ' || n % 3,
           n % 9 * interval '1 day 1 s', n % 16 / 4.0
    FROM generate_series(1, 9000) n;
    CREATE INDEX by_day ON visits
        USING partials (date_trunc('day', at AT TIME ZONE 'UTC'), mood, page)
        INCLUDE (at, wait, ratio)"""
BY_DAY = """
    SELECT date_trunc('day', at AT TIME ZONE 'UTC'), mood, page, min(at), avg(wait), sum(ratio)
    FROM visits GROUP BY 1, 2, 3"""


def upgrade(old, new):
    for server in old, new:
        server.stop()
        # From 18 on, initdb turns checksums on, and the two must agree.
        if server.major >= 18:
            run(server.program("pg_checksums"), "--disable", "--no-sync", server.data,
                **scratch.AS_OWNER)
    run(new.program("pg_upgrade"), "--old-bindir", old.installation.bindir,
        "--new-bindir", new.installation.bindir, "--old-datadir", old.data,
        "--new-datadir", new.data, "--link", "--username", "postgres",
        *(["--no-sync"] if new.major >= 15 else []), **{**scratch.AS_OWNER, "cwd": new.directory})
    new.start()


@pytest.mark.skipif(not TARGET, reason="set PARTIALS_PG_UPGRADE to a version")
def test_everything_stored_survives():
    with (Server() as old, Server(major=int(TARGET)) as new,
          fresh_database(shared_server("shard0", False)) as shard):
        load(shard, 0)
        with old.create_database() as db:
            join(db, [shard], [shard])
            create_orders(db)
            db.execute(f"{VISITS}; CREATE TABLE states AS {STATES}")
            db.execute("VACUUM ANALYZE")
            db.execute("DELETE FROM orders WHERE id = 7")
            states = db.text_rows("SELECT * FROM states ORDER BY 1")
            cells = status(db).cells
            # pg_dump 18.6 does not know to leave out 15.20's column option pg_attver.
            db.execute("UPDATE pg_attribute SET attoptions = NULL WHERE attrelid >= 16384")
        upgrade(old, new)
        with new.connect(db.name) as db, nobody() as host:
            assert db.text_rows("SELECT * FROM states ORDER BY 1") == states
            db.execute("ANALYZE")
            assert compare(db) == cells > 0
            assert_fully_served(db, BY_DAY, "by_day")
            db.execute(f"INSERT INTO orders {rows_of(7, 7)}")
            assert db.text_rows(f"{STATES} ORDER BY 1") == states
            assert compare(db) > 0
            db.execute("VACUUM (INDEX_CLEANUP on) orders")
            assert_fully_served(db)
            point(db, "shard0", host)
            assert answerers(db) == ["replica0"]
