"""One session's memory and descriptors stay flat over many mixed queries.

PARTIALS_SOAK is the number of queries; `make soak` runs 100,000.
"""
import os
from pathlib import Path

import psycopg

from frozen import FROZEN

QUERIES = int(os.environ.get("PARTIALS_SOAK", 500))
COLUMNS = "id integer, g integer, x numeric, f float8, at timestamptz"
REPORTS = [
    "SELECT g, count(*), avg(x), stddev(x) FROM {table} WHERE id > {n} GROUP BY g",
    "SELECT count(DISTINCT x), percentile_cont(0.5) WITHIN GROUP (ORDER BY f) FROM {table}",
    "SELECT date_trunc('day', at), summarize(x + {n}) FROM {table} WHERE at < now() GROUP BY 1",
    "SELECT sum(x / (g - g)) FROM {table}",
]


def workload():
    """Statements, in which {n} varies. Those that fail are meant to."""
    for state in [state for state in FROZEN if "guessed_counts" not in state.text][::2]:
        stored = f"'\\x{state.binary}'::bytea::{state.type}"
        yield (f"SELECT ({state.over('1, 4')} + {stored} - {stored})::text::{state.type}, "
               f"combine_once({stored}, {{n}})")
    yield "SELECT '\\x0110ff'::bytea::numeric_tally"
    yield """SELECT '{"count": -{n}}'::float_summary"""
    yield "SELECT stddev_of(summarize(x * 1e60 + {n})), corr_of(summarize_pair(f, id)) FROM here"
    yield """SELECT median(t) OVER w, max(s) OVER w
             FROM (SELECT g, tally(x) AS t, summarize(f) AS s FROM here GROUP BY g) AS daily
             WINDOW w AS (ORDER BY g ROWS 1 PRECEDING)"""
    yield "SELECT tally_entries(tally(id::text)) FROM here LIMIT 3"
    yield "SELECT * FROM partials_explain('SELECT avg(x) FROM sharded WHERE id > {n}')"
    yield "SELECT avg(x) FROM failing_over"
    yield "EXECUTE prepared({n})"
    for table in ("here", "sharded", "replicated"):
        for report in REPORTS:
            yield report.replace("{table}", table)


def usage(db):
    process = Path(f"/proc/{db.connection.info.backend_pid}")
    resident = int((process / "status").read_text().split("RssAnon:")[1].split()[0]) * 1024
    contexts = db.value("SELECT sum(used_bytes)::bigint FROM pg_backend_memory_contexts")
    return {"resident": resident, "contexts": contexts,
            "descriptors": db.value("SELECT count(*) FROM pg_ls_dir('/proc/self/fd')")}


def test_memory_and_descriptors_stay_flat(make_cluster):
    cluster = make_cluster(shards=2, extension=True)
    db = cluster.coordinator
    cluster.create_table("sharded", COLUMNS, "HASH (id)")
    cluster.add_server("mirror", cluster.shards[0], {"extensions": "partials"})
    cluster.add_server("absent", cluster.shards[0], {"dbname": "absent"})
    db.execute(f"""
        CREATE TABLE here ({COLUMNS});
        INSERT INTO here SELECT i, i % 3, i % 10 / 4.0, i % 7, timestamptz '2020-01-01'
        FROM generate_series(1, 600) AS i;
        INSERT INTO sharded TABLE here;
        ANALYZE here;
        CREATE FOREIGN TABLE replicated ({COLUMNS}) SERVER mirror OPTIONS (table_name 'sharded');
        CREATE FOREIGN TABLE failing_over (x numeric) SERVER absent OPTIONS (table_name 'sharded');
        SELECT partials_add_replica('mirror', 'shard0'), partials_add_replica('absent', 'shard0');
        PREPARE prepared(integer) AS SELECT avg(x) FROM sharded WHERE id > $1;
        SET cpu_tuple_cost = 1;
        SET log_min_messages = fatal""")
    for table, node in [("here", "Fused Scan"), ("sharded", "Partials"),
                        ("replicated", "Direct Read")]:
        assert db.explain(REPORTS[0].format(table=table, n=0)).nodes(node)

    statements = list(workload())
    failed = set()

    def run(count):
        for number in range(count):
            statement = statements[number % len(statements)]
            try:
                db.execute(statement.replace("{n}", str(1 + number % 97)))
            except psycopg.DataError:
                failed.add(statement)

    usage(db)
    run(10 * len(statements))
    before = usage(db)
    run(QUERIES)
    after = usage(db)
    print(f"\nbefore: {before}\nafter {QUERIES} queries: {after}")
    assert len(failed) == 5
    assert after["descriptors"] == before["descriptors"]
    assert after["contexts"] - before["contexts"] < 4096
    assert after["resident"] - before["resident"] < 1 << 20
