"""Each way for a summary to go stale, one step at a time. docs/architecture.md has the steps."""
import psycopg
import pytest

from harness.fixtures import fresh_database
from indexing import (Background, Gate, assert_fully_served, compare, create_orders, ranges_redone,
                      rows_of, status, wait_until)

# Marks pages all-visible, and leaves the index alone.
ONLY_THE_HEAP = "VACUUM (INDEX_CLEANUP off) orders"
WHOLE_VACUUM = "VACUUM (INDEX_CLEANUP on) orders"


def make_room(db):
    """Frees places on the first page, which the next session to insert will use."""
    db.execute("DELETE FROM orders WHERE id BETWEEN 2 AND 60")
    db.execute(WHOLE_VACUUM)


def insert_on_first_page(db):
    with db.session() as writer:
        place = writer.value("INSERT INTO orders VALUES (-1, 'new', 7) RETURNING ctid::text")
    assert place.startswith("(0,")


def add_gate(db, row):
    """From now on, `summary` is an index that can be stopped at this row."""
    db.execute("DROP INDEX summary")
    return Gate(db, row), """CREATE INDEX {} summary ON orders USING partials (region, gate(id))
                             INCLUDE (amount) WITH (pages_per_range = 4)"""


def test_step_1_covers_only_what_every_snapshot_sees(db):
    create_orders(db)
    with db.session() as old:
        old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        db.execute(f"""INSERT INTO orders {rows_of(5001, 7000)};
                       UPDATE orders SET amount = 0 WHERE id = 1000""")
        db.execute(WHOLE_VACUUM)
        assert compare(old) == compare(db) > 0
        assert old.value("SELECT count(*) FROM orders") == 5000
        old.execute("ROLLBACK")
    db.execute(WHOLE_VACUUM)
    assert_fully_served(db)


def test_step_1_judges_a_page_again_when_it_reads_it(db):
    create_orders(db)
    gate, create = add_gate(db, 1)
    db.execute(create.format(""))
    db.execute("DELETE FROM orders WHERE id = 2")
    gate.stop(WHOLE_VACUUM)
    with db.session() as writer:
        writer.execute("BEGIN; DELETE FROM orders WHERE id = 400")
        gate.open()
        assert 0.9 < status(db).covered < 1
        writer.execute("ROLLBACK")
    db.execute(ONLY_THE_HEAP)
    assert compare(db) > 0


def test_step_2_publishes_nothing_over_an_insert(db):
    create_orders(db)
    gate, create = add_gate(db, 400)
    db.execute(create.format(""))
    make_room(db)
    db.execute("DELETE FROM orders WHERE id = 1")
    gate.stop(WHOLE_VACUUM)
    insert_on_first_page(db)
    gate.open()
    db.execute(ONLY_THE_HEAP)
    assert compare(db) > 0
    assert ranges_redone(db) == 1
    assert_fully_served(db)


def test_step_3_drops_at_an_insert(db):
    create_orders(db)
    make_room(db)
    insert_on_first_page(db)
    db.execute(ONLY_THE_HEAP)
    assert compare(db) > 0
    assert ranges_redone(db) == 1
    assert_fully_served(db)


def test_step_3_sees_a_directory_that_another_session_extended(db):
    create_orders(db, rows=10, pages_per_range=1)
    with db.session() as writer:
        writer.execute("INSERT INTO orders VALUES (0, 'first', 1)")
        db.execute(f"INSERT INTO orders {rows_of(11, 30000)}")
        db.execute(WHOLE_VACUUM)
        writer.execute("INSERT INTO orders VALUES (0, 'second', 1)")
    db.execute(ONLY_THE_HEAP)
    assert compare(db) > 0


@pytest.mark.parametrize("rebuild", ["REINDEX INDEX summary", "TRUNCATE orders"])
def test_step_3_after_a_rebuild_that_was_rolled_back(db, rebuild):
    """The session has cached the meta page of a file with other ranges."""
    create_orders(db)
    db.execute("DELETE FROM orders WHERE id BETWEEN 1000 AND 1060")
    db.execute(WHOLE_VACUUM)
    insert = f"INSERT INTO orders {rows_of(1, 200)}"
    db.execute(f"""ALTER INDEX summary SET (pages_per_range = 200);
                   BEGIN; SAVEPOINT early; {rebuild}; {insert}; ROLLBACK TO early;
                   {insert}; COMMIT""")
    db.execute(ONLY_THE_HEAP)
    assert compare(db) > 0


def test_step_3_after_copy_freeze(db):
    """Frozen rows leave their page all-visible."""
    create_orders(db)
    db.execute("DROP INDEX summary")

    def load():
        with db.connection.cursor().copy("COPY orders (region, amount) FROM STDIN FREEZE") as copy:
            copy.write("north\t1\nsouth\t2\n" * 1500)

    with db.connection.transaction():
        db.execute("TRUNCATE orders")
        load()
        db.execute("""CREATE INDEX summary ON orders USING partials (region) INCLUDE (amount)
                      WITH (pages_per_range = 4); ANALYZE orders""")
        assert_fully_served(db)
        load()
        assert compare(db) > 0
    assert compare(db) > 0


def test_step_3_after_rows_that_an_upsert_took_back(db):
    """They hold no page back from becoming all-visible, although their statement goes on."""
    create_orders(db)
    db.execute("""
        CREATE FUNCTION turn(id integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS $$
        BEGIN
            IF current_setting('application_name') = 'upsert' AND id < 0 THEN
                PERFORM pg_advisory_lock_shared(-id);
            END IF;
            RETURN 0;
        END $$;
        CREATE INDEX ON orders (turn(id));
        CREATE UNIQUE INDEX ON orders (id)""")
    make_room(db)
    with db.session(application_name="upsert") as upsert, db.session() as rival:
        # The rival's rows are older than the upsert's snapshot, and are on pages of their own.
        db.execute("SELECT pg_advisory_lock(n) FROM generate_series(1, 3) AS n")
        rival.execute("BEGIN; SELECT pg_current_xact_id()")
        running = Background(upsert.execute, """
            INSERT INTO orders SELECT -n + CASE n WHEN 3 THEN turn(-n) ELSE 0 END, 'upsert', 1
            FROM generate_series(1, 3) AS n ON CONFLICT DO NOTHING""")

        def wait_at(lock):
            wait_until(lambda: db.rows(f"""SELECT FROM pg_locks
                WHERE locktype = 'advisory' AND objid = {lock} AND NOT granted"""))

        wait_at(1)
        for row in (1, 2):
            rival.execute(f"UPDATE orders SET id = -{row} WHERE id = {5000 - row}; COMMIT")
            db.execute(f"SELECT pg_advisory_unlock({row})")
            wait_at(row + 1)
        db.execute(WHOLE_VACUUM)
        db.execute("SELECT pg_advisory_unlock(3)")
        running.finish()
    assert db.value("SELECT ctid < '(1,0)' FROM orders WHERE region = 'upsert'")
    db.execute(ONLY_THE_HEAP)
    assert compare(db) > 0


def test_step_4_drops_before_a_page_is_all_visible_again(db):
    create_orders(db)
    db.execute("DELETE FROM orders WHERE id = 1000")
    assert compare(db) > 0
    db.execute(WHOLE_VACUUM)
    assert_fully_served(db)


@pytest.mark.parametrize("change", [
    "DELETE FROM orders WHERE id = 1000",
    "UPDATE orders SET amount = amount + 1 WHERE id = 1000",
    "UPDATE orders SET note = 1 WHERE id = 1000",
    "UPDATE orders SET note = 1 WHERE id = 1000; DELETE FROM orders WHERE id = 1000",
    "BEGIN; UPDATE orders SET region = 'none' WHERE id = 1000; ROLLBACK",
    "BEGIN; INSERT INTO orders VALUES (0, 'none', 1); ROLLBACK",
    "SELECT FROM orders WHERE id = 1000 FOR UPDATE"])
def test_step_5_after_each_kind_of_vacuum(db, change):
    """With so few dead rows, `auto` passes the indexes by."""
    create_orders(db, rows=10000, options="WITH (fillfactor = 90)")
    db.execute(change)
    assert compare(db) > 0
    for cleanup in ("off", "auto", "on"):
        db.execute(f"VACUUM (INDEX_CLEANUP {cleanup}) orders")
        assert compare(db) > 0
    assert_fully_served(db)


def test_a_hot_update_costs_no_summary(db):
    create_orders(db, options="WITH (fillfactor = 90)")
    db.execute("UPDATE orders SET note = 1 WHERE id % 1000 = 0")
    assert status(db).covered < 1
    assert ranges_redone(db) == 0
    assert_fully_served(db)


def test_truncation_and_regrowth(db):
    create_orders(db)
    for kept in (4990, 3000, 2100):
        db.execute(f"DELETE FROM orders WHERE id > {kept} OR id BETWEEN 500 AND 2000")
        db.execute(WHOLE_VACUUM)
        assert_fully_served(db)
        db.execute(f"INSERT INTO orders {rows_of(9001, 13000)}")
        db.execute(ONLY_THE_HEAP)
        compare(db)
    db.execute("DELETE FROM orders")
    db.execute(WHOLE_VACUUM)
    assert status(db).pages == status(db).cells == 0


def test_a_concurrent_build(db):
    create_orders(db)
    gate, create = add_gate(db, 4000)
    make_room(db)
    gate.stop(create.format("CONCURRENTLY"))
    insert_on_first_page(db)
    db.execute("DELETE FROM orders WHERE id = 1000")
    gate.open()
    assert status(db).ranges == 6
    db.execute(ONLY_THE_HEAP)
    assert compare(db) > 0
    assert ranges_redone(db, WHOLE_VACUUM) == 2
    assert_fully_served(db)


def test_a_failed_concurrent_build_fails_no_vacuum(db):
    create_orders(db)
    gate = Gate(db, 4000)
    make_room(db)
    gate.stop("""CREATE INDEX CONCURRENTLY failed ON orders
                 USING partials (gate(id), (1 / (id + 1)))""")
    insert_on_first_page(db)
    with pytest.raises(psycopg.errors.DivisionByZero):
        gate.open()
    assert db.value("SELECT indisready FROM pg_index WHERE indexrelid = 'failed'::regclass")
    db.execute(WHOLE_VACUUM)
    assert_fully_served(db)


def test_a_toasted_key_that_is_pruned_under_a_vacuum(db):
    create_orders(db)
    gate, create = add_gate(db, 5000)
    db.execute(create.format(""))
    db.execute("""ALTER TABLE orders ALTER region SET STORAGE external;
                  INSERT INTO orders VALUES (0, repeat('x', 3000), 1)""")
    gate.stop(WHOLE_VACUUM)
    db.execute("DELETE FROM orders WHERE id = 0")
    db.execute("VACUUM " + db.value("SELECT reltoastrelid::regclass FROM pg_class "
                                    "WHERE relname = 'orders'"))
    with pytest.raises(psycopg.errors.DataCorrupted) as raised:
        gate.open()
    assert "run VACUUM again" in raised.value.diag.message_hint
    assert compare(db) > 0
    db.execute(WHOLE_VACUUM)
    assert_fully_served(db)


def test_serializable_sees_the_conflict(db):
    create_orders(db)
    with db.session() as other:
        for session in (db, other):
            session.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
            session.execute("SET LOCAL cpu_tuple_cost = 1; SELECT sum(amount) FROM orders")
            assert session.value("SELECT pg_stat_get_xact_tuples_returned('summary'::regclass)")
        db.execute("INSERT INTO orders VALUES (0, 'a', 1)")
        other.execute("INSERT INTO orders VALUES (0, 'b', 1); COMMIT")
        with pytest.raises(psycopg.errors.SerializationFailure):
            db.execute("COMMIT")


def test_serializable_waits_for_a_delete_that_has_not_cleared_its_bit(make_server):
    """A delete fetches the replica identity after it has looked for readers. It is held there."""
    with fresh_database(make_server(settings={"wal_level": "logical"})) as db:
        create_orders(db)
        db.execute("""CREATE TABLE ledger (); ALTER TABLE orders REPLICA IDENTITY FULL,
                                                                 ALTER region SET STORAGE external;
                      INSERT INTO orders VALUES (0, repeat('x', 3000), 1)""")
        db.execute(WHOLE_VACUUM)
        place = db.value("SELECT ctid::text FROM orders WHERE id = 0")
        toast = db.value("SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'orders'")

        def waits_for(event):
            return db.rows("SELECT FROM pg_stat_activity WHERE wait_event = %s", [event])

        with db.session() as holder, db.session() as writer, db.session() as reader:
            holder.execute(f"BEGIN; REINDEX INDEX {toast}_index")
            writer.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE ledger")
            deleting = Background(writer.execute, f"DELETE FROM orders WHERE ctid = '{place}'")
            wait_until(lambda: waits_for("relation"))
            reader.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL cpu_tuple_cost = 1")
            reading = Background(reader.value, "SELECT count(amount) FROM orders")
            wait_until(lambda: not reading.is_alive() or waits_for("BufferContent"))
            holder.execute("ROLLBACK")
            deleting.finish()
            assert reading.finish() == 4952
            assert reader.value("SELECT pg_stat_get_xact_tuples_returned('summary'::regclass)")
            reader.execute("INSERT INTO ledger DEFAULT VALUES; COMMIT")
            assert writer.error("COMMIT").sqlstate == "40001"


def test_vacuum_redoes_only_what_changed(db):
    create_orders(db, rows=20000)
    assert ranges_redone(db) == 0
    db.execute("UPDATE orders SET amount = 1 WHERE id IN (1000, 9000)")
    assert ranges_redone(db, WHOLE_VACUUM) == 3
    db.execute(f"INSERT INTO orders {rows_of(1, 2)}")
    assert 1 <= ranges_redone(db) <= 2
    assert ranges_redone(db, "ANALYZE orders") == 0
    assert_fully_served(db)


def test_churn_does_not_grow_it(db):
    create_orders(db, rows=20000, options="WITH (fillfactor = 90)", pages_per_range=1)
    sizes = []
    for turn in range(24):
        db.execute(f"""UPDATE orders SET region = repeat('r', (id + {turn}) % 4 * (1 + {turn} % 5))
                       WHERE id % 211 = {turn % 3}""")
        db.execute(WHOLE_VACUUM)
        sizes.append(status(db).size)
    assert sizes[-1] == sizes[11] <= 2 * sizes[0]
    assert_fully_served(db)
