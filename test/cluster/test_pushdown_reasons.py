"""partials.pushdown, partials_explain and EXPLAIN say what was pushed, or why not."""
import pytest

from harness import Cluster
from harness.fixtures import fresh_cluster
from pushing import ALWAYS, OFF, REQUIRE, pushed, refused, sends_totals, verdicts

MEAN = "SELECT avg(id) FROM orders"


def create_orders(cluster):
    cluster.create_table("orders", "id integer, region text", "HASH (id)")
    cluster.coordinator.execute("""
        INSERT INTO orders SELECT n, n % 3 FROM generate_series(1, 31) n;
        CREATE TABLE regions AS SELECT '1'::text AS region""")


@pytest.fixture(scope="module")
def shop():
    with fresh_cluster() as cluster:
        create_orders(cluster)
        for each in cluster.coordinator, *cluster.shards:
            each.execute("CREATE TYPE pair AS (n integer, m integer)")
        cluster.create_table("odds", """id integer, word text, at timestamptz,
                                        span interval, document json, parsed jsonb, pair pair""",
                             "HASH (id)")
        cluster.coordinator.execute("""
            CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
            INSERT INTO odds SELECT n, chr(96 + n), date '2024-01-01' + n, n * interval '1 hour',
                                    json_build_object('1', n), jsonb_build_object('1', n),
                                    (n, n)::pair
            FROM generate_series(1, 9) n""")
        yield cluster.coordinator


@pytest.fixture
def db(shop):
    with shop.session() as session:
        yield session


def test_on_by_default_and_off_on_request(db):
    assert db.value("SHOW partials.pushdown") == "on"
    assert verdicts(db, MEAN) == [(True, None)] * 3
    assert db.explain_text(MEAN).count("Remote SQL: SELECT") == 3
    assert all(map(sends_totals, db.explain(MEAN).remote_sql))
    db.set(OFF)
    assert db.explain(MEAN, analyze=True).rows_from_shards == 31
    assert all(not sent and "partials.pushdown" in why for sent, why in verdicts(db, MEAN))


def test_a_cached_plan_follows_the_setting(db):
    db.execute(f"PREPARE q AS {MEAN}; EXECUTE q")
    db.set(OFF)
    assert not db.explain("EXECUTE q").nodes("Partials")


@pytest.mark.parametrize("sql, words", [
    ("SELECT avg(id) FROM orders JOIN regions r ON id > random() - length(r.region)", "volatile"),
    ("SELECT string_agg(region, ',' ORDER BY id) FROM orders", "string_agg"),
    ("SELECT count(*) FROM orders WHERE random() < 2", "volatile"),
    ("SELECT sum(floor(random())) FROM orders", "volatile")])
def test_require_raises_the_reason(db, sql, words):
    reason = refused(db, sql)
    assert words in reason
    db.set(REQUIRE)
    error = db.error(sql)
    assert error.sqlstate == "0A000"
    assert reason.lower() in f"{error.message_primary} {error.message_detail}".lower()
    assert verdicts(db, sql)[0] == (False, reason)


@pytest.mark.parametrize("sql, words, mended", [
    ("avg(span) FILTER (WHERE word < 'b') FROM odds", 'write COLLATE "C"',
     """avg(span) FILTER (WHERE word < 'b' COLLATE "C") FROM odds"""),
    ("avg(span) FILTER (WHERE (id, id) < (3, 2)) FROM odds", "columns one by one",
     "avg(span) FILTER (WHERE id < 3 OR id = 3 AND id < 2) FROM odds"),
    ("avg(span) FILTER (WHERE id::positive > 2) FROM odds", "cast to its base type",
     "avg(span) FILTER (WHERE id::integer > 2) FROM odds"),
    ("avg(age(at, '2020-01-01')) FROM odds", "cast them to timestamp",
     "avg(age(at::timestamp, '2020-01-01')) FROM odds"),
    ("avg(span) FILTER (WHERE (pair) IS NULL) FROM odds", "cannot be tested for NULL", None),
    ("avg(span) FILTER (WHERE (pair).n > 1) FROM odds", "a field of a composite value", None),
    ("count(*) FROM odds o JOIN regions ON concat(o, region) > ''", "whole row; name its columns",
     "count(*) FROM odds o JOIN regions ON concat(o.id, region) > ''"),
    ("sum(length(document ->> region)) FROM odds, regions", "type json, which has no equality",
     "sum(length(parsed ->> region)) FROM odds, regions"),
    ("string_agg(word, '' ORDER BY id) FROM odds", "has no exact partial result", None),
    ("sum(id ORDER BY word) FROM odds", "drop its ORDER BY", "sum(id) FROM odds")])
def test_a_reason_has_one_cause_and_its_way_out_works(db, sql, words, mended):
    reason = refused(db, f"SELECT {sql}")
    assert words in reason and " or " not in reason and reason.count(";") <= 1
    if mended:
        pushed(db, f"SELECT {mended}")


def test_a_reason_is_about_one_scan_of_a_table(db):
    found = verdicts(db, "SELECT * FROM orders WHERE region > (SELECT string_agg(region, '') "
                         "FROM orders)")
    assert sorted(reason for _, reason in found) == (
        ["aggregate string_agg has no exact partial result"] * 3
        + ["no aggregate reads it directly"] * 3)


def test_always_ignores_estimates_and_raises_nothing(cluster):
    create_orders(cluster)
    db = cluster.coordinator
    db.execute("INSERT INTO orders SELECT n FROM generate_series(32, 600) n; ANALYZE orders")
    unique = "SELECT id, count(*) FROM orders GROUP BY id"
    assert "little reduction" in refused(db, unique)
    db.set(ALWAYS)
    assert verdicts(db, unique) == [(True, None)] * 3
    assert db.value("SELECT count(*) FROM orders WHERE random() < 2") == 600


def test_require_leaves_other_queries_alone(db):
    db.set(REQUIRE)
    assert len(db.rows("TABLE orders")) == 31
    assert db.value("SELECT string_agg(region, ',') FROM regions") == "1"


def test_explaining_runs_nothing(db):
    db.execute("CREATE TEMPORARY TABLE kept (mean numeric); CREATE TEMPORARY SEQUENCE numbers")
    assert len(verdicts(db, f"INSERT INTO kept {MEAN}")) == 3
    assert len(verdicts(db, "SELECT nextval('numbers'), avg(id) FROM orders;")) == 3
    assert db.row("SELECT count(*), nextval('numbers') FROM kept") == (0, 1)
    assert db.rows("SELECT * FROM postgres_fdw_get_connections()") == []


@pytest.mark.parametrize("text", ["", "SELEC 1", "DROP TABLE regions", f"{MEAN}; {MEAN}",
                                  "SELECT avg(nothing) FROM orders"])
def test_explaining_bad_input_is_an_error(db, text):
    assert db.error("SELECT * FROM partials_explain(%s)", [text]).sqlstate[:2] in ("42", "22", "0A")
    assert db.value("SELECT count(*) FROM regions") == 1


def test_loading(shop, make_server):
    server = make_server(preload=False)
    shard = server.create_database(extension=False)
    db = server.create_database()
    create_orders(Cluster(db, [shard]))
    with db.session() as loaded:
        assert not loaded.explain(MEAN).nodes("Partials")
        loaded.execute("LOAD 'auto_explain'; LOAD 'partials'")
        assert loaded.explain(MEAN).nodes("Partials")
    db.execute(f"ALTER DATABASE {db.name} SET session_preload_libraries = partials")
    with db.session() as preloaded:
        assert preloaded.explain(MEAN).nodes("Partials")
        db.execute("DROP EXTENSION partials")
        assert not preloaded.explain(MEAN).nodes("Partials")
        assert preloaded.value(MEAN) == 16
