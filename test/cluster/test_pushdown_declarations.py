"""Other extensions' aggregates split once their owner declares how."""
import pytest

from harness.commands import run
from harness.fixtures import fresh_cluster
from pushing import pushed, refused, verdicts

VISITORS = "SELECT id % 2, hll_add_agg(hll_hash_text(name)) FROM visits GROUP BY 1"
DECLARE = "SELECT partials_declare_split('hll_add_agg(hll_hashval)', 'hll_union_agg(hll)')"


@pytest.fixture(scope="module")
def coordinator():
    with fresh_cluster(2) as cluster:
        db = cluster.coordinator
        if not all(map(db.server.installation.has_extension, ["hll", "tdigest"])):
            pytest.skip("hll and tdigest are not installed for this server")
        for each in db, *cluster.shards:
            each.execute("CREATE EXTENSION hll; CREATE EXTENSION tdigest")
        for number in range(2):
            db.execute(f"ALTER SERVER shard{number} OPTIONS (extensions 'hll, tdigest')")
        cluster.create_table("visits", "id integer, name text, seconds float8", "HASH (id)")
        db.execute("INSERT INTO visits SELECT n, n % 500, n FROM generate_series(1, 2000) n")
        yield db


@pytest.fixture
def db(coordinator):
    with coordinator.session() as session:
        yield session
    coordinator.execute("SELECT partials_drop_split(aggregate::regprocedure) FROM partials_splits")


def test_hll(db):
    assert "partials_declare_split" in refused(db, VISITORS)
    db.execute(DECLARE)
    pushed(db, VISITORS)
    pushed(db, """SELECT hll_cardinality(hll_add_agg(hll_hash_integer(id)) FILTER (WHERE id < 99)),
                         hll_add_agg(hll_hash_integer(id)) FILTER (WHERE id < 0), avg(id)
                  FROM visits""")
    assert db.explain(VISITORS, analyze=True).rows_from_shards == 4

    db.execute("BEGIN; ALTER SERVER shard0 OPTIONS (DROP extensions)")
    assert [is_pushed for is_pushed, _ in verdicts(db, VISITORS)] == [False, True]


def test_tdigest(db):
    db.execute("""SELECT partials_declare_split('tdigest(float8, integer)', 'tdigest(tdigest)');
                  SET partials.pushdown = require""")
    digest = "(SELECT tdigest(seconds, 100) AS digest FROM visits) merged"
    assert db.value(f"SELECT tdigest_count(digest) FROM {digest}") == 2000
    assert db.value(f"SELECT tdigest_percentile(digest, 0.5) FROM {digest}") == pytest.approx(
        1000, rel=0.02)


def test_only_the_owner_declares(db):
    db.execute("CREATE ROLE ann LOGIN")
    with db.session("ann") as ann:
        assert ann.error(DECLARE).sqlstate == "42501"
        db.execute("ALTER AGGREGATE hll_add_agg(hll_hashval) OWNER TO ann")
        ann.execute(DECLARE)
    pushed(db, VISITORS)
    db.execute("REASSIGN OWNED BY ann TO postgres")


@pytest.mark.parametrize("aggregate, merge", [
    ("hll_hash_text(text, integer)", "hll_union_agg(hll)"),
    ("hll_add_agg(hll_hashval)", "hll_cardinality(hll)"),
    ("hll_add_agg(hll_hashval)", "sum(bigint)")])
def test_a_merge_that_does_not_fit_is_refused(db, aggregate, merge):
    error = db.error(f"SELECT partials_declare_split('{aggregate}', '{merge}')")
    assert error.sqlstate[:2] in ("42", "22")


def test_cached_plans_in_other_sessions_follow(db):
    with db.session() as other:
        other.execute(f"PREPARE q AS {VISITORS}; EXECUTE q")
        assert not other.explain("EXECUTE q").nodes("Partials")
        db.execute(DECLARE)
        assert other.explain("EXECUTE q").nodes("Partials")


def test_declarations_survive_dump_and_restore(db, tmp_path):
    db.execute(DECLARE)
    server = db.server
    run(server.program("pg_dump"), "--file", tmp_path / "dump.sql", db.dsn)
    with server.create_database(extension=False) as restored:
        run(server.program("psql"), "-X", "-v", "ON_ERROR_STOP=1", "-f", tmp_path / "dump.sql",
            restored.dsn)
        pushed(restored, VISITORS)
    db.execute(f"DROP DATABASE {restored.name} WITH (FORCE)")
