"""partials_check: each finding on servers that deserve it, and none on those that do not."""
import re
import shutil

import psycopg
import pytest

from harness import Cluster, scratch
from harness.commands import run
from harness.fixtures import fresh_database, require_icu, shared_server
from harness.pooler import pooler
from replicated import (Relay, backends, blocked, descriptors, eventually, in_background, join,
                        load, nobody, point, stalled)


def check(db, table="sales", options=""):
    """The findings, less those about statistics, as "server severity: finding"."""
    return [line for line in check_all(db, table, options) if "no statistics" not in line]


def check_all(db, table="sales", options=""):
    rows = db.rows(f"SELECT * FROM partials_check(%s {options})", [table])
    assert all(hint.endswith(".") for *_, hint in rows)
    return [f"{server} {severity}: {finding}" for server, severity, finding, _ in rows]


def assert_match(lines, *patterns):
    assert len(lines) == len(patterns) and all(map(re.search, patterns, lines)), lines


def sales(cluster):
    for number, shard in enumerate(cluster.shards):
        load(shard, number)
    db = cluster.coordinator
    db.execute("CREATE TABLE sales (shard int, item int, amount numeric) PARTITION BY LIST (shard)")
    for number in range(len(cluster.shards)):
        db.execute(f"""CREATE FOREIGN TABLE sales_{number} PARTITION OF sales
            FOR VALUES IN ({number}) SERVER shard{number} OPTIONS (table_name 'sales')""")
    return db


@pytest.fixture
def one(make_cluster):
    """A coordinator, and its only shard."""
    cluster = make_cluster(1)
    return cluster.coordinator, cluster.shards[0]


def pair(db, shard, ours, theirs):
    shard.execute(f"CREATE TABLE t ({theirs})")
    db.execute(f"CREATE FOREIGN TABLE t ({ours}) SERVER shard0")


def test_a_healthy_cluster_with_awkward_names_has_no_findings(make_cluster):
    cluster = make_cluster(2, extension=True)
    db = cluster.coordinator
    for database in db, *cluster.shards:
        database.execute("""
            CREATE SCHEMA "s'; --"; CREATE TYPE mood AS ENUM ('', 'a,"b"', 'NULL', ' x');
            CREATE DOMAIN price AS numeric(12,2); CREATE TYPE two AS (a int, b text)""")
    rest = """m mood, ms mood[], p price, ps price[], two two, t text COLLATE "C", at timestamptz,
              state numeric_summary, n name, pt point"""
    tail = "long" * 20
    cluster.on_shards(f'''
        CREATE TABLE "s'; --"."a""b\\ %s" (gone int, "x"" $1{tail}" bigint, {rest}, extra int);
        ALTER TABLE "s'; --"."a""b\\ %s" DROP gone''')
    db.execute(f'CREATE TABLE "T t" ("Id" bigint, {rest}) PARTITION BY HASH ("Id")')
    for number in range(2):
        db.execute(f'''
            CREATE FOREIGN TABLE "T {number}" PARTITION OF "T t"
                FOR VALUES WITH (MODULUS 2, REMAINDER {number}) SERVER shard{number}
                OPTIONS (schema_name 's''; --', table_name 'a"b\\ %s');
            ALTER FOREIGN TABLE "T {number}" ALTER "Id" OPTIONS (column_name 'x" $1{tail}')''')
    db.execute("""
        INSERT INTO "T t" ("Id") SELECT n * 7919 FROM generate_series(-200, 200) n
            UNION ALL SELECT NULL;
        ANALYZE "T t"; SET TimeZone = 'Australia/Lord_Howe'; SET DateStyle = 'SQL, DMY';
        SET quote_all_identifiers = on; SET default_transaction_read_only = on""")
    before = descriptors(db)
    assert check_all(db, '"T t"', ", bounds => true") == []
    assert descriptors(db) == before


def test_one_bad_server_hides_no_other(make_cluster):
    cluster = make_cluster(3)
    db = sales(cluster)
    first, second, third = cluster.shards
    third.execute("ALTER TABLE sales DROP amount")
    for replica in "gone", "refusing":
        cluster.add_server(replica, first)
        db.execute(f"SELECT partials_add_replica('shard0', '{replica}')")
    db.execute("ALTER USER MAPPING FOR PUBLIC SERVER refusing OPTIONS (SET user 'stranger')")
    with nobody() as host, stalled(second):
        point(db, "gone", host)
        assert_match(
            check(db, options=", timeout => '3 s'"),
            "^gone error: could not check the server: .*No such file",
            '^refusing error: could not check the server: .*role "stranger" does not exist',
            "^shard1 error: could not check the rows of table public.sales: no answer came",
            "^shard2 error: column amount of table public.sales does not exist$")
        eventually(lambda: not blocked(second))
    with Relay(third.server, 0, hang=True) as mute:
        point(db, "shard2", mute.host)
        assert check(db, "sales_2", ", timeout => '20 ms'") == [
            "shard2 error: could not check the server: no answer came within 20 ms"]


def test_a_locked_table_hides_no_other_of_its_server(one):
    db, shard = one
    shard.execute("CREATE TABLE sales (a int); CREATE TABLE stray AS SELECT -1 AS a")
    db.execute("CREATE TABLE parent (a int)")
    for name in "sales", "stray":
        db.execute(f"CREATE FOREIGN TABLE {name} (CHECK (a > 0)) INHERITS (parent) SERVER shard0")
    with stalled(shard):
        assert_match(check(db, "parent", ", true, '2 s'"),
                     "could not check the rows of table public.sales: no answer came",
                     "table public.stray has 1 row outside")


def test_more_shards_than_postgres_fdw_has_left_sockets_for(make_server, one):
    shard = one[1]
    load(shard, 0)
    with make_server(settings={"max_files_per_process": 100}).create_database() as db:
        join(db, [shard] * 33, [])
        with pytest.raises(psycopg.Error):
            for number in range(33):
                db.execute(f"TABLE sales_{number} LIMIT 1")
        db.execute("""
            SELECT postgres_fdw_disconnect('shard0'), postgres_fdw_disconnect('shard1');
            CREATE VIEW four AS SELECT FROM sales_0, sales_1, sales_2, sales_3""")
        before = descriptors(db)
        assert check(db, "four") == []
        assert descriptors(db) == before


def test_shards_are_asked_at_once_and_a_cancel_ends_it_all(make_cluster):
    cluster = make_cluster(2)
    db = sales(cluster)
    with stalled(*cluster.shards):
        running = in_background(check, db, "sales", ", timeout => '1 min'")
        eventually(lambda: all(map(blocked, cluster.shards)))
        db.connection.cancel()
        assert running.exception().sqlstate == "57014"
        eventually(lambda: not any(map(backends, cluster.shards)))


def test_a_kept_connection_does_not_hide_a_refused_login(make_cluster):
    cluster = make_cluster(1)
    db = sales(cluster)
    db.execute("SET partials.direct_reads = on; SELECT avg(amount) FROM sales")
    with cluster.shards[0].server.connect() as admin:
        admin.execute(f"ALTER DATABASE {cluster.shards[0].name} ALLOW_CONNECTIONS false")
        assert_match(check(db), "^shard0 error: .*not currently accepting connections")
        assert db.value("SELECT count(*) FROM sales") == 3000
        admin.execute(f"ALTER DATABASE {cluster.shards[0].name} ALLOW_CONNECTIONS true")


def test_missing_tables_and_privileges(one):
    db, shard = one
    shard.execute("""
        CREATE ROLE app LOGIN; CREATE ROLE author; CREATE SCHEMA closed;
        CREATE TABLE closed.hidden (a int, b int); GRANT SELECT ON closed.hidden TO app;
        CREATE TABLE half (a int, b int); GRANT SELECT (a) ON half TO app;
        CREATE TABLE enough (a int, b int, c int); GRANT SELECT (a, b) ON enough TO app;
        CREATE VIEW broken AS TABLE half; ALTER VIEW broken OWNER TO author;
        CREATE TABLE bare (); CREATE SEQUENCE calls;
        CREATE VIEW writing AS SELECT nextval('calls')::int AS a, 1 AS b;
        GRANT ALL ON broken, bare, writing, calls TO app""")
    db.execute("""ALTER USER MAPPING FOR PUBLIC SERVER shard0 OPTIONS (SET user 'app');
                  CREATE TABLE parent (a int, b int)""")
    for name in "absent", "hidden", "half", "enough", "broken", "bare", "writing":
        db.execute(f"CREATE FOREIGN TABLE {name} (CHECK (a > 0)) INHERITS (parent) SERVER shard0")
    db.execute("ALTER FOREIGN TABLE hidden OPTIONS (schema_name 'closed')")
    assert [line.removeprefix("shard0 error: ") for line in check(db, "parent", ", true")] == [
        "column a of table public.bare does not exist",
        "column b of table public.bare does not exist",
        "could not check the bounds of table public.writing: "
        "cannot execute nextval() in a read-only transaction",
        "could not check the rows of table public.broken: permission denied for table half",
        "role app may not read b of table public.half",
        "role app may not use schema closed",
        "table public.absent does not exist"]


TYPES = [  # on the coordinator, on the shard
    ("double precision", "real", "error"), ("timestamptz", "timestamp", "error"),
    ("numeric", "integer", "error"), ("text", "character(3)", "error"), ("int[]", "int", "error"),
    ("text", "mood", "error"), ("mood", "int", "error"), ("date", "stamp", "error"),
    ("int", "bigint", "warning"), ("numeric(12,2)", "numeric", "warning"),
    ("numeric(12,4)", "numeric(12,2)", "warning"), ("numeric(12,1)", "numeric(12,2)", "warning"),
    ("varchar(5)", "text", "warning"), ("timestamp(0)", "stamp", "warning"),
    ("varchar(2)[]", "varchar(3)[]", "warning"), ("bigint", "smallint", "note"),
    ("numeric", "numeric(12,2)", None), ("numeric(14,3)", "numeric(12,2)", None),
    ("text", "varchar(5)", None), ("varchar(9)", "varchar(5)", None), ("mood", "text", None),
    ("timestamp(6)", "timestamp", None), ("stamp", "timestamp", None)]


def test_types(one):
    db, shard = one
    for database in one:
        database.execute("CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN stamp AS timestamp")
    pair(db, shard, *(", ".join(f"c{number} {types[side]}" for number, types in enumerate(TYPES))
                      for side in (0, 1)))
    lines = check(db, "t")
    found = [re.match(r"shard0 (\w+): column c(\d+) ", line).groups() for line in lines]
    assert {TYPES[int(number)][:2]: severity for severity, number in found} == {
        (ours, theirs): severity for ours, theirs, severity in TYPES if severity}
    assert lines[0] == ("shard0 error: column c0 of table public.t is real, "
                        "and double precision on the coordinator")


def test_enum_labels(one):
    db, shard = one
    db.execute("CREATE TYPE a AS ENUM ('x', 'y,z'); CREATE TYPE b AS ENUM ('x', 'y')")
    shard.execute("CREATE TYPE a AS ENUM ('x', 'it''s', 'X'); CREATE TYPE c AS ENUM ('y', 'x')")
    pair(db, shard, "one a, many a[], other b", "one a, many a[], other c")
    assert check(db, "t") == [
        "shard0 error: enum public.a has labels that the coordinator lacks: 'it''s', 'X'",
        "shard0 warning: enum public.a lacks labels that the coordinator has: 'y,z'",
        "shard0 note: enum public.c has its labels in another order"]


def test_composite_types(one):
    db, shard = one
    db.execute("CREATE TYPE span AS (low int, high int)")
    shard.execute("""CREATE TYPE span AS (high int, low int);
                     CREATE TYPE alike AS (low int, gone text, high int);
                     ALTER TYPE alike DROP ATTRIBUTE gone""")
    pair(db, shard, "a span[], b span", "a span[], b alike")
    assert check(db, "t") == ["shard0 warning: type public.span has the fields (high integer, low "
                              "integer), and (low integer, high integer) on the coordinator"]


def test_a_virtual_column_need_not_be_on_the_shard(one):
    db, shard = one
    if db.major < 18:
        pytest.skip("virtual columns came with 18")
    pair(db, shard, "a int, b int GENERATED ALWAYS AS (a * 2) VIRTUAL CHECK (b > 0)", "a int")
    assert check(db, "t", ", true") == []


def test_encodings_and_default_collations(server):
    def database(on, options):
        return fresh_database(on, options=f"TEMPLATE template0 {options}")

    shard = shared_server("shard0", False)
    with (database(server, "ENCODING UTF8 LOCALE 'C.UTF-8'") as db,
          database(shard, "ENCODING LATIN1 LOCALE 'C'") as unlike,
          database(shard, "ENCODING UTF8 LOCALE 'C.utf8'") as alike):
        Cluster(db, [unlike, alike]).create_table("t", "id int, a text, b text", "HASH (id)")
        assert check(db, "t") == [
            "shard0 warning: the default collation is C, and C.UTF-8 on the coordinator",
            "shard0 warning: the encoding is LATIN1, and UTF8 on the coordinator"]


def test_collations_of_columns(one):
    db, shard = one
    require_icu(db)
    db.execute("CREATE COLLATION ours (provider = icu, locale = 'sv')")
    shard.execute("""
        CREATE COLLATION theirs (provider = icu, locale = 'sv');
        CREATE COLLATION old (provider = icu, locale = 'sv', version = '1');
        CREATE COLLATION loose (provider = icu, locale = 'sv', deterministic = false)""")
    pair(db, shard,
         'a text COLLATE ours, b text COLLATE ours, c text COLLATE ours, d text COLLATE ours, '
         'e text COLLATE "C"',
         'a text COLLATE theirs, b text COLLATE old, c text COLLATE loose, d text COLLATE "C", '
         'e text COLLATE "POSIX"')
    assert_match(check(db, "t"), "warning: collation ICU sv is at version 1, and at",
                 r"warning: .* column c of table public.t is ICU sv \(nondeterministic\), and ICU",
                 "warning: .* column d of table public.t is C, and ICU sv on the coordinator")


def test_time_zone_data(make_cluster):
    """A relay renames zones on their way, so that the shard has other rules for them, or none."""
    def rename(data):
        for ours, theirs in [(b"Europe/Paris", b"Europe/Malta"),  # differs only before 1981
                             (b"Africa/Lagos", b"Europe/Paris"),  # has a summer time
                             (b"Europe/Dublin", b"Europe/Nobody")]:
            data = data.replace(ours, theirs)
        return data

    cluster = make_cluster(1)
    db = sales(cluster)
    db.execute("SET TimeZone = 'Europe/Paris'")
    with Relay(cluster.shards[0].server, 10**9, edit=rename) as relay:
        point(db, "shard0", relay.host)
        assert check(db) == [
            "shard0 error: the time zone data differs in this session's zone, Europe/Paris",
            "shard0 warning: the time zone data differs in Africa/Lagos",
            "shard0 note: the time zone data lacks Europe/Dublin"]


BOUNDS = [  # the key's columns, PARTITION BY, FOR VALUES, and values that are in and out
    ("k int", "HASH (k)", "WITH (MODULUS 3, REMAINDER 1)", "n - 50"),
    ("k uuid", "HASH (k)", "WITH (MODULUS 5, REMAINDER 0)", "md5(n::text)::uuid"),
    ("k text", "HASH (k)", "WITH (MODULUS 2, REMAINDER 1)", "n % 7"),
    ("k date", "HASH (k)", "WITH (MODULUS 2, REMAINDER 0)", "date '2024-12-20' + n"),
    ("k int, j int", "HASH (k, j)", "WITH (MODULUS 2, REMAINDER 1)", "n % 7, n % 3"),
    ("k int, j bigint", "RANGE (k, j)", "FROM (1, 5) TO (3, MAXVALUE)", "n % 5, n / 5"),
    ("k date", "RANGE (k)", "FROM ('2025-01-02') TO ('2025-02-03')", "date '2024-12-20' + n"),
    ("k int", "LIST (k)", "IN (1, 2, NULL)", "n % 4"),
    ("k text", "LIST (upper(k))", r"IN ('A', '\', '''')", r"substr('aAb\''', n % 5 + 1, 1)"),
    ("k mood", "RANGE (k)", "FROM ('b') TO (MAXVALUE)", "chr(97 + n % 3)::mood")]


def test_rows_outside_their_bounds(one):
    db, shard = one
    db.execute("CREATE TYPE mood AS ENUM ('c', 'b', 'a'); SET DateStyle = 'SQL, DMY'")
    shard.execute("CREATE TYPE mood AS ENUM ('a', 'b', 'c')")
    expected = {}
    for number, (columns, key, bound, values) in enumerate(BOUNDS):
        fill = f"SELECT {values} FROM generate_series(1, 100) n; "
        shard.execute(f"""CREATE TABLE p{number} ({columns}); INSERT INTO p{number} {fill}
                          INSERT INTO p{number} DEFAULT VALUES""")
        db.execute(f"""
            CREATE TABLE t{number} ({columns}) PARTITION BY {key};
            CREATE FOREIGN TABLE p{number} PARTITION OF t{number} FOR VALUES {bound} SERVER shard0;
            CREATE TABLE copy{number} AS TABLE p{number}""")
        rule = db.value(f"SELECT pg_get_partition_constraintdef('p{number}'::regclass)")
        expected[number] = db.value(f"SELECT count(*) FROM copy{number} WHERE NOT ({rule})")
    db.execute("CREATE VIEW everything AS "
               + " UNION ALL ".join(f"SELECT 1 FROM t{number}" for number in expected))
    lines = [line for line in check(db, "everything", ", bounds => true") if "enum" not in line]
    found = [re.match(r"shard0 error: table public.p(\d+) has (\d+) rows outside", line).groups()
             for line in lines]
    assert {int(number): int(rows) for number, rows in found} == expected
    assert all(0 < rows < 101 for rows in expected.values())


def test_bounds_of_nested_and_default_partitions_and_keys_that_cannot_be_read(one):
    db, shard = one
    shard.execute("""
        CREATE TABLE inner_one AS VALUES ('a', 1), ('b', 1);
        CREATE TABLE rest AS VALUES ('b', 1), ('a', 2), ('a', 2);
        CREATE TABLE garbled AS VALUES ('z', 1)""")
    db.execute("""
        CREATE TYPE mood AS ENUM ('a', 'b', 'c');
        CREATE TABLE t (column1 mood, column2 int) PARTITION BY LIST (column1);
        CREATE FOREIGN TABLE garbled PARTITION OF t FOR VALUES IN ('c') SERVER shard0;
        CREATE TABLE a PARTITION OF t FOR VALUES IN ('a') PARTITION BY LIST (column2);
        CREATE FOREIGN TABLE inner_one PARTITION OF a FOR VALUES IN (1) SERVER shard0;
        CREATE FOREIGN TABLE rest PARTITION OF t DEFAULT SERVER shard0""")
    assert check(db, "t") == []
    assert_match(check(db, "t", ", true"),
                 'could not check the bounds of table public.garbled: invalid input .*"z"',
                 "has 1 row outside the bounds of public.inner_one, such as column1 = 'b', "
                 "column2 = '1'$",
                 "has 2 rows outside the bounds of public.rest, such as column1 = 'a'$")


def test_constraints_that_are_no_bounds_or_not_the_caller_s_to_see(one):
    db, shard = one
    shard.execute("CREATE TABLE t AS SELECT date '2000-01-01' AS day, -7 AS secret")
    db.execute("""
        CREATE TABLE parent (day date);
        CREATE FOREIGN TABLE t (secret int CHECK (secret > 0), CHECK (day >= current_date))
            INHERITS (parent) SERVER shard0;
        CREATE ROLE ann; GRANT SELECT ON parent TO ann;
        GRANT USAGE ON FOREIGN SERVER shard0 TO ann""")
    assert_match(check(db, "parent", ", true"), "has 1 row outside .* such as secret = '-7'$")
    with db.settings({"role": "ann"}):
        assert check(db, "parent", ", true") == []


def test_an_extension_without_its_files(one):
    db, shard = one
    db.execute("ALTER SERVER shard0 OPTIONS (extensions 'partials')")
    shard.execute("""CREATE EXTENSION tablefunc;
                     UPDATE pg_extension SET extname = 'partials' WHERE extname = 'tablefunc'""")
    pair(db, shard, "a int", "a int")
    assert check(db, "t")[0] == (
        "shard0 error: extension partials is listed, but its files are missing")


def test_extensions_and_preloading(db, make_server):
    cold, warm = make_server(preload=False), shared_server("shard0", True)
    with (fresh_database(warm, extension=False) as missing, fresh_database(warm) as unlisted,
          fresh_database(warm, extension=False) as moved,
          cold.create_database(version="0.1.0") as old):
        moved.execute("CREATE SCHEMA stats; CREATE EXTENSION partials SCHEMA stats")
        cluster = Cluster(db, [missing, unlisted, moved, old], {"extensions": "partials"})
        cluster.create_table("t", "id int", "HASH (id)")
        db.execute("ALTER SERVER shard1 OPTIONS (DROP extensions)")
        assert_match(check(db, "t"),
                     "^shard0 error: extension partials is listed, but not installed$",
                     "^shard1 note: extension partials is installed, but not listed$",
                     "^shard2 error: extension partials is in schema stats, and in public on",
                     "^shard3 note: extension partials is at version 0.1.0, and at",
                     "^shard3 note: extension partials is installed, but not preloaded$")
        old.execute("ALTER EXTENSION partials UPDATE")
        Cluster(old, [missing]).create_table("u", "id int", "HASH (id)")
        assert check(old, "u") == [
            "None warning: extension partials is not preloaded on the coordinator"]


def test_statistics(make_cluster):
    cluster = make_cluster(1)
    db = sales(cluster)
    cluster.on_shards("CREATE INDEX ON sales (item)")
    assert check_all(db) == ["shard0 note: foreign table public.sales_0 has no statistics",
                             "shard0 note: table public.sales has no statistics"]
    db.execute("ANALYZE sales")
    cluster.on_shards("ANALYZE sales")
    assert check_all(db) == []


def unrelated(server):
    """Gives a server its own system identifier, for all of ours are copies of one."""
    server.stop()
    settings = (server.data / "postgresql.conf").read_text()
    shutil.rmtree(server.data)
    run(server.program("initdb"), "--no-sync", "--username=postgres", "--encoding=UTF8",
        "--locale=C.UTF-8", "--wal-segsize=4", server.data, **scratch.AS_OWNER)
    (server.data / "postgresql.conf").write_text(settings)
    server.start()
    database = server.connect()
    database.execute("CREATE TABLE sales ()")
    database.close()
    return database


def test_replicas(db, make_server):
    primary = make_server(extension=False)
    shard = primary.create_database()
    load(shard, 0)
    shard.execute("CREATE ROLE app LOGIN; GRANT SELECT ON sales TO app")
    with primary.standby() as standby, standby.connect(shard.name) as replica:
        cluster = join(db, [shard], [replica])
        for name in "shard0", "replica0":
            db.execute(f"ALTER USER MAPPING FOR PUBLIC SERVER {name} OPTIONS (SET user 'app')")
        shard.execute("INSERT INTO sales VALUES (0, 0, 0)")
        assert check(db) == []

        replica.execute("SELECT pg_wal_replay_pause()")
        eventually(lambda: replica.value("SELECT pg_get_wal_replay_pause_state()") == "paused")
        shard.execute("INSERT INTO sales VALUES (0, 0, 0)")
        assert_match(check(db), r"^replica0 warning: it lags by more than a second, and \d+ ")

        # As after a switchover, and by mistake.
        cluster.add_server("stranger", unrelated(make_server(extension=False)))
        db.execute("""
            CREATE FOREIGN TABLE switched () SERVER replica0 OPTIONS (table_name 'sales');
            SELECT partials_add_replica('replica0', 'shard0');
            CREATE FOREIGN TABLE strange () SERVER stranger OPTIONS (table_name 'sales');
            SELECT partials_add_replica('stranger', 'replica0'),
                   partials_add_replica('stranger', 'shard0')""")
        assert_match(check(db, "switched"), "^replica0 warning: it lags")
        assert check(db, "strange") == [
            'replica0 warning: it is a standby, but not of server "stranger"',
            "shard0 note: its lag is unknown, because it is not a standby"]

        replica.execute("SELECT pg_wal_replay_resume(), pg_promote()")
        assert check(db) == ['replica0 warning: it has parted from server "shard0" by a promotion']


def test_it_has_only_the_caller_s_rights(make_cluster):
    db = sales(make_cluster(1))
    db.execute("""CREATE ROLE ann; CREATE VIEW report AS TABLE sales;
                  GRANT SELECT ON report TO ann; SET ROLE ann""")
    for table in "sales", "report":
        assert db.error(f"SELECT partials_check('{table}')").message_primary == (
            "permission denied for table sales")

    def as_ann(grant):
        db.execute(f"RESET ROLE; {grant}; SET ROLE ann")
        return check(db)

    assert as_ann("GRANT SELECT ON sales TO ann") == [
        'shard0 warning: not checked: role "ann" lacks USAGE on the server']
    assert as_ann("GRANT USAGE ON FOREIGN SERVER shard0 TO ann") == []
    assert_match(as_ann("CREATE USER MAPPING FOR ann SERVER shard0 OPTIONS (user 'postgres')"),
                 "^shard0 error: .*a password is required in the user mapping")
    assert_match(as_ann("""ALTER USER MAPPING FOR ann SERVER shard0 OPTIONS (password 'unused');
                           ALTER TABLE sales ENABLE ROW LEVEL SECURITY"""),
                 "^shard0 error: .*the server did not ask for one")
    assert db.error("SELECT partials_check('sales', true)").sqlstate == "42501"
    db.execute("RESET ROLE")


def test_arguments(db):
    db.execute("""
        CREATE TABLE t (a int); CREATE SEQUENCE s; CREATE FOREIGN DATA WRAPPER other;
        CREATE SERVER elsewhere FOREIGN DATA WRAPPER other;
        CREATE FOREIGN TABLE f (a int) SERVER elsewhere""")
    assert check(db, "t") == ["None note: not checked: the table has no foreign tables"]
    assert check(db, "f") == ["elsewhere note: not checked: the server does not use postgres_fdw"]
    for arguments, sqlstate in [("0", "42P01"), ("'s'", "42809"), ("'t', true, '0'", "22023"),
                                ("'t', timeout => '1 year'", "22023")]:
        assert db.error(f"SELECT partials_check({arguments})").sqlstate == sqlstate


def test_a_shard_behind_a_pooler(make_cluster):
    cluster = make_cluster(1)
    db = sales(cluster)
    with pooler(cluster.shards[0].server) as host:
        point(db, "shard0", host)
        assert check(db, options=", true") == []
        db.execute("INSERT INTO sales VALUES (0, 0, 0)")  # the connection is not left read-only
