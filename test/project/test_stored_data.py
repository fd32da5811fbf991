"""States, declarations and summary indexes survive dumps, pg_upgrade and logical replication.

`scripts/test --pg` chooses the versions. Data moves from an older one to the newest.
"""
import json
import time

import pytest

from harness import CHECKOUT, Cluster, Server, scratch
from harness.commands import run
from harness.fixtures import fresh_database
from harness.release import chosen_majors

MAJORS = chosen_majors()
OLD, NEW = 15 if 15 in MAJORS else min(MAJORS), max(MAJORS)
FROZEN = json.loads((CHECKOUT / "test/fixtures/states.json").read_text())
TYPES = sorted({state["type"] for state in FROZEN})

# None of them may change a state.
ODD_SETTINGS = {"extra_float_digits": -5, "DateStyle": "SQL, DMY", "IntervalStyle": "sql_standard",
                "bytea_output": "escape", "timezone": "Asia/Tokyo"}


def create_tables(db):
    """A table for each type, with the extension outside the default path."""
    db.execute("CREATE SCHEMA ext; CREATE EXTENSION partials SCHEMA ext")
    for name in TYPES:
        db.execute(f"CREATE TABLE {name}_table (id integer, state ext.{name})")


def fill_tables(db):
    for number, state in enumerate(FROZEN):
        db.execute(f"INSERT INTO {state['type']}_table VALUES (%s, %s::ext.{state['type']})",
                   [number, bytes.fromhex(state["binary"])])
    # Large enough to be stored out of line.
    db.execute("""INSERT INTO text_tally_table
                  SELECT -1, ext.tally(md5(i::text)) FROM generate_series(1, 2000) AS i""")


def create_sales(db):
    db.execute("""
        CREATE TABLE sales (shop text, id integer, amount numeric(8,2), weight float8);
        CREATE INDEX summary ON sales USING partials (shop, (amount * 2) ext.partials_measure_ops)
        INCLUDE (weight) WITH (pages_per_range = 4) WHERE id > 0""")


def fill_sales(db):
    db.execute("""INSERT INTO sales SELECT 's' || i % 3, i, i / 4.0, i / 8.0
                  FROM generate_series(1, 3000) AS i""")


def assert_index_answers(db):
    report = """SELECT shop, sum(amount * 2), max(weight) FROM sales WHERE id > 0
                GROUP BY 1 ORDER BY 1"""
    assert db.value("SELECT covered FROM ext.partials_index_status('summary')") == 1
    with db.connection.transaction(), db.settings({"cpu_tuple_cost": 1}):
        ours = db.rows(report)
        assert db.value("SELECT pg_stat_get_xact_tuples_returned('summary'::regclass)") > 0
    with db.settings({"partials.fused_scan": "off"}):
        assert ours == db.rows(report)


def contents(db, suffix="_table"):
    return {name: db.rows(f"SELECT id, state::bytea FROM {name}{suffix} ORDER BY id")
            for name in TYPES}


@pytest.fixture(scope="module")
def shards():
    with Server(major=OLD, extension=False) as server:
        yield [server.create_database() for _ in range(2)]


@pytest.fixture
def shop(make_server, shards):
    """An old server's database with states everywhere, a declared split and a replica."""
    db = make_server(major=OLD, settings=ODD_SETTINGS).create_database("shop", extension=False)
    create_tables(db)
    fill_tables(db)
    create_sales(db)
    fill_sales(db)
    db.execute("VACUUM sales")
    for name in TYPES:
        db.execute(f"""
            CREATE INDEX {name}_hash ON {name}_table USING hash (state);
            CREATE INDEX ON {name}_table (ext.count_of(state));
            CREATE MATERIALIZED VIEW {name}_view AS
            SELECT id, ext.combine(state) AS state FROM {name}_table GROUP BY id;
            CREATE UNIQUE INDEX ON {name}_view (id)""")
    db.execute("""CREATE VIEW report AS SELECT ext.percentile(state, 0.5), ext.count_distinct(state)
                  FROM numeric_tally_table""")

    cluster = Cluster(db, shards, {"extensions": "intagg"})
    cluster.on_shards("DROP TABLE IF EXISTS orders")
    cluster.create_table("orders", "id integer", "HASH (id)")
    db.execute("INSERT INTO orders SELECT generate_series(1, 1000)")
    cluster.add_server("spare", shards[0], {"extensions": "intagg"})
    cluster.on_shards("CREATE EXTENSION IF NOT EXISTS intagg")
    db.execute("""
        CREATE EXTENSION intagg;
        CREATE AGGREGATE joined(integer[]) (SFUNC = array_cat, STYPE = integer[]);
        SELECT ext.partials_declare_split('int_array_aggregate(integer)', 'joined(integer[])');
        SELECT ext.partials_add_replica('shard0', 'spare')""")
    # 15.20 gives every column the option pg_attver. pg_dump 18.6 does not know to leave it out,
    # and its own server then refuses the dump, with or without this extension.
    db.execute("UPDATE pg_attribute SET attoptions = NULL WHERE attrelid >= 16384")
    return db


def snapshot(db):
    return (contents(db), contents(db, "_view"), db.rows("TABLE report"),
            db.rows("TABLE ext.partials_splits"), db.rows("TABLE ext.partials_replicas"),
            db.value("SELECT pg_get_indexdef('summary'::regclass)"))


def assert_works_as_before(db, before):
    assert snapshot(db) == before
    db.execute("ANALYZE sales")
    assert_index_answers(db)
    db.execute("UPDATE sales SET amount = 1 WHERE id % 1000 = 1")
    db.execute("VACUUM (INDEX_CLEANUP on) sales")
    assert_index_answers(db)
    db.set({"search_path": "public, ext", "enable_seqscan": "off"})
    for number, state in enumerate(FROZEN):
        name = state["type"]
        lookup = f"SELECT id FROM {name}_table WHERE state = '\\x{state['binary']}'::bytea::{name}"
        assert f"{name}_hash" in db.explain_text(lookup)
        assert db.column(lookup) == [number]
    for name in TYPES:
        db.execute(f"""UPDATE {name}_table SET state = state + state;
                       REFRESH MATERIALIZED VIEW CONCURRENTLY {name}_view""")
    assert contents(db, "_view") == contents(db) != before[0]

    # Only the split lets shards aggregate, and only the replica can answer for shard0.
    db.execute("RESET enable_seqscan; ALTER SERVER shard0 OPTIONS (SET dbname 'gone')")
    query = "SELECT int_array_aggregate(id) FROM orders"
    assert db.column("SELECT pushed FROM partials_explain(%s)", [query]) == [True, True]
    assert sorted(db.value(query)) == list(range(1, 1001))


@pytest.mark.parametrize("form", ["plain", "custom"])
def test_dump_and_restore(shop, make_server, tmp_path, form):
    target = make_server(major=NEW).create_database("shop", extension=False)
    program = target.server.program
    run(program("pg_dump"), "--format", form, "--file", tmp_path / "dump", shop.dsn)
    if form == "plain":
        run(program("psql"), "-X", "-v", "ON_ERROR_STOP=1", "-f", tmp_path / "dump", target.dsn)
    else:
        run(program("pg_restore"), "--jobs=2", "-d", target.dsn, tmp_path / "dump")
    target.execute("VACUUM sales")
    assert_works_as_before(target, snapshot(shop))


def test_pg_upgrade(shop, make_server):
    before = snapshot(shop)
    old, new = shop.server, make_server(major=NEW)
    old.stop()
    new.stop()
    # Only 18 turns checksums on by itself, and both sides must agree.
    if OLD < 18 <= NEW:
        run(new.program("pg_checksums"), "--disable", "--no-sync", new.data, **scratch.AS_OWNER)
    run(new.program("pg_upgrade"), "--username=postgres", *["--no-sync"] * (NEW >= 15),
        "--old-bindir", old.installation.bindir, "--new-bindir", new.installation.bindir,
        "--old-datadir", old.data, "--new-datadir", new.data,
        **{**scratch.AS_OWNER, "cwd": new.directory})
    new.start()
    assert_works_as_before(new.connect("shop"), before)


def wait_until_equal(source, copy):
    deadline = time.monotonic() + 60
    sales = "SELECT shop, id, amount FROM sales ORDER BY id, shop"
    while (contents(copy), copy.rows(sales)) != (contents(source), source.rows(sales)):
        assert time.monotonic() < deadline, copy.server.log()[-3000:]
        time.sleep(0.05)


@pytest.fixture(scope="module")
def publisher():
    with Server(major=OLD, settings={"wal_level": "logical", **ODD_SETTINGS}) as server:
        yield server


# With no key, the subscriber finds each row by comparing its states.
@pytest.mark.parametrize("major, binary", [*((major, False) for major in MAJORS), (NEW, True)])
def test_logical_replication(publisher, make_server, major, binary):
    with fresh_database(publisher, extension=False) as source:
        copy = make_server(major=major, preload=False).create_database(extension=False)
        create_tables(source)
        create_tables(copy)
        create_sales(source)
        create_sales(copy)
        fill_tables(source)
        fill_sales(source)
        source.execute("ALTER TABLE sales REPLICA IDENTITY FULL")
        for name in TYPES:
            source.execute(f"ALTER TABLE {name}_table REPLICA IDENTITY FULL")
        source.execute("CREATE PUBLICATION states FOR ALL TABLES")
        # Before 16, a publisher cannot send the first copy in binary.
        copy.execute(f"""CREATE SUBSCRIPTION states CONNECTION '{source.dsn}' PUBLICATION states
                         WITH (synchronous_commit = on)""")
        try:
            wait_until_equal(source, copy)
            copy.execute("VACUUM ANALYZE sales")
            copy.execute(f"ALTER SUBSCRIPTION states SET (binary = {binary})")
            source.execute("""INSERT INTO sales VALUES ('new', 1, 1, 1);
                              UPDATE sales SET amount = 0 WHERE id = 1000;
                              DELETE FROM sales WHERE id = 2000""")
            fill_tables(source)
            for name in TYPES:
                source.execute(f"""
                    DELETE FROM {name}_table WHERE ctid = '(0,1)';
                    UPDATE {name}_table SET state = state OPERATOR(ext.+) state""")
            wait_until_equal(source, copy)
            copy.execute("VACUUM (INDEX_CLEANUP on) sales")
            assert_index_answers(copy)
        finally:
            copy.execute("DROP SUBSCRIPTION states")
