"""After ANALYZE, keys that reduce are pushed and fused, and keys that do not are declined."""
import pytest

import fusing
from harness.fixtures import fresh_cluster
from pushing import verdicts

ROWS = 12_000
COLUMNS = """id integer, at timestamptz, day date, seen timestamp, latency float8, customer integer,
             email text, document jsonb, payload json"""
# 60 days. One row was `seen` in the year 9999, and one at infinity.
EVENTS = f"""
    SELECT n, at, at::date,
           CASE n WHEN 1 THEN '9999-01-01' WHEN 2 THEN 'infinity' ELSE at::timestamp END,
           exp(random() * 6), floor(random() * 300), md5(n::text) || '@host' || n % 7,
           jsonb_build_object('a', n % 500, 'id', n, 'kind', 'k' || floor(random() * 4),
                              'token', md5(n::text)),
           json_build_object('kind', n % 4, 'id', n)
    FROM generate_series(1, {ROWS}) n,
         LATERAL (SELECT timestamptz '2025-02-01Z' + (n + random()) * interval '432s') t(at)"""

BUCKETS = [
    "date_trunc('day', at)", "date_trunc('HOURS', at, 'Asia/Kolkata')", "at::date",
    "date_trunc('day', at AT TIME ZONE 'America/Chicago')::date",
    "coalesce(at::date, '2000-01-01')",
    "date_trunc('week', at + interval '1 day') - interval '1 day'", "date_trunc('month', day)",
    "date_bin('6 hours', at, '2001-01-01')", "trunc(extract(year FROM at))::int",
    "floor(extract(epoch FROM at) / 86400) * 86400", "extract(epoch FROM at)::bigint / 3600",
    "to_timestamp(floor(date_part('epoch', at) / 7200) * 7200)", "extract(hour FROM at)::int / 6",
    "extract(isodow FROM at), extract(hour FROM at)", "to_char(at, 'YYYY-MM-DD HH24')",
    "to_char(at, 'FMDay')", "to_char(at, 'YYYY-\"Week\"IW')", "(at::date - date '2025-01-01') / 7",
    "date_trunc('month', at), date_trunc('week', at), at::date", "date_trunc('day', seen)",
    "id / 100", "id - id % 50", "id % 20", "round(id::numeric, -2)", "latency::int",
    "(latency / 100)::numeric(5,1)", "ceil(latency / 10)", "width_bucket(latency, 0, 400, 20)",
    "CASE WHEN latency < 9 THEN 'fast' WHEN latency < 99 THEN 'fair' ELSE 'slow' END",
    "document ->> 'kind'", "(document #>> '{kind}') || '!'", "split_part(email, '@', 2)",
    "left(email, 1)"]
UNKNOWN = ["payload ->> 'kind'", "document ->> 'a'", "document['kind']", "floor(ln(latency))",
           "substring(email FROM '@(.*)'), left(md5(email), 1), payload ->> 'kind'"]
DISTINCT = ["id + 1", "id::text", "id / 2", "id * 2 + customer", "md5(email)", "email || 'x'",
            "date_trunc('minute', at)", "extract(epoch FROM at)", "to_char(at, 'YYYYMMDDHH24MI')",
            "at AT TIME ZONE 'Asia/Tokyo'", "round(latency::numeric, 6)", "coalesce(id, 0)",
            "id % 1000000", "document ->> 'token'", "at::date, customer", "id, payload ->> 'kind'"]


@pytest.fixture(scope="module")
def analyzed():
    with fresh_cluster(2) as cluster:
        cluster.create_table("sharded", COLUMNS, "HASH (customer)")
        cluster.coordinator.execute(f"""
            CREATE TABLE events ({COLUMNS});
            SELECT setseed(0);
            INSERT INTO events {EVENTS};
            INSERT INTO sharded TABLE events;
            ANALYZE events, sharded""")
        yield cluster.coordinator


@pytest.fixture
def db(analyzed):
    with analyzed.session() as session:
        session.execute("BEGIN")
        yield session


def grouped(keys, source):
    return f"SELECT count(*), avg(id) FROM {source} GROUP BY {keys}"


def is_pushed(db, sql):
    pushed, reason = verdicts(db, sql)[0]
    assert pushed or "little reduction" in reason
    return pushed


def estimate(db, sql):
    plan = db.explain(sql)
    assert plan.nodes("Partials"), plan
    return plan.nodes("Partials")[0]["Plan Rows"]


def assert_close(db, sql):
    groups = len(db.rows(sql))
    assert groups / 2 <= estimate(db, sql) <= groups * 2 + 2, sql


@pytest.mark.parametrize("keys", BUCKETS)
def test_buckets_are_counted(db, keys):
    assert fusing.scans(db, grouped(keys, "events"))
    assert_close(db, grouped(keys, "events"))
    assert is_pushed(db, grouped(keys, "sharded"))


@pytest.mark.parametrize("keys", UNKNOWN)
def test_unknown_is_not_unique(db, keys):
    assert fusing.scans(db, grouped(keys, "events"))
    assert is_pushed(db, grouped(keys, "sharded"))


@pytest.mark.parametrize("keys", DISTINCT)
def test_distinct_keys_are_declined(db, keys):
    assert not is_pushed(db, grouped(keys, "sharded"))


def test_values_are_estimated_as_keys_are(db):
    median = "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY {}) FROM {}"
    assert fusing.scans(db, median.format("latency::int", "events"))
    assert is_pushed(db, median.format("latency::int", "sharded"))
    assert not is_pushed(db, median.format("latency", "sharded"))


def test_distinct_values_need_less_reduction_than_groups(db):
    assert is_pushed(db, "SELECT count(DISTINCT id / 4) FROM sharded")
    assert not is_pushed(db, grouped("id / 4", "sharded"))


@pytest.mark.parametrize("keys, source", [
    ("date_trunc('hour', at)", "events WHERE at >= '2025-03-25'"),
    ("date_trunc('hour', at)", "events WHERE at < date '2025-02-05' OR at > '2025-03-30'"),
    ("at::date", "sharded WHERE at BETWEEN '2025-02-10' AND '2025-02-20'"),
    ("date_trunc('week', day)", "events WHERE '2025-02-15' > day"),
    ("customer", "sharded WHERE customer < 30"),
    ("at::date", "sharded JOIN (SELECT id, customer FROM sharded) b USING (id, customer)"),
    ("date_trunc('week', d)", "(SELECT id, at::date AS d FROM events OFFSET 0) e"),
    ("at::date", "(SELECT id, at FROM events UNION ALL SELECT id, at FROM sharded) e")])
def test_runs_are_counted_among_the_rows_that_are_read(db, keys, source):
    assert_close(db, grouped(keys, source))


def test_partitions_speak_for_a_parent_without_statistics(db):
    db.execute("""
        CREATE TABLE parted (LIKE events) PARTITION BY RANGE (id);
        CREATE TABLE early PARTITION OF parted FOR VALUES FROM (0) TO (6000);
        CREATE TABLE late PARTITION OF parted DEFAULT;
        INSERT INTO parted TABLE events;
        ANALYZE early, late""")
    assert_close(db, grouped("date_trunc('week', at)", "parted"))


@pytest.mark.parametrize("describe", ["CREATE STATISTICS s ON ({}) FROM events",
                                      "CREATE INDEX ON events (({}))"])
def test_an_expressions_own_statistics_count(db, describe):
    key = "(payload ->> 'id')::int"
    db.execute(f"{describe.format(key)}; ANALYZE events")
    assert_close(db, grouped(f"{key} / 1000", "events"))


def test_a_parents_expression_statistics_speak_for_its_shards(db):
    sql = grouped("payload ->> 'id'", "sharded")
    assert is_pushed(db, sql)
    db.execute("CREATE STATISTICS s ON (payload ->> 'id') FROM sharded; ANALYZE sharded")
    assert not is_pushed(db, sql)


@pytest.mark.parametrize("condition", [
    "at >= (SELECT min(day) FROM events) AND at < (SELECT now())",
    "payload ->> 'kind' IN ('1', '2')"])
def test_a_guess_at_the_rows_is_no_evidence(db, condition):
    db.execute("UPDATE pg_class SET reltuples = 50000 WHERE relname IN ('sharded_0', 'sharded_1')")
    count = "SELECT count(DISTINCT {}) FROM sharded WHERE " + condition
    assert is_pushed(db, count.format("customer"))
    assert not is_pushed(db, count.format("id"))


@pytest.mark.parametrize("key", ["split_part(email, '@', 0)", "substr(email, 1, -1)",
                                 "(document ->> 'kind')::int", "id / 0", "date_trunc('eon', at)"])
def test_estimating_raises_no_error(db, key):
    assert db.rows(grouped(key, "events WHERE id % 2 = 7")) == []


def test_values_of_hidden_rows_are_not_tried(db):
    sql = grouped("document ->> 'kind'", "events")
    db.execute("""CREATE ROLE reader; GRANT SELECT ON events TO reader;
                  CREATE POLICY all_but_one ON events USING (id > 1); SET ROLE reader""")
    assert estimate(db, sql) == 4
    db.execute("RESET ROLE; ALTER TABLE events ENABLE ROW LEVEL SECURITY; SET ROLE reader")
    assert estimate(db, sql) == 200


@pytest.mark.parametrize("keys", BUCKETS[:12])
def test_a_shard_with_the_library_fuses_what_it_is_asked(db, keys):
    asked = db.explain(grouped(keys, "sharded")).remote_sql[0].replace("public.sharded", "events")
    db.execute(f"SET plan_cache_mode = force_generic_plan; PREPARE asked(text) AS {asked}")
    assert fusing.scans(db, "EXECUTE asked('Europe/Berlin')")
