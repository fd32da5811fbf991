"""The summary index under concurrent writes and vacuums, across crashes, and on a standby.

The library is not preloaded. PARTIALS_INDEX_ROUNDS makes the run longer.
"""
import os
import random
import signal
import threading

import psycopg
import pytest

from harness import Server
from harness.fixtures import fresh_database
from indexing import (Background, Gate, assert_fully_served, compare, create_orders, rows_of,
                      status, wait_until)

ROUNDS = int(os.environ.get("PARTIALS_INDEX_ROUNDS", 60))
ROWS = 20000

WRITES = [
    "INSERT INTO orders VALUES ({new}, 'r{small}', {small}.25, 0)",
    "INSERT INTO orders SELECT {new} + i, 'bulk', i, 0 FROM generate_series(0, 40) AS i",
    "UPDATE orders SET note = note + 1 WHERE id = {old}",
    "UPDATE orders SET amount = {small} WHERE id = {old}",
    "UPDATE orders SET region = repeat('w', {small} * 9) WHERE id = {old}",
    "DELETE FROM orders WHERE id BETWEEN {old} AND {old} + {small}",
    """INSERT INTO orders VALUES ({old}, 'upsert', 1, 0)
       ON CONFLICT (id) DO UPDATE SET amount = orders.amount + 1""",
]
ENDINGS = ["COMMIT"] * 4 + ["ROLLBACK", "COMMIT PREPARED", "ROLLBACK PREPARED"]


@pytest.fixture(scope="module")
def primary():
    with Server(preload=False, settings={
            "max_prepared_transactions": 4, "full_page_writes": "on", "wal_keep_size": "1GB",
            "wal_consistency_checking": "generic", "deadlock_timeout": "20ms"}) as server:
        yield server


@pytest.fixture(scope="module")
def standby(primary):
    with primary.standby({"max_standby_streaming_delay": "20ms"}) as server:
        yield server


def write(session, chance, number):
    statement = chance.choice(WRITES).format(
        old=chance.randrange(ROWS), new=ROWS + chance.randrange(10**7) * 50,
        small=chance.randrange(5))
    ending = chance.choice(ENDINGS)
    try:
        session.execute(f"BEGIN; {statement}")
    except (psycopg.errors.UniqueViolation, psycopg.errors.DeadlockDetected):
        ending = "ROLLBACK"
    if "PREPARED" in ending:
        session.execute(f"PREPARE TRANSACTION '{number}'")
        ending += f" '{number}'"
    session.execute(ending)


def vacuum(session, chance, _):
    cleanup = chance.choice(["on", "on", "auto", "off"])
    session.execute(f"VACUUM (INDEX_CLEANUP {cleanup}, TRUNCATE off) orders")


def compare_unless_cancelled(session):
    """A standby cancels a snapshot that a page's new state would be wrong for."""
    try:
        return compare(session)
    except (psycopg.errors.SerializationFailure, psycopg.errors.DeadlockDetected):
        return 0
    except psycopg.errors.InFailedSqlTransaction:  # the last ROLLBACK was cancelled too
        return None
    except psycopg.OperationalError:
        assert session.connection.closed
        return None


def test_every_snapshot_gets_stocks_answer(primary, standby):
    with fresh_database(primary) as db:
        create_orders(db, ROWS, options="WITH (fillfactor = 95)", pages_per_range=2)
        db.execute("CREATE UNIQUE INDEX ON orders (id)")
        standby.catch_up()
        done, standby_served = threading.Event(), threading.Event()
        # Writers that never paused would keep every range spoiled.
        turns = threading.Semaphore(0)

        def keep_doing(action, number):
            chance = random.Random(number)
            with db.session() as session:
                while not done.is_set():
                    if action is vacuum or turns.acquire(timeout=0.01):
                        action(session, chance, number)

        def read_standby():
            while not done.is_set():
                try:
                    session = standby.connect(db.name)
                except psycopg.OperationalError as error:  # a login reads the catalog too
                    assert "conflict with recovery" in str(error)
                    continue
                with session:
                    while not done.is_set() and (
                            cells := compare_unless_cancelled(session)) is not None:
                        if cells > 0:
                            standby_served.set()

        workers = [Background(keep_doing, action, number)
                   for number, action in enumerate([write, write, write, vacuum])]
        workers.append(Background(read_standby))
        try:
            served = 0
            for _ in range(20 * ROUNDS):
                turns.release(12)
                served += compare(db) > 0
                if served >= ROUNDS and standby_served.is_set():
                    break
        finally:
            done.set()
            for worker in workers:
                worker.finish()
        assert served >= ROUNDS and standby_served.is_set()

        # Pages are not counted: rival writers leave some unused, which VACUUM never marks.
        def has_every_row():
            db.execute("VACUUM (INDEX_CLEANUP on) orders")
            return status(db).rows == db.value("SELECT count(*) FROM orders")

        wait_until(has_every_row)
        db.execute("CREATE TABLE flushed ()")
        standby.catch_up()
        with standby.connect(db.name) as session:
            assert compare(session) == compare(db) == status(db).cells


def test_a_standby_cancels_a_snapshot_that_is_older_than_a_summary(primary, standby):
    with fresh_database(primary) as db:
        create_orders(db)
        standby.catch_up()
        with standby.connect(db.name) as old:
            old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            db.execute(f"INSERT INTO orders {rows_of(5001, 8000)}")
            standby.catch_up()
            assert compare(old) > 0
            db.execute("VACUUM orders")
            db.execute("CREATE TABLE flushed ()")
            standby.catch_up()
            with pytest.raises(psycopg.OperationalError):
                old.execute("SELECT sum(amount) FROM orders")


def test_a_promoted_standby_keeps_the_index_up(primary):
    with fresh_database(primary) as db, primary.standby() as heir:
        create_orders(db)
        db.execute("CREATE TABLE flushed ()")
        heir.catch_up()
        with heir.connect(db.name) as session:
            assert_fully_served(session)
            assert session.value("SELECT pg_promote()")
            session.execute("UPDATE orders SET region = 'moved' WHERE id % 2000 = 0")
            assert compare(session) > 0
            session.execute("VACUUM (INDEX_CLEANUP on) orders")
            assert_fully_served(session)


def test_a_session_loads_the_library_when_it_meets_the_index(primary):
    with fresh_database(primary) as db:
        create_orders(db)
        with db.session() as fresh:
            assert compare(fresh) == status(db).cells


def test_autovacuum_summarizes(make_server):
    db = make_server(preload=False, settings={
        "autovacuum": "on", "autovacuum_naptime": 1}).create_database()
    create_orders(db)
    db.execute(f"INSERT INTO orders {rows_of(5001, 9000)}")
    wait_until(lambda: status(db).rows == 9000)
    assert_fully_served(db)


def test_kill_during_a_build_and_during_a_vacuum(primary, standby):
    db = primary.create_database()
    create_orders(db, kind="UNLOGGED")
    db.execute("ALTER TABLE orders RENAME TO unlogged; ALTER INDEX summary RENAME TO emptied")
    create_orders(db)
    gate = Gate(db, 3000)
    create = """CREATE INDEX {} gated ON orders USING partials (region, gate(id)) INCLUDE (amount)
                WITH (pages_per_range = 4)"""

    def kill_during(command):
        gate.stop(command)
        gate.db.execute("CREATE TEMPORARY TABLE flushed ()")
        gate.db.execute("SELECT pg_switch_wal()")
        os.kill(gate.pid, signal.SIGKILL)
        with pytest.raises(psycopg.OperationalError):
            gate.running.finish()

        def has_recovered():
            try:
                gate.db.execute("SELECT 1")
                return False
            except psycopg.OperationalError:
                pass
            try:
                gate.db = primary.connect(db.name)
                return True
            except psycopg.OperationalError:
                return False

        wait_until(has_recovered)
        return gate.db

    # Only the log has the drop, and that the page is all-visible again.
    db.execute("CHECKPOINT")
    db.execute("INSERT INTO orders VALUES (0, 'after', 1)")
    db.execute("VACUUM (INDEX_CLEANUP off) orders")
    db = kill_during(create.format(""))
    assert db.value("SELECT to_regclass('gated')") is None
    assert 0 < compare(db) == status(db).cells < 24
    db.execute("VACUUM orders")

    db = kill_during(create.format("CONCURRENTLY"))
    assert "REINDEX INDEX gated" in status(db, "gated").advice[0]
    assert_fully_served(db)
    assert status(db, "emptied").pages == 0
    db.execute(f"INSERT INTO unlogged {rows_of(1, 1000)}")
    db.execute("VACUUM unlogged")
    assert status(db, "emptied").rows == 1000

    db.execute("REINDEX INDEX gated; DROP INDEX summary; ALTER INDEX gated RENAME TO summary")
    db.execute("DELETE FROM orders WHERE id % 100 = 1")
    db = kill_during("VACUUM (INDEX_CLEANUP on) orders")
    assert status(db).ranges == 4
    assert compare(db) > 0
    db.execute("VACUUM orders")
    assert_fully_served(db)
    db.execute("CREATE TABLE flushed ()")
    standby.catch_up()
    with standby.connect(db.name) as session:
        assert_fully_served(session)
        assert session.error("SELECT partials_index_status('emptied')").sqlstate == "0A000"
    db.close()
