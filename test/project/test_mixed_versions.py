"""A coordinator of each version under test, over one shard of every version.

`scripts/test --pg` chooses the versions. The reference is stock PostgreSQL on a local table.
"""
import contextlib
import functools

import pytest

from harness import Cluster, Server
from harness.fixtures import fresh_database
from harness.release import chosen_majors

MAJORS = chosen_majors()
STOCK = {"partials.pushdown": "off", "partials.fused_scan": "off"}
COLUMNS = "id int, region text, at timestamptz, amount numeric(12,2), weight float8, wait interval"
ROWS = """
    SELECT n, (ARRAY['east', 'wést', NULL])[1 + n % 3],
           timestamptz '2024-10-25 00:00+00' + n * interval '5 min', nullif(n * 37 % 101, 0) / 4.0,
           n % 64 / 8.0, n % 50 * interval '1 day 90 s'
    FROM generate_series(1, 3000) AS n"""
BUILT_IN = [
    "SELECT count(*), count(amount), sum(amount), avg(amount), stddev(amount), min(at) FROM {}",
    "SELECT region, avg(id), sum(weight), max(weight), avg(wait), bool_or(amount > 25) FROM {} "
    "GROUP BY 1 ORDER BY 1",
    "SELECT date_trunc('day', at), extract(hour FROM at), var_pop(amount) FROM {} "
    "WHERE at > '2024-10-26' GROUP BY 1, 2 ORDER BY 1, 2",
    "SELECT region, count(DISTINCT amount), percentile_cont(0.5) WITHIN GROUP (ORDER BY weight) "
    "FROM {} GROUP BY ROLLUP (region) ORDER BY 1, 2, 3",
]
STATES = """
    SELECT region, summarize(amount)::bytea, summarize(weight / 3)::bytea, summarize(wait)::bytea,
           summarize_pair(weight, id)::bytea, tally(amount)::bytea, tally(region)::bytea
    FROM {} GROUP BY 1 ORDER BY 1"""

ODD_COLUMNS = "id int, x float8, since timestamp, until timestamp, at timestamptz, j jsonb, t text"
ODD_ROWS = """
    SELECT n, n, timestamp '2020-01-31' + n * interval '25 hours',
           CASE n WHEN 7 THEN 'infinity' WHEN 8 THEN '-infinity' ELSE timestamp '2024-02-29' END,
           timestamptz '2024-06-01 12:00+00' + n * interval '1 day',
           jsonb_build_object('a', nullif(n % 3, 0)), CASE n WHEN 5 THEN '1_000' ELSE n::text END
    FROM generate_series(0, 99) AS n"""
#: Where versions differ: the first coordinator that has an answer, and the query.
DISPUTED = [
    (14, "SELECT width_bucket(x, 0, 100, 100), count(*) FROM {} GROUP BY 1 ORDER BY 1"),
    (14, "SELECT sum(width_bucket(abs(sqrt(x * x + 0) + 0 * x + 0 * sin(x) + 0 * cos(x)), 0, 100, "
         "100)) FROM {}"),
    (14, "SELECT sum(age(until, since)), avg(age(until, since)), min(age(until, since)), "
         "max(age(until, since)) FILTER (WHERE x > 50), avg(until - since), count(DISTINCT j), "
         "count(DISTINCT x) FROM {} WHERE id > 8"),
    (17, "SELECT sum(age(until, since)) FROM {} WHERE id <> 8"),
    (17, "SELECT id, sum(age(until, since)), avg(age(until, since)) FROM {} GROUP BY 1 ORDER BY 1"),
    (17, "SELECT min(age(until, since)), max(age(until, since)), count(age(until, since)) FROM {}"),
    (14, "SELECT jsonb_strip_nulls(j)::text, count(*) FROM {} GROUP BY 1 ORDER BY 1"),
    (18, "SELECT sum((j->'a')::int) FROM {}"),
    (16, "SELECT sum(t::int), sum(t::numeric) FROM {}"),
    (15, "SELECT sum(id::numeric(10,-1)), sum((id / 1e5)::numeric(2,5)) FROM {}"),
    (14, "SELECT min(at AT TIME ZONE '-03'), min(since AT TIME ZONE '-03') FROM {}"),
    (14, "SELECT count(*) FROM {} WHERE at <= date '300000-01-01'"),
    (14, "SELECT count(*) FILTER (WHERE at > (SELECT date '300000-01-01')), "
         "count(*) FILTER (WHERE at < since::date + 110000000) FROM {}"),
]


@functools.cache
def running(major, extension):
    return Server(major=major, extension=extension)


@contextlib.contextmanager
def mixed_cluster(coordinator_major, extension, options={}):
    servers = [running(coordinator_major, True),
               *(running(major, extension) for major in [*MAJORS, MAJORS[0]])]
    with contextlib.ExitStack() as stack:
        coordinator, *shards = [stack.enter_context(fresh_database(each)) for each in servers]
        cluster = Cluster(coordinator, shards, options)
        cluster.create_table("sharded", COLUMNS, "HASH (id)")
        coordinator.execute(f"""
            CREATE TABLE whole ({COLUMNS}); INSERT INTO whole {ROWS};
            INSERT INTO sharded TABLE whole; SET timezone = 'Europe/Berlin'""")
        yield cluster


def assert_right(database, query, settings, sharded="sharded", whole="whole"):
    with database.settings(STOCK):
        expected = database.text_rows(query.format(whole))
    with database.settings(settings):
        assert database.text_rows(query.format(sharded)) == expected, query


@pytest.mark.parametrize("major", MAJORS)
@pytest.mark.parametrize("extension", [False, True], ids=["bare shards", "shards with partials"])
def test_every_shard_sends_totals(major, extension):
    with mixed_cluster(major, extension, {"extensions": "partials"} if extension else {}) as made:
        for query in BUILT_IN + [STATES] * extension:
            for direct in ("off", "on"):
                assert_right(made.coordinator, query,
                             {"partials.pushdown": "require", "partials.direct_reads": direct})


@pytest.mark.parametrize("major", MAJORS)
def test_states_are_built_on_the_coordinator_when_shards_have_no_extension(major):
    with mixed_cluster(major, False) as cluster:
        assert_right(cluster.coordinator, STATES, {})


@pytest.mark.parametrize("major", MAJORS)
def test_the_coordinators_version_decides(major):
    with mixed_cluster(major, False) as cluster:
        cluster.create_table("odd", ODD_COLUMNS, "HASH (id)")
        database = cluster.coordinator
        database.execute(f"""
            CREATE TABLE odd_whole ({ODD_COLUMNS}); INSERT INTO odd_whole {ODD_ROWS};
            INSERT INTO odd TABLE odd_whole; SET timezone = 'America/Sao_Paulo';
            SET partials.pushdown = require""")
        for first_major, query in DISPUTED:
            if major >= first_major:
                assert_right(database, query, {}, "odd", "odd_whole")
        if major >= 17:
            assert database.error("SELECT sum(age(until, since)) FROM odd").sqlstate[:2] == "22"


@pytest.mark.parametrize("loss, complaint", [
    ("DROP EXTENSION partials", "does not exist"),
    # The shard then resolves the call to summarize(float8), and its state must not be merged.
    ("ALTER EXTENSION partials DROP AGGREGATE summarize(numeric);"
     "DROP AGGREGATE summarize(numeric)", "invalid binary data for numeric_summary"),
], ids=["no extension", "an older one without the aggregate"])
def test_a_shard_that_lacks_what_its_server_promises_never_gives_a_wrong_state(loss, complaint):
    query = "SELECT summarize(amount)::bytea FROM {}"
    with mixed_cluster(MAJORS[-1], True, {"extensions": "partials"}) as cluster:
        cluster.shards[0].execute(loss)
        database = cluster.coordinator
        assert complaint in database.error(query.format("sharded")).message_primary
        database.execute("ALTER SERVER shard0 OPTIONS (DROP extensions)")
        assert_right(database, query, {})
        remote_sql = database.explain(query.format("sharded")).remote_sql
        assert sum("summarize" in sql for sql in remote_sql) == len(cluster.shards) - 1
