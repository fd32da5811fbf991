"""A coordinator of each version under test, over one shard of every version.

`scripts/test --pg` chooses the versions. The reference is stock PostgreSQL on a local table.
"""
import contextlib
import functools
import os

import pytest

from harness import Cluster, Server
from harness.fixtures import fresh_database
from harness.release import chosen_major

MAJORS = [int(major) for major in os.environ.get("PARTIALS_MAJORS", str(chosen_major())).split(",")]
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


def assert_right(database, query, settings):
    with database.settings(STOCK):
        expected = database.text_rows(query.format("whole"))
    with database.settings(settings):
        assert database.text_rows(query.format("sharded")) == expected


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
