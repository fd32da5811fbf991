"""What a summary index can be made on and of, and what it refuses."""
import pytest

from harness.fixtures import fresh_database
from indexing import REPORT, Gate, assert_fully_served, compare, create_orders, rows_of, status

KEYS = {
    "boolean": "i % 2 = 0",
    '"char"': "(i % 3 * 100 - 100)::\"char\"",
    "smallint": "i % 3 - 1",
    "oid": "4294967295 - i % 3",
    "bigint": "(ARRAY[-9223372036854775808, 0, 9223372036854775807])[i % 3 + 1]",
    "double precision": "('{NaN,-1.5,Infinity}'::float8[])[i % 3 + 1]",
    "numeric": "('{NaN,1.50,1e300}'::numeric[])[i % 3 + 1]",
    "text": "repeat('long ', i % 3 * 20)",
    "name": "('n' || i % 3)::name",
    "uuid": "md5((i % 3)::text)::uuid",
    "macaddr": "('08:00:2b:01:02:0' || i % 3)::macaddr",
    "interval": "i % 3 * interval '1 day'",
    "bigint[]": "ARRAY[i % 3, NULL]",
    "jsonb": "jsonb_build_object('k', i % 3)",
    "mood": "(enum_range(NULL::mood))[i % 2 + 1]",
    "pair": "ROW(i % 3, 'x')::pair",
    "positive": "i % 3 + 1",
}

MEASURES = {
    "smallint": "i % 65536 - 32768",
    "bigint": "CASE WHEN i % 5 = 0 THEN -9223372036854775808 ELSE 9223372036854775807 - i END",
    "numeric(12,2)": "(i - 1000) / 7.0",
    "numeric": "CASE i % 4 WHEN 0 THEN i / 7.0 WHEN 1 THEN 1e30 * i ELSE round(i / 8.0, i % 3) END",
    "numeric(6,1)": "CASE WHEN i % 701 = 0 THEN 'NaN' ELSE i / 2.0 END",
    "real": "i / 7.0",
    "double precision": "CASE WHEN i % 901 = 0 THEN 'Infinity' ELSE 1.1::float8 ^ (i % 999) END",
    "interval": "make_interval(months => i % 5, secs => i)",
    "positive": "i",
}


@pytest.fixture(scope="module")
def types(server):
    with fresh_database(server) as db:
        db.execute("""CREATE TYPE mood AS ENUM ('sad', 'glad');
                      CREATE TYPE pair AS (a integer, b text);
                      CREATE DOMAIN positive AS integer CHECK (VALUE > 0)""")
        yield db


def fill(db, column, value, definition):
    db.execute(f"""
        DROP TABLE IF EXISTS t;
        CREATE TABLE t (n integer, x {column});
        INSERT INTO t SELECT i % 2, CASE WHEN i % 7 > 0 AND (i > 700 OR i % 2 = 0) THEN {value} END
        FROM generate_series(1, 2000) AS i;
        CREATE INDEX summary ON t USING partials {definition} WITH (pages_per_range = 2)""")
    db.execute("VACUUM ANALYZE t")


@pytest.mark.parametrize("column", KEYS)
def test_a_key_of_any_type(types, column):
    fill(types, column, KEYS[column], "(x, n)")
    assert_fully_served(types, "SELECT md5(x::text), n, count(*) FROM t GROUP BY x, n")


@pytest.mark.parametrize("column", MEASURES)
def test_a_measure_keeps_its_summary(types, column):
    fill(types, column, MEASURES[column], "(n) INCLUDE (x)")
    assert_fully_served(types, "SELECT n, summarize(x), count(x) FROM t GROUP BY n")


@pytest.mark.parametrize("column, value", [
    ("date", "CASE WHEN i = 1500 THEN '-infinity' ELSE date '1999-01-01' + i END"),
    ("time", "time '00:00' + i * interval '1 s'"),
    ("timestamptz", "CASE WHEN i = 1500 THEN 'infinity' ELSE to_timestamp(i * 1e6) END")])
def test_a_time_keeps_its_extremes(types, column, value):
    fill(types, column, value, "(n) INCLUDE (x)")
    assert_fully_served(types, "SELECT n, min(x), max(x), count(x) FROM t GROUP BY n")


def test_values_whose_sums_fit_no_type_fail_no_vacuum(types):
    longest = "interval '2147483646 months 2147483646 days'"
    fill(types, "interval", f"CASE WHEN i % 2 = 0 THEN {longest} ELSE -{longest} END",
         "(n) INCLUDE (x)")
    assert_fully_served(types, "SELECT n, summarize(x) FROM t GROUP BY n")
    fill(types, "float8", "('{1.7e308,5e-324,-0}'::float8[])[i % 3 + 1]", "(n) INCLUDE (x)")
    assert_fully_served(types, "SELECT n, summarize(x) FROM t GROUP BY n")
    fill(types, "numeric", "CASE i WHEN 2 THEN 9e131071 WHEN 4 THEN 1e-16383 ELSE 1 END",
         "(n) INCLUDE (x)")
    assert 0.5 < status(types).covered < 1
    assert compare(types, "SELECT n, min(x), max(x) FROM t GROUP BY n") > 0


def test_a_type_with_no_equality_is_a_key_or_is_counted(types):
    fill(types, "point", "point(i % 2, 1)", "(n, x) INCLUDE (x)")
    assert_fully_served(types, "SELECT n, count(x) FROM t GROUP BY n")


def test_expressions_a_predicate_and_no_key(db):
    create_orders(db)
    db.execute("""
        DROP INDEX summary;
        CREATE INDEX summary ON orders USING partials
            (upper(region), (amount * id) partials_measure_ops) WHERE note = 0 AND id > 2000;
        CREATE INDEX keyless ON orders USING partials (id partials_measure_ops)""")
    report = """SELECT upper(region), sum(amount * id) FROM orders
                WHERE note = 0 AND id > 2000 GROUP BY 1"""
    assert_fully_served(db, report)
    assert status(db).rows == 3000
    assert_fully_served(db, "SELECT sum(id), count(*) FROM orders", "keyless")

    # Rows enter and leave the predicate, and some are inserted that never meet it.
    for change in ["UPDATE orders SET note = 1 WHERE id % 500 = 0",
                   "INSERT INTO orders SELECT id, region, amount, 2 FROM orders WHERE id < 9",
                   "UPDATE orders SET note = 0, id = id + 2000 WHERE note > 0"]:
        db.execute(change)
        compare(db, report)
        db.execute("VACUUM (INDEX_CLEANUP on) orders")
        assert_fully_served(db, report)


def test_long_keys_fail_no_write(db):
    create_orders(db)
    db.execute("""INSERT INTO orders VALUES (0, repeat('x', 30000000), 1);
                  INSERT INTO orders SELECT 0, string_agg(md5(i::text), ''), 1
                  FROM generate_series(1, 20000) AS i""")
    db.execute("VACUUM orders")
    assert 0.8 < status(db).covered < 1
    assert status(db).size < 40000
    assert compare(db, "SELECT count(*), sum(amount) FROM orders WHERE region > 'r0'") > 0

    # Toasted, and short enough to keep.
    db.execute("UPDATE orders SET region = repeat('y', 5000) WHERE id = 0")
    db.execute("VACUUM (INDEX_CLEANUP on) orders")
    assert_fully_served(db)


def test_partitions(db):
    db.execute(f"""
        CREATE TABLE orders (id integer, region text, amount numeric(8,2), note bigint)
        PARTITION BY RANGE (id);
        CREATE TABLE early PARTITION OF orders FOR VALUES FROM (0) TO (3000);
        CREATE INDEX summary ON orders USING partials (region) INCLUDE (amount)
        WITH (pages_per_range = 4);
        CREATE TABLE late (note bigint, gone text, amount numeric(8,2), region text, id integer);
        ALTER TABLE late DROP gone;
        ALTER TABLE orders ATTACH PARTITION late DEFAULT;
        INSERT INTO orders {rows_of(1, 6000)};
        UPDATE orders SET id = 6000 - id WHERE id % 1000 = 1""")
    db.execute("VACUUM (ANALYZE, INDEX_CLEANUP on) orders")
    leaves = db.rows("SELECT index::text, covered FROM partials_index_status('summary')")
    assert leaves == [("early_region_amount_idx", 1), ("late_region_amount_idx", 1)]
    for leaf, _ in leaves:
        assert_fully_served(db, index=leaf)


@pytest.mark.parametrize("kind", ["UNLOGGED", "TEMPORARY"])
def test_other_kinds_of_table(db, kind):
    create_orders(db, kind=kind)
    assert_fully_served(db)


def test_a_table_that_is_emptied_at_commit(db):
    create_orders(db, kind="TEMPORARY", options="ON COMMIT DELETE ROWS")
    for _ in range(2):
        with db.connection.transaction():
            db.execute(f"INSERT INTO orders {rows_of(1, 1000)}")
            assert compare(db) == 0
    assert status(db).pages == 0


def test_a_materialized_view(db):
    create_orders(db)
    db.execute("""CREATE MATERIALIZED VIEW copy AS TABLE orders;
                  CREATE UNIQUE INDEX ON copy (id);
                  CREATE INDEX of_copy ON copy USING partials (region) INCLUDE (amount)""")
    for refresh in ["", "CONCURRENTLY"]:
        db.execute("UPDATE orders SET amount = amount + 1 WHERE id % 900 = 0")
        db.execute(f"REFRESH MATERIALIZED VIEW {refresh} copy")
        compare(db, REPORT.format("copy"), "of_copy")
        db.execute("VACUUM (ANALYZE, INDEX_CLEANUP on) copy")
        assert_fully_served(db, REPORT.format("copy"), "of_copy")


def test_commands_that_rebuild(db):
    create_orders(db)
    db.execute("CREATE INDEX by_amount ON orders (amount)")
    for command, keeps_the_map in [
            ("REINDEX INDEX summary", True), ("REINDEX INDEX CONCURRENTLY summary", True),
            ("VACUUM FULL orders", False), ("CLUSTER orders USING by_amount", False),
            ("ALTER TABLE orders ALTER amount TYPE numeric(9,3)", False),
            ("ALTER TABLE orders SET UNLOGGED", False), ("ALTER TABLE orders SET LOGGED", False),
            (f"TRUNCATE orders; INSERT INTO orders {rows_of(7, 4000)}", False)]:
        db.execute(command)
        assert status(db).covered == keeps_the_map, command
        compare(db)
        db.execute("VACUUM ANALYZE orders")
        assert_fully_served(db)


def test_a_column_that_changes_its_type_and_not_its_bytes(db):
    db.execute("""CREATE TABLE t AS SELECT i % 2 AS n, i::oid AS x FROM generate_series(1, 3000) i;
                  CREATE INDEX summary ON t USING partials (n) INCLUDE (x)""")
    db.execute("VACUUM ANALYZE t")
    file = db.value("SELECT pg_relation_filenode('summary')")
    db.execute("ALTER TABLE t ALTER x TYPE integer")
    assert db.value("SELECT pg_relation_filenode('summary')") == file
    report = "SELECT n, sum(x) FROM t GROUP BY n"
    assert compare(db, report) == 0
    db.execute("VACUUM ANALYZE t")
    assert_fully_served(db, report)


def test_a_column_that_old_rows_lack(db):
    create_orders(db)
    db.execute("""ALTER TABLE orders ADD shop text DEFAULT 'web', ADD fee integer DEFAULT 3;
                  CREATE INDEX added ON orders USING partials (shop) INCLUDE (fee);
                  ANALYZE orders""")
    assert_fully_served(db, "SELECT shop, sum(fee) FROM orders GROUP BY shop", "added")


def test_a_build_fails_on_a_live_row_only(db):
    create_orders(db)
    create = "CREATE INDEX ratio ON orders USING partials ((1 / (1 - note)))"
    db.execute("INSERT INTO orders VALUES (0, 'new', 0, 1)")
    for failing in (create, "CREATE INDEX ON orders USING partials (id) WHERE 1 / id > 0"):
        assert db.error(failing).sqlstate == "22012"
    with db.session() as old:
        old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        db.execute("DELETE FROM orders WHERE id = 0")
        db.execute(create)
        db.execute("VACUUM orders")
        assert db.value("SELECT reltuples FROM pg_class WHERE relname = 'orders'") == 5000
        compare(old, "SELECT count(*) FROM orders", "ratio")


def test_expressions_run_as_the_owner(db):
    create_orders(db)
    db.execute("""
        CREATE ROLE ann; ALTER TABLE orders OWNER TO ann;
        CREATE FUNCTION as_ann(integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql
        AS $$ BEGIN ASSERT current_user = 'ann'; RETURN 0; END $$;
        CREATE INDEX owned ON orders USING partials (as_ann(id));
        DELETE FROM orders WHERE id = 1""")
    db.execute("VACUUM (INDEX_CLEANUP on) orders")
    assert status(db, "owned").rows == 4999


def test_a_computed_key_that_is_not_flat(db):
    create_orders(db)
    db.execute("""
        CREATE FUNCTION listed(region text) RETURNS text[] IMMUTABLE LANGUAGE plpgsql
        AS $$ DECLARE list text[] := '{}'; BEGIN list[1] := region; RETURN list; END $$;
        CREATE INDEX expanded ON orders USING partials (listed(region));
        ANALYZE orders""")
    assert_fully_served(db, "SELECT listed(region), count(*) FROM orders GROUP BY 1", "expanded")
    assert status(db, "expanded").cells == 3


@pytest.mark.parametrize("key", ["id", "repeat(md5(id::text), 300)", "id % 700"])
def test_memory_stays_within_the_setting(db, key):
    """Many cells, long keys, and cells that just fit. The index's own key does the measuring."""
    create_orders(db, rows=30000)
    db.execute("""
        CREATE FUNCTION measured(id integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS $$
        BEGIN
            IF id % 499 = 0 THEN
                RAISE NOTICE '%', (SELECT sum(total_bytes) FROM pg_backend_memory_contexts);
            END IF;
            RETURN 0;
        END $$;
        SET maintenance_work_mem = '1MB'""")
    create = """CREATE INDEX ON orders USING partials (measured(id), ({})) INCLUDE (amount)
                WITH (pages_per_range = 96)"""

    def peak(key):
        db.notices.clear()
        db.execute(create.format(key))
        return max(map(int, db.notices))

    peak(key)
    assert peak(key) - peak("note") < 2 ** 20


def test_a_parallel_vacuum(db):
    create_orders(db)
    db.execute("""CREATE INDEX ON orders (id); CREATE INDEX ON orders (amount);
                  SET min_parallel_index_scan_size = 0; DELETE FROM orders WHERE id % 900 = 0""")
    db.execute("VACUUM (VERBOSE, PARALLEL 2, INDEX_CLEANUP on) orders")
    assert any("launched 1 parallel vacuum worker" in notice for notice in db.notices)
    assert_fully_served(db)

    db.execute("""
        CREATE FUNCTION careful(text) RETURNS integer IMMUTABLE LANGUAGE plpgsql
        AS $$ BEGIN RETURN $1::integer; EXCEPTION WHEN OTHERS THEN RETURN 0; END $$;
        CREATE INDEX catching ON orders USING partials (careful(region));
        DELETE FROM orders WHERE id = 1""")
    command = "VACUUM (PARALLEL {}, INDEX_CLEANUP on) orders"
    if db.major < 17:
        assert "PARALLEL 0" in db.error(command.format(2)).message_hint
    db.execute(command.format(0 if db.major < 17 else 2))
    assert status(db, "catching").covered == 1


def test_the_server_plans_no_scan_of_it(db):
    db.execute("""
        CREATE TABLE t AS SELECT 'a'::text AS name, true AS flag, inet '10.0.0.1' AS host;
        CREATE INDEX ON t USING partials (name, flag, host);
        CREATE INDEX ON t USING partials (flag) WHERE flag;
        CREATE INDEX ON t USING partials (host);
        SET enable_seqscan = off""")
    for rest in ["WHERE name = 'a'", "WHERE name LIKE 'a%'", "WHERE name IS NOT NULL", "WHERE flag",
                 "WHERE flag IS TRUE OR name > ''", "WHERE host << '10.0.0.0/8'", "ORDER BY name",
                 "WHERE (name, flag) > ('', true)", "WHERE name IN ('a', 'b')"]:
        assert db.column(f"SELECT name FROM t {rest}") == ["a"]


def test_progress_is_reported(db):
    create_orders(db)
    gate = Gate(db, 4000)
    gate.stop("CREATE INDEX ON orders USING partials (gate(id)) WITH (pages_per_range = 4)")
    assert db.row("""SELECT phase, blocks_total, blocks_done, tuples_done
                     FROM pg_stat_progress_create_index""") == (
        "building index: summarizing table", 32, 24,
        db.value("SELECT count(*) FROM orders WHERE ctid < '(24,0)'"))
    gate.open()


def test_refusals(db):
    create_orders(db, rows=10)
    for definition, code, words in [
            ("(region) WITH (pages_per_range = 0)", "22023", 'between "1" and "1024"'),
            ("(region) WITH (pages_per_range = 1025)", "22023", 'between "1" and "1024"'),
            ("(region) WITH (fillfactor = 50)", "22023", "unrecognized parameter"),
            ("(region DESC)", "0A000", "ASC/DESC"),
            ("((orders IS NULL))", "0A000", "whole row"),
            ("(region) WHERE orders IS NOT NULL", "0A000", "whole row"),
            ("((id + random()))", "42P17", "IMMUTABLE"),
            ("(region text_ops)", "42704", "does not exist")]:
        error = db.error(f"CREATE INDEX ON orders USING partials {definition}")
        assert error.sqlstate == code, definition
        assert words in f"{error.message_primary} {error.message_detail}"
    for command in ["CREATE UNIQUE INDEX ON orders USING partials (id)",
                    "ALTER TABLE orders ADD EXCLUDE USING partials (id WITH =)",
                    "CLUSTER orders USING summary",
                    "CREATE INDEX ON orders USING partials (xmin)",
                    """SET LOCAL allow_system_table_mods = on;
                       CREATE INDEX ON pg_description USING partials (classoid)"""]:
        assert db.error(command).sqlstate == "0A000", command
    assert db.error(f"CREATE INDEX ON orders USING partials (id{', id' * 32})").sqlstate == "54011"
    assert db.column("""SELECT amvalidate(c.oid) FROM pg_opclass c JOIN pg_am a ON a.oid = opcmethod
                        WHERE amname = 'partials'""") == [True, True]


def test_an_updated_database_gains_the_method(server):
    with fresh_database(server, version="0.1.0") as db:
        db.execute("ALTER EXTENSION partials UPDATE")
        create_orders(db)
        assert_fully_served(db)
