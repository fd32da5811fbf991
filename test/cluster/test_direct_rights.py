"""Direct reads: whose credentials they use, and what becomes of declarations."""
import pytest

from harness import Server, scratch
from harness.commands import run
from replicated import TOTALS, answerers, expected_totals, join, load, nobody, point, reads

SECRET = "s3cret-of-the-mapping"


@pytest.fixture(scope="module")
def shard():
    """It asks `guarded` and `cy` for a password, and lets `trusted` in without one."""
    with Server(extension=False) as server:
        server.authenticate("local all guarded,cy scram-sha-256")
        with server.create_database() as database:
            load(database, 0)
            database.execute(f"""
                CREATE ROLE guarded LOGIN PASSWORD '{SECRET}';
                CREATE ROLE trusted LOGIN;
                GRANT SELECT ON sales TO PUBLIC""")
            yield database


@pytest.fixture
def ann(db, shard):
    """A session of an ordinary user, with every right that direct reads need."""
    join(db, [shard], [shard])
    db.execute("""
        CREATE ROLE ann LOGIN;
        GRANT SELECT ON sales TO PUBLIC;
        GRANT USAGE ON FOREIGN SERVER shard0, replica0 TO ann""")
    for server in "shard0", "replica0":
        remap(db, server, f"user 'guarded', password '{SECRET}'")
    with db.session("ann") as session:
        yield session


def remap(db, server, options, user="PUBLIC"):
    db.execute(f"DROP USER MAPPING IF EXISTS FOR {user} SERVER {server};"
               f"CREATE USER MAPPING FOR {user} SERVER {server} OPTIONS ({options})")


def test_a_replica_needs_usage_a_mapping_and_a_password(db, ann):
    def refusal():
        error = ann.error(TOTALS)
        assert error.sqlstate == "08001"
        return error.message_detail.splitlines()[1].removeprefix('Server "replica0": ')

    with nobody() as host:
        point(db, "shard0", host)
        assert ann.row(TOTALS) == expected_totals([0])
        db.execute("REVOKE USAGE ON FOREIGN SERVER replica0 FROM ann")
        assert refusal() == 'role "ann" lacks USAGE on the server'
        db.execute("GRANT USAGE ON FOREIGN SERVER replica0 TO ann;"
                   "DROP USER MAPPING FOR PUBLIC SERVER replica0")
        assert refusal() == 'role "ann" has no user mapping'
        remap(db, "replica0", "user 'trusted'")
        assert refusal() == "a password is required in the user mapping of a non-superuser"
        remap(db, "replica0", "user 'trusted', password 'unasked'")
        assert refusal().endswith("the server did not ask for one")
        remap(db, "replica0", "user 'trusted', password_required 'false'")
        assert answerers(ann) == ["replica0"]


def test_without_usage_the_shard_is_read_as_in_stock(db, ann):
    db.execute("REVOKE USAGE ON FOREIGN SERVER shard0 FROM ann")
    ann.execute("SET client_min_messages = debug1")
    assert answerers(ann) == []
    assert ann.row(TOTALS) == expected_totals([0])
    assert ('shard "shard0" is not read directly, because role "ann" lacks USAGE on the server'
            in ann.notices)


def test_the_shard_itself_is_refused_as_in_stock(db, ann):
    for options in "user 'trusted'", "user 'trusted', password 'unasked'":
        remap(db, "shard0", options)
        assert ann.error(TOTALS).sqlstate == "2F003"


def test_a_superusers_kept_connection_is_not_lent_to_others(db, ann):
    remap(db, "shard0", "user 'trusted', password 'unasked'")
    assert answerers(db) == ["shard0"]
    db.execute("SET ROLE ann")
    assert db.error(TOTALS).sqlstate == "2F003"


def test_a_view_connects_as_its_owner(db, ann):
    db.execute("""
        CREATE ROLE bob LOGIN;
        CREATE VIEW anns_sales AS SELECT * FROM sales;
        ALTER VIEW anns_sales OWNER TO ann;
        GRANT SELECT ON anns_sales TO bob""")
    remap(db, "replica0", "user 'guarded', password 'wrong'", "bob")
    with nobody() as host, db.session("bob") as bob:
        point(db, "shard0", host)
        assert answerers(bob, "SELECT count(*) FROM anns_sales") == ["replica0"]
        assert bob.error(TOTALS).sqlstate == "08001"


def test_no_secret_shows(db, ann):
    remap(db, "shard0", f"user 'guarded', password 'not-{SECRET}'")
    read = reads(ann)["shard0"]
    assert "password authentication failed" in read["Outcomes"][0]
    remap(db, "replica0", f"user 'guarded', password 'not-{SECRET}'")
    error = ann.error(TOTALS)
    assert SECRET not in repr([read, error.message_primary, error.message_detail, error.context])


def test_scram_passthrough(make_server, shard):
    if shard.major < 18:
        pytest.skip("postgres_fdw has SCRAM pass-through from PostgreSQL 18")
    coordinator = make_server()
    coordinator.authenticate("local all cy scram-sha-256")
    with coordinator.create_database() as db:
        join(db, [shard], [shard])
        db.execute("""
            CREATE ROLE cy LOGIN PASSWORD 'mine';
            GRANT SELECT ON sales TO cy;
            GRANT USAGE ON FOREIGN SERVER shard0 TO cy""")
        verifier = db.value("SELECT rolpassword FROM pg_authid WHERE rolname = 'cy'")
        shard.execute(f"CREATE ROLE cy LOGIN PASSWORD '{verifier}'")
        with db.session("cy", password="mine") as cy:
            remap(db, "shard0", "user 'cy', use_scram_passthrough 'true'")
            assert answerers(cy) == ["shard0"]
            remap(db, "shard0", "user 'trusted', use_scram_passthrough 'true'")
            assert "did not complete authentication" in cy.error(TOTALS).message_detail


def test_a_namesake_of_another_owner_inherits_nothing_even_unnoticed(db, ann, shard):
    db.execute("""
        GRANT USAGE ON FOREIGN DATA WRAPPER postgres_fdw TO ann;
        ALTER EVENT TRIGGER partials_follow_servers DISABLE;
        DROP SERVER replica0 CASCADE;
        SET partials.direct_reads = on""")
    assert reads(db)["shard0"]["Replicas"] == []
    ann.execute("CREATE SERVER replica0 FOREIGN DATA WRAPPER postgres_fdw")
    assert reads(db)["shard0"]["Replicas"] == []
    assert db.rows("SELECT replica, active FROM partials_replicas") == [("replica0", False)]


def test_declarations_survive_a_move_a_rename_and_a_dump(db, ann, server):
    db.execute("""
        CREATE SCHEMA elsewhere;
        ALTER EXTENSION partials SET SCHEMA elsewhere;
        ALTER SERVER replica0 RENAME TO "Spare Copy";
        ALTER SERVER "Spare Copy" OWNER TO ann;
        SELECT elsewhere.partials_add_replica('shard0', 'Spare Copy')""")
    dump = scratch.directory("dump") / "coordinator"
    run(server.program("pg_dump"), "--format=custom", "--no-sync", "--file", dump, db.dsn)
    with server.create_database(extension=False) as restored, nobody() as host:
        run(server.program("pg_restore"), "--exit-on-error", "--dbname", restored.dsn, dump)
        assert restored.rows("TABLE elsewhere.partials_replicas") == [
            ("shard0", "Spare Copy", 1, True)]
        point(restored, "shard0", host)
        assert answerers(restored) == ["Spare Copy"]
    db.execute(f"DROP DATABASE {restored.name} WITH (FORCE)")


def test_dropping_the_extension_leaves_the_shards_readable(db, ann):
    db.execute("DROP EXTENSION partials; DROP SERVER replica0 CASCADE")
    assert db.row(TOTALS) == expected_totals([0])
