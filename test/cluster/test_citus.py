"""On Citus every aggregate gives what it gives on a plain server, however the library is loaded.

All but the last two tests skip unless the installation under test has Citus.
"""
import contextlib
import re
import time
from collections import Counter

import pytest
from psycopg.errors import FeatureNotSupported

from fusing import OFF, SMALL_TABLES
from harness import CHECKOUT, Server, citus, installation
from harness.commands import CommandFailed
from harness.fixtures import fresh_database

CITUS = {**citus.SETTINGS, **SMALL_TABLES}
LOADINGS = {
    "shared": {"shared_preload_libraries": "citus,partials", "session_preload_libraries": ""},
    "session": {"shared_preload_libraries": "citus", "session_preload_libraries": "partials"},
    "on demand": {"shared_preload_libraries": "citus", "session_preload_libraries": ""},
}

# Cells differ in size, so that an average by cell is not the average.
TABLES = """
    CREATE TABLE facts AS
        SELECT i % 7 AS tenant, (i * i) % 41 AS cell, i, nullif(i % 100, 13) * 0.25 AS n,
               (i % 90) * 0.1::float8 + 1e15 * (i % 3 - 1) AS f, i % 50 * interval '1 day 1 s' AS v,
               'w' || i * i % 17 AS t, md5((i % 9)::text)::uuid AS u,
               date '2025-01-01' + i % 11 AS d
        FROM generate_series(1, 1000) i;
    CREATE TABLE many AS SELECT facts.* FROM facts, generate_series(1, 20);
    CREATE TABLE here AS TABLE many;
    CREATE TABLE cells AS
        SELECT tenant, cell, cell % 3 AS kind, summarize(n) AS n, summarize(f) AS f,
               summarize(v) AS v, summarize_pair(f, i) AS p, tally(n) AS nt, tally(f) AS ft,
               tally(v) AS vt, tally(t) AS tt, tally(u) AS ut, tally(d) AS dt
        FROM facts GROUP BY tenant, cell;
    INSERT INTO cells (tenant, cell, kind) VALUES (1, 100, 1), (8, 101, 5);
    CREATE TABLE everywhere AS TABLE cells;
    CREATE TABLE kinds AS SELECT kind, 'k' || kind % 2 AS name FROM generate_series(0, 5) kind;
    CREATE TABLE local_kinds AS TABLE kinds;
    CREATE TABLE means (tenant int, mean numeric);
    CREATE TABLE local_means (LIKE means)"""
DISTRIBUTE = """
    SET citus.shard_count = 4;
    SELECT create_distributed_table(name, 'tenant')
        FROM unnest('{facts,cells,means}'::regclass[]) name;
    SELECT create_reference_table(name) FROM unnest('{everywhere,kinds}'::regclass[]) name;
    SELECT truncate_local_data_after_distributing_table(logicalrelid) FROM pg_dist_partition;
    -- The coordinator keeps its rows of this one, so there too our planner finds work.
    SELECT create_distributed_table('many', 'tenant');
    ANALYZE many, here, local_kinds"""
VIEWS = """
    CREATE VIEW by_kind AS SELECT kind, avg(n), max(f) FROM cells GROUP BY kind;
    CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    CREATE VIEW early AS SELECT * FROM cells WHERE cell < 30;
    CREATE FUNCTION mean_of_kind(wanted int) RETURNS numeric IMMUTABLE LANGUAGE plpgsql
        AS 'BEGIN RETURN (SELECT avg(n) FROM cells WHERE kind = wanted); END'"""

SHOP = """
    CREATE TABLE sales (id int, region int, item int, amount numeric(10,2));
    CREATE TABLE items (id int PRIMARY KEY, kind text);
    {distribute}
    INSERT INTO sales SELECT i, i % 3, i * 7 % 5003, i % 997 / 4.0 FROM generate_series(1, 60000) i;
    INSERT INTO items SELECT i, 'k' || i % 4 FROM generate_series(1, 5000) i"""

STATES = {"numeric_summary": "n", "float_summary": "f", "interval_summary": "v",
          "pair_summary": "p", "numeric_tally": "nt", "float_tally": "ft", "interval_tally": "vt",
          "text_tally": "tt", "uuid_tally": "ut", "date_tally": "dt"}
PARAMETERS = {"double precision": "0.3", "double precision[]": "'{0.1,0.9}'::float8[]",
              "bigint": "tenant * 1000::bigint + cell", "text": "tenant || '/' || cell"}
VALUES = {"smallint": "i::smallint", "integer": "i", "bigint": "i::bigint", "numeric": "n",
          "real": "f::real", "double precision": "f", "interval": "v", "text": "t", "uuid": "u",
          "date": "d"}

SHAPES = [
    "SELECT avg(n), sum(n), min(f), max(v), sum(f), sum(v), count(*), avg(cell) FROM cells",
    "SELECT sum(n), count(DISTINCT cell), avg(cell) FROM cells",
    "SELECT avg(n), sum(n), min(f), total_count(v) FROM cells WHERE cell < 0",
    "SELECT avg(n) FILTER (WHERE kind = 1), sum(n) FILTER (WHERE cell > 9), avg(n) FROM cells",
    "SELECT avg(n ORDER BY cell), max(f ORDER BY kind DESC) FROM cells",
    "SELECT sum(n ORDER BY cell) FROM cells",
    "SELECT summarize(n), tally(t), summarize_pair(f, i) FROM facts WHERE i < 0",
    "SELECT cell, summarize(n) FILTER (WHERE i < 30), tally(NULL::int) FROM facts GROUP BY cell",
    "SELECT tally(t::varchar), tally(t COLLATE \"C\"), tally('a'::text), summarize(1.50), "
    "summarize_pair(i, 2), summarize(i::information_schema.cardinal_number) FROM facts",
    "SELECT cell, summarize(n), tally(t), length(string_agg(t, '')) FROM facts GROUP BY cell",
    "SELECT tenant, tally(t), summarize_pair(f, i) FROM facts GROUP BY tenant",
    "SELECT cell, tally(t) FROM facts WHERE tenant = 2 GROUP BY cell",
    "SELECT most_common(tt) < 'x', upper(percentile_discrete(tt, 0.5)) FROM cells",
    "SELECT kind, percentile(nt, 0.5), total_count(tt) FROM cells GROUP BY 1 ORDER BY 3, 1 LIMIT 2",
    "SELECT percentile(nt, 2), percentile(nt, NULL) FROM cells WHERE cell < 0",
    "SELECT percentile(nt, 2) FILTER (WHERE cell < 0), percentile(nt, 1) FROM cells",
    "SELECT kind, percentile(nt, kind / 10.0) FROM cells GROUP BY kind",
    "SELECT percentile(nt, (SELECT max(kind) / 10.0 FROM kinds)) FROM cells",
    "SELECT avg(n), combine_once(n, tenant * 1000::bigint + cell) FROM cells",
    "SELECT cell, lag(tally(t)) OVER w, length(lag(string_agg(t, '')) OVER w) FROM facts "
    "GROUP BY cell WINDOW w AS (ORDER BY cell)",
    "SELECT kind, sum(avg(n)) OVER (), avg(combine_once(n, tenant * 1000::bigint + cell)) OVER () "
    "FROM cells GROUP BY kind",
    "SET LOCAL citus.enable_repartition_joins = on; "
    "SELECT c.kind, avg(c.n), tally(f.t) FROM cells c JOIN facts f ON f.i = c.cell GROUP BY 1",
    "SET LOCAL citus.enable_binary_protocol = off; SELECT cell, tally(t) FROM facts GROUP BY 1",
    "SELECT avg(n + n), min(CASE WHEN kind = 1 THEN f END) FROM cells",
    "SELECT kind, avg(n), min(v) FROM cells GROUP BY kind",
    "SELECT tenant, avg(n), min(v) FROM cells GROUP BY tenant HAVING avg(n) > 12.4",
    "SELECT kind FROM cells GROUP BY kind HAVING avg(n) < 12.5",
    "SELECT cell FROM cells GROUP BY cell ORDER BY avg(n), cell LIMIT 3",
    "SELECT DISTINCT round(avg(n)) FROM cells GROUP BY cell",
    "SELECT DISTINCT ON (kind) kind, avg(n) FROM cells GROUP BY kind, cell ORDER BY kind, avg(n)",
    "SELECT kind, rank() OVER (ORDER BY avg(n)), sum(avg(n)) OVER () FROM cells GROUP BY kind",
    "SELECT kind, avg(combine(n)) OVER (ORDER BY kind) FROM cells GROUP BY kind",
    "SELECT kind, sum(avg(n)) OVER () FROM cells GROUP BY kind",
    "SELECT kind, sum(sum(n)) OVER () FROM cells GROUP BY kind",
    "SELECT DISTINCT max(median(nt)) OVER () FROM cells GROUP BY kind",
    "SELECT cell, lag(summarize(n)) OVER (ORDER BY cell) FROM facts GROUP BY cell",
    "SELECT tenant, sum(avg(n)) OVER (PARTITION BY tenant) FROM cells GROUP BY tenant, kind",
    "SELECT tenant, sum(avg(n)) OVER () FROM cells GROUP BY tenant",
    "SELECT max(s) FROM (SELECT sum(avg(n)) OVER () AS s FROM cells GROUP BY kind) m",
    "SELECT sum(avg(n)) OVER () FROM cells GROUP BY kind UNION ALL SELECT 1",
    "SELECT sum(avg(n)) OVER () FROM cells WHERE tenant = 1 GROUP BY kind",
    "SELECT cell, avg(n) OVER (PARTITION BY tenant ORDER BY cell ROWS 2 PRECEDING) FROM cells",
    "SELECT cell, avg(n) OVER w, min(f) OVER w FROM cells WINDOW w AS (PARTITION BY kind)",
    "SELECT name, avg(n) FROM cells JOIN kinds USING (kind) GROUP BY name",
    "SELECT avg(c.n) FROM cells c JOIN facts USING (tenant, cell)",
    "SELECT name, sum(n) FROM many JOIN kinds ON kind = cell GROUP BY name",
    "INSERT INTO local_means SELECT tenant % 2, percentile_disc(0.3) WITHIN GROUP (ORDER BY n) "
    "FROM many GROUP BY 1 RETURNING *",
    "SELECT max(mean) FROM (SELECT avg(n) AS mean FROM cells GROUP BY kind) m",
    "SELECT max(mean) FROM (SELECT avg(n) AS mean FROM cells GROUP BY tenant) m",
    "SELECT avg(n) FROM (SELECT combine(n) AS n FROM cells GROUP BY kind) m",
    "SELECT count(*) FROM cells WHERE avg_of(n) > (SELECT avg(n) FROM cells)",
    "SELECT kind, (SELECT avg(n) FROM cells) FROM local_kinds",
    "SELECT avg(n) FROM cells WHERE kind = 1 UNION ALL SELECT min(n) FROM cells",
    "WITH m AS (SELECT kind, avg(n) FROM cells GROUP BY kind) TABLE m",
    "WITH c AS (SELECT * FROM cells WHERE cell > 5) SELECT avg(n) FROM c",
    "WITH c AS MATERIALIZED (SELECT * FROM cells WHERE cell > 5) SELECT avg(n) FROM c",
    "TABLE by_kind",
    "SELECT avg(n) FROM early",
    "SELECT mean_of_kind(kind) FROM local_kinds, generate_series(1, 2)",
    "SELECT count(*) FROM cells WHERE avg_of(n) > mean_of_kind(1)",
    "SELECT avg(n), min(f) FROM cells WHERE tenant = 3",
    "SELECT avg(n), min(f) FROM early WHERE tenant = 3",
    "SELECT kind, avg(n), min(f) FROM everywhere GROUP BY ROLLUP (kind)",
    "SELECT tenant, avg(n) FROM kinds JOIN cells USING (kind) LEFT JOIN means USING (tenant) "
    "GROUP BY tenant",
    "SELECT avg(n), median(nt) FROM cells LEFT JOIN kinds USING (kind)",
    "SELECT sum(n) FROM cells LEFT JOIN kinds USING (kind)",
    "SELECT summarize(DISTINCT n), tally(DISTINCT t), summarize(f ORDER BY i) FROM facts",
    "SELECT cell, summarize(n) FILTER (WHERE i > 500), count(DISTINCT t) FROM facts GROUP BY cell",
    "INSERT INTO means SELECT kind, avg(n) FROM cells GROUP BY kind RETURNING *",
    "INSERT INTO means SELECT tenant, avg(n) FROM cells GROUP BY tenant RETURNING *",
    "INSERT INTO local_means SELECT tenant, avg(n) FROM cells GROUP BY tenant RETURNING *",
    "INSERT INTO local_means SELECT 1, max(avg) FROM by_kind RETURNING *",
    "MERGE INTO means USING (SELECT kind, avg(n) FROM cells GROUP BY kind) m ON tenant = kind "
    "WHEN NOT MATCHED THEN INSERT VALUES (kind, avg); TABLE means",
    "WITH i AS (INSERT INTO local_means SELECT 1, avg(n) FROM cells RETURNING *) TABLE i",
    "UPDATE kinds SET name = (SELECT avg(n) FROM cells) RETURNING *",
    "CREATE TABLE made AS SELECT avg(n) FROM cells; TABLE made",
    "CREATE MATERIALIZED VIEW made AS SELECT avg(n) FROM cells; TABLE made",
    "DECLARE c CURSOR FOR SELECT avg(n) FROM cells; FETCH ALL c",
]

# For a session that has the library. In most, several calls read one state.
LATER_SHAPES = [
    "SELECT tenant, avg(n), min(n), percentile(nt, 0.9), median(nt) FROM cells GROUP BY tenant",
    "SELECT kind, avg(n), min(n), length(string_agg('a', '')) FROM cells GROUP BY kind",
    "SELECT kind, avg(n), min(n), count(DISTINCT cell) FROM cells GROUP BY kind "
    "HAVING max(n) > 0 ORDER BY stddev(n) LIMIT 2",
    "SELECT CASE WHEN false THEN avg(n) END, min(n), max(n) FROM cells",
    "SELECT round(avg(n), NULL), min(n), max(n) FROM cells LEFT JOIN kinds USING (kind)",
    "SELECT CASE WHEN false THEN avg(n) END, min(n), max(n) FROM cells "
    "WHERE kind IN (SELECT kind FROM kinds)",
    "SELECT avg(n), min(n) FILTER (WHERE kind = 1), max(n) FILTER (WHERE kind = 1), max(n), "
    "avg(f), min(f) FROM cells",
    "SELECT tally(t::varchar), tally(t::varchar), summarize(1.50), summarize(1.50), "
    "tally(NULL::int), tally(NULL::int) FROM facts",
    "SELECT avg(n + (SELECT combine(n) FROM cells)), min(n + (SELECT combine(n) FROM cells)) "
    "FROM cells",
    "SELECT percentile(nt, 0.5) FILTER (WHERE random() < 2), avg(n) FROM cells",
    "SELECT percentile(nt, (SELECT max(kind) / 10.0 FROM cells)) FROM cells",
    "SELECT percentile(nt, kind) FILTER (WHERE kind = 1), "
    "percentile(nt, kind) FILTER (WHERE kind = 9) FROM cells",
    "SELECT kind, max(percentile(nt, kind / 10.0)) OVER (), sum(total_count(n)) OVER () "
    "FROM cells GROUP BY kind",
    "SELECT kind, sum(avg(n)) OVER (), max(min(n)) OVER (ORDER BY max(n), kind), avg(n) "
    "FROM cells GROUP BY kind",
    "SELECT tenant, sum(avg(n)) OVER (), max(min(n)) OVER (ORDER BY max(n), tenant), avg(n) "
    "FROM cells GROUP BY tenant",
    "SELECT i, c.* FROM facts f, LATERAL (SELECT avg(n), percentile(nt, f.i / 100.0) FROM cells "
    "WHERE tenant = f.tenant) c WHERE i < 20",
    "SELECT kind, avg(n), min(n) FROM (SELECT kind, combine(n) AS n FROM cells GROUP BY kind) k "
    "GROUP BY ROLLUP (kind)",
    "SELECT kind, e.* FROM (SELECT kind, combine(tt) FROM cells GROUP BY kind) k, "
    "tally_entries(combine) e",
    "SELECT cell, avg(n), min(n), combine(tt), total_count(p) FROM cells WHERE cell > 99 "
    "GROUP BY cell",
    "SELECT avg(n), min(n), percentile(nt, kind) FROM cells WHERE false",
    "SELECT avg(n), min(n) FROM cells GROUP BY n",
    "SELECT DISTINCT combine(n), combine(n) FROM cells GROUP BY kind",
    "SELECT kind, avg(n), min(n) FROM cells GROUP BY kind ORDER BY kind LIMIT 2 OFFSET 1",
    "SELECT avg(n), min(n) FROM cells UNION SELECT avg(n), max(n) FROM cells GROUP BY kind",
    "SELECT avg(n), min(n) FROM everywhere JOIN local_kinds USING (kind)",
    "WITH d AS (DELETE FROM cells WHERE tenant = 1 RETURNING *) SELECT avg(n), min(n) FROM d",
    "SET LOCAL citus.enable_repartition_joins = on; "
    "SELECT c.kind, avg(c.n), min(c.n) FROM cells c JOIN facts f ON f.i = c.cell GROUP BY 1",
    "DECLARE c SCROLL CURSOR FOR SELECT kind, avg(n), min(n) FROM cells GROUP BY 1 ORDER BY 1; "
    "MOVE 3 c; FETCH BACKWARD 2 c",
    "CREATE MATERIALIZED VIEW made AS SELECT kind, avg(n), min(n) FROM cells GROUP BY 1; "
    "REFRESH MATERIALIZED VIEW made; SELECT *, pg_get_viewdef('made') FROM made",
    *("CREATE UNIQUE INDEX ON cells (tenant, cell); INSERT INTO cells (tenant, cell, kind, n, nt) "
      f"SELECT {keys}, count_of(summarize(n)), summarize(n), tally(n) FROM facts GROUP BY 1, 2 "
      "ON CONFLICT (tenant, cell) DO UPDATE SET n = cells.n + excluded.n; TABLE cells"
      for keys in ("tenant, cell", "cell % 9, i % 5")),
]

# Citus plans these from a copy that it takes before a library can be loaded on demand.
COPIED_EARLY = [
    "SELECT name, avg(n) FROM cells JOIN local_kinds USING (kind) GROUP BY name",
    "SELECT avg(n) FROM cells LEFT JOIN kinds USING (kind)",
    "SELECT sum(n), avg(n) FROM cells LEFT JOIN kinds USING (kind)",
    "SELECT kind FROM cells LEFT JOIN kinds USING (kind) GROUP BY kind HAVING max(f) > 0",
    "SELECT avg(n) FROM (SELECT combine(n) AS n FROM cells GROUP BY tenant) m",
    "SELECT avg(n) FROM (TABLE cells UNION ALL TABLE cells) twice",
    "SELECT avg(n) FROM cells WHERE kind IN (SELECT kind FROM kinds WHERE name = 'k1')",
    "SELECT kind FROM cells GROUP BY kind HAVING avg(n) > (SELECT avg(n) FROM cells)",
    "INSERT INTO local_means SELECT kind, avg(n) FROM cells GROUP BY kind RETURNING *",
    "SELECT max(avg(n)) OVER () FROM cells LEFT JOIN kinds USING (kind) GROUP BY kind",
    "SELECT max(median(nt)) OVER () FROM cells LEFT JOIN kinds USING (kind) GROUP BY kind",
    "INSERT INTO local_means SELECT kind, avg(combine(n)) OVER () FROM cells GROUP BY 1 "
    "RETURNING *",
]


@pytest.fixture(scope="module")
def nodes():
    """A coordinator and two workers, which reach each other by their sockets."""
    if not installation().has_extension("citus"):
        pytest.skip("this installation does not have Citus")
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(Server(preload=False, settings=CITUS)) for _ in range(3)]
        citus.prepare(servers)
        create_distributed_database(servers, "latest")
        create_distributed_database(servers, "released", version="0.1.0")
        yield servers


def create_distributed_database(servers, name, version=None):
    with citus.create_database(servers, name, version=version) as db:
        for step in (TABLES, DISTRIBUTE, VIEWS):
            db.execute(step)


@pytest.fixture(scope="module", params=LOADINGS)
def loading(request, nodes):
    for server in nodes:
        server.configure(LOADINGS[request.param])
    return request.param


@pytest.fixture(params=["latest", "released"])
def connect(request, nodes, loading):
    """Opens a new session, by default on the coordinator."""
    def session(node=0):
        db = nodes[node].connect(request.param)
        if request.param == "released" and loading == "on demand":
            db.execute("LOAD 'partials'")
        return db
    return session


@pytest.fixture(scope="module")
def plain(nodes, server):
    """The same tables without Citus."""
    with fresh_database(server) as db:
        db.execute(f"{TABLES}; {VIEWS}")
        yield db


def answer(db, sql):
    """The rows of the last statement, whose work is then undone."""
    with db.connection.transaction(force_rollback=True):
        *setup, query = sql.split("; ")
        for statement in setup:
            db.execute(statement)
        return Counter(db.text_rows(query))


def calls(db):
    """A call of each aggregate that users have, with the table that it reads."""
    for name, types in db.rows("""
            SELECT proname, proargtypes::regtype[]::text[] FROM pg_proc
            WHERE prokind = 'a' AND pronamespace = 'public'::regnamespace
                AND proname NOT LIKE 'partials%'"""):
        if types[0] in STATES:
            arguments = [STATES[types[0]], *(PARAMETERS[other] for other in types[1:])]
            yield f"{name}({', '.join(arguments)})", "cells"
        else:
            yield f"{name}({', '.join(VALUES[each] for each in types)})", "facts"


def test_the_average_is_that_of_the_values(connect):
    with connect() as db:
        assert db.text_rows("SELECT avg(n), min(n), max(v), sum(v) FROM cells") == \
            db.text_rows("SELECT avg(n), min(n), max(v), sum(v) FROM facts")


def test_every_aggregate(connect, plain):
    every = list(calls(plain))
    assert {("avg(f)", "cells"), ("corr(p)", "cells"), ("tally(u)", "facts")} <= set(every)
    with connect() as db:
        # Each is alone, since one that Citus does not know keeps it from splitting the others.
        for call, table in every:
            sql = f"SELECT cell % 2, {call} FROM {table} GROUP BY 1"
            assert answer(db, sql) == answer(plain, sql), sql


def rows_from_workers(db, sql):
    (scan,) = db.explain(sql, analyze=True).nodes("Citus Adaptive")
    return scan["Actual Rows"]


def bytes_from_workers(db, sql):
    return int(re.search(r"from nodes: (\d+) bytes", db.explain_text(sql, "ANALYZE, VERBOSE"))[1])


def test_a_shard_sends_one_row_for_each_group(nodes, loading, plain):
    with nodes[0].connect("latest") as db:
        db.execute("LOAD 'partials'")
        for call, table in calls(plain):
            groups = db.value(f"""SELECT count(*) FROM (
                SELECT DISTINCT get_shard_id_for_distribution_column('{table}', tenant), cell % 2
                FROM (SELECT tenant, cell FROM {table} OFFSET 0) gathered) pairs""")
            rows = db.value(f"SELECT count(*) FROM {table}")
            assert groups <= 8 < rows
            assert rows_from_workers(db, f"SELECT cell % 2, {call} FROM {table} GROUP BY 1") == \
                (rows if call.startswith("combine_once") else groups), call


@pytest.mark.parametrize("sql", [
    "SELECT kind, avg(n), median(nt), total_count(f) FROM cells GROUP BY kind",
    "SELECT avg(n ORDER BY cell), sum(n ORDER BY kind), percentile(nt, 0.5 ORDER BY cell), "
    "total_count(n ORDER BY cell) FROM cells",
    "SELECT summarize(n ORDER BY n), summarize_pair(f, i ORDER BY i, t) FROM facts",
    "SELECT kind, percentile(nt, nullif(kind, 1) / 10.0), percentile_discrete(tt, kind / 5.0), "
    "percentiles(nt, ARRAY[kind / 10.0, NULL, 1]) FROM cells GROUP BY kind",
    "SELECT percentile(nt, (SELECT max(kind) / 10.0 FROM kinds)) "
    "FILTER (WHERE kind IN (SELECT kind FROM kinds WHERE name = 'k1')) FROM cells",
    "SELECT avg(n) FROM (SELECT combine_once(n, cell::bigint) AS n FROM cells GROUP BY tenant) t",
    "SELECT max(median) FROM (SELECT median(nt) FROM cells GROUP BY kind) k",
    "INSERT INTO means SELECT kind, median(nt) FROM cells GROUP BY kind RETURNING *"])
def test_splitting_needs_no_gathering(nodes, loading, plain, sql):
    with nodes[0].connect("latest") as db:
        db.execute("LOAD 'partials'; SET citus.coordinator_aggregation_strategy = disabled")
        assert answer(db, sql) == answer(plain, sql)


@pytest.mark.parametrize("one, several, table", [
    ("median(nt)", "median(nt), most_common(nt), combine(nt)", "cells"),
    ("tally(n)", "median_of(tally(n)), percentile_of(tally(n), 0.9)", "facts"),
    ("summarize_pair(f, i)", "corr_of(summarize_pair(f, i)), summarize_pair(f, i)", "facts")])
def test_a_state_is_sent_and_merged_once(nodes, loading, plain, one, several, table):
    alone, together = (f"SELECT cell % 2, {outputs} FROM {table} GROUP BY 1"
                       for outputs in (one, several))
    with nodes[0].connect("latest") as db:
        db.execute("LOAD 'partials'")
        assert answer(db, together) == answer(plain, together)
        assert loading == "on demand" or bytes_from_workers(db, together) == \
            bytes_from_workers(db, alone)
        merges = re.findall(r"\bcombine\(\((remote_scan\.\w+)\)::", db.explain_text(together))
        assert len(merges) > 1 and len(set(merges)) == 1


def test_a_fraction_may_be_a_parameter(connect, plain):
    sql = "SELECT kind, percentile(nt, {}), median(nt) FROM cells GROUP BY kind"
    with connect() as db:
        db.execute(f"PREPARE rank(float8) AS {sql.format('$1')}")
        for tenths in range(8):
            assert answer(db, f"EXECUTE rank(0.{tenths})") == \
                answer(plain, sql.format(f"0.{tenths}"))


@pytest.mark.parametrize("sql", [
    "SELECT percentile(nt, 2) FROM cells",
    "SELECT percentile(nt, kind / 10.0) FROM cells",
    "SELECT percentile(nt, nullif(kind, 1) * 0) FROM cells",
    "SELECT percentile(nt, kind) FROM cells WHERE kind = 2",
    "SELECT percentiles(nt, ARRAY[kind / 10.0]) FROM cells",
    "SELECT tally(t COLLATE caseless), tally(t COLLATE caseless) FROM facts",
    "SELECT combine_once(n, 1::bigint) FROM cells",
    "SELECT tally(t COLLATE caseless) FROM facts"])
def test_errors_are_those_of_one_server(connect, plain, sql):
    with connect() as db:
        db.execute("LOAD 'partials'")
        assert db.error(sql).sqlstate == plain.error(sql).sqlstate
        assert db.error(sql).message_hint == plain.error(sql).message_hint


@pytest.mark.parametrize("name", ["avg", "sum", "min", "max"])
def test_the_names_of_built_ins_in_a_first_query(connect, plain, name):
    for state in "nfv":
        sql = f"SELECT {name}({state}) FROM cells"
        with connect() as db:
            assert answer(db, sql) == answer(plain, sql), sql


@pytest.mark.parametrize("sql", SHAPES)
def test_shapes_in_a_first_query_and_later(connect, plain, sql):
    with connect() as db:
        assert answer(db, sql) == answer(db, sql) == answer(plain, sql)


def test_shapes_once_the_library_is_loaded(connect, plain):
    with connect() as db:
        db.execute("LOAD 'partials'")
        for sql in LATER_SHAPES:
            assert answer(db, sql) == answer(plain, sql), sql


@pytest.mark.parametrize("sql", COPIED_EARLY)
def test_a_query_that_is_out_of_reach_is_refused_once(connect, loading, plain, sql):
    with connect() as db:
        if loading == "on demand" and db.name == "latest":
            with pytest.raises(FeatureNotSupported, match=r"HINT: +(Write \w+_of|Aggregate in)"):
                db.execute(sql)
        assert answer(db, sql) == answer(plain, sql)


def test_a_worker_can_coordinate(connect, plain):
    sql = "SELECT kind, avg(n), max(n), min(f) FROM cells GROUP BY kind"
    with connect(node=1) as db:
        assert answer(db, sql) == answer(db, sql) == answer(plain, sql)


def test_the_extension_may_be_off_the_search_path(nodes, loading, plain):
    sql = """SELECT cell % 2, {0}avg(n), {0}min(n), {0}sum(n), {0}total_count(n),
                    {0}percentile(nt, cell % 2 * 0.5)
             FROM (SELECT tenant, cell, {0}summarize(n) AS n, {0}tally(n) AS nt
                   FROM facts GROUP BY 1, 2) cells GROUP BY 1"""
    with citus.create_database(nodes, f"apart_{loading.replace(' ', '_')}", extension=False) as db:
        db.execute("""CREATE SCHEMA "Far Off"; CREATE EXTENSION partials SCHEMA "Far Off";
                      CREATE TABLE facts (tenant int, cell int, n numeric);
                      SELECT create_distributed_table('facts', 'tenant', shard_count => 16)""")
        db.copy_rows("facts", plain.rows("SELECT tenant, cell, n FROM facts"))
        db.execute("LOAD 'partials'; SET citus.coordinator_aggregation_strategy = disabled")
        assert answer(db, sql.format('"Far Off".')) == answer(plain, sql.format(""))


@pytest.mark.parametrize("condition", ["kind = {}", "tenant = {}", "kind = 1"])
def test_prepared_statements(connect, plain, condition):
    sql = f"SELECT avg(n), min(n), max(f) FROM cells WHERE {condition}"
    with connect() as db:
        db.execute(f"PREPARE mean(int) AS {sql.format('$1')}")
        for value in range(8):
            assert answer(db, f"EXECUTE mean({value})") == answer(plain, sql.format(value))


def test_updating_the_extension_is_enough(nodes, loading, plain):
    name = f"updated_{loading.replace(' ', '_')}"
    create_distributed_database(nodes, name, version="0.1.0")
    with nodes[0].connect(name) as db:
        db.execute("ALTER EXTENSION partials UPDATE")
    for server in nodes[:2]:
        with server.connect(name) as db:
            assert answer(db, SHAPES[0]) == answer(plain, SHAPES[0])


def test_citus_cannot_be_loaded_second(nodes, make_server):
    """It would replace our hooks."""
    with pytest.raises(CommandFailed, match="Citus has to be loaded first"):
        make_server(settings={**CITUS, "shared_preload_libraries": "partials,citus"})


def test_views_and_local_plans_stay_as_written(connect):
    with connect() as db:
        db.execute("TABLE by_kind; CREATE TEMP TABLE local_cells AS TABLE cells")
        assert "combine" not in db.value("SELECT pg_get_viewdef('by_kind')")
        with db.settings(OFF):
            assert "Output: avg(n)" in db.explain_text("SELECT avg(n) FROM local_cells")


def test_shards_still_add_up_numeric_sums(connect):
    with connect() as db:
        assert "SELECT public.sum(n)" in db.explain_text("SELECT sum(n) FROM cells")


def test_execute_is_needed_on_the_aggregate_that_was_written(connect):
    with connect() as db, db.connection.transaction(force_rollback=True):
        db.execute("""
            SET LOCAL citus.enable_ddl_propagation = off;
            CREATE ROLE ann; GRANT SELECT ON cells TO ann;
            REVOKE EXECUTE ON FUNCTION avg(numeric_summary) FROM PUBLIC; SET LOCAL ROLE ann""")
        assert db.error("SELECT avg(n) FROM cells").message_primary == \
            "permission denied for aggregate avg"


@pytest.mark.parametrize("function", [
    "partials_combine(numeric_summary)", "partials_numeric_summary_twin_final(numeric_summary)",
    "variance_of(numeric_summary)", "partials_tag(anyelement, integer)",
    "combine(numeric_summary)"])
def test_execute_is_not_needed_on_what_was_not_written(nodes, loading, plain, function):
    sql = "SELECT variance(n), stddev(n) FROM cells"
    with nodes[0].connect("latest") as db:
        db.execute("LOAD 'partials'; SET citus.multi_shard_modify_mode = sequential")
        db.execute("CREATE ROLE bob LOGIN; GRANT SELECT ON cells TO bob")
        try:
            assert answer(db, f"SET LOCAL citus.enable_ddl_propagation = off; "
                              f"REVOKE EXECUTE ON FUNCTION {function} FROM PUBLIC; "
                              f"SET LOCAL ROLE bob; {sql}") == answer(plain, sql)
        finally:
            db.execute("REVOKE SELECT ON cells FROM bob; DROP ROLE bob")


PERCENTILES = "SELECT tenant % 2, percentile_disc(0.3) WITHIN GROUP (ORDER BY n) FROM here"
STAR = "SELECT name, sum(n) FROM here JOIN local_kinds ON kind = cell GROUP BY name"


@pytest.mark.parametrize("node, sql", [
    ("Fused Scan", "SELECT d, count(*), sum(n), avg(i), max(n) FROM many GROUP BY d"),
    ("Fused Scan", "SELECT d, variance(n), summarize(f) FROM many WHERE tenant = 2 GROUP BY d"),
    ("Fused Scan", "SELECT tenant, percentile_cont(0.3) WITHIN GROUP (ORDER BY n), "
                   "count(DISTINCT d) FROM many GROUP BY tenant ORDER BY sum(i)"),
    ("Fused Scan", "WITH h AS MATERIALIZED (SELECT d, sum(n) FROM here GROUP BY d) "
                   "SELECT sum(sum) FROM h JOIN facts USING (d)"),
    ("Partials", "SELECT count(DISTINCT t), count(DISTINCT i), sum(n), max(d) FROM many"),
    ("Fused Scan", f"WITH s AS MATERIALIZED ({STAR}) SELECT * FROM s JOIN kinds USING (name)"),
    ("Fused Scan", f"SELECT count(*) FROM facts, ({STAR}) s WHERE n < s.sum"),
    ("Partials", f"{PERCENTILES} WHERE n > (SELECT avg(n) FROM cells) GROUP BY 1"),
    ("Partials", f"WITH p AS MATERIALIZED ({PERCENTILES} GROUP BY 1) TABLE p UNION TABLE means"),
    ("Partials", f"INSERT INTO means {PERCENTILES} GROUP BY 1 RETURNING *"),
    ("Fused Scan", "INSERT INTO means SELECT tenant, sum(n) FROM here GROUP BY 1 RETURNING *"),
])
def test_our_own_plans_on_workers_and_over_their_rows(connect, loading, plain, node, sql):
    with connect() as db, plain.settings(OFF):
        assert answer(db, sql) == answer(plain, sql)
        assert loading == "on demand" or f"Custom Scan ({node})" in db.explain_text(sql)


@pytest.fixture(scope="module")
def shop(nodes, loading, plain):
    """Sales on the workers, whose items are a reference table; and the same on a plain server."""
    if loading == "on demand":
        pytest.skip("a worker's session has our plans only once it has loaded the library")
    with (citus.create_database(nodes, f"shop_{loading}") as db,
          fresh_database(plain.server) as one):
        one.execute(SHOP.format(distribute=""))
        one.set(OFF)
        db.execute(SHOP.format(distribute="""
            SET citus.shard_count = 2;
            SELECT create_distributed_table('sales', 'id'), create_reference_table('items');"""))
        db.execute("""CREATE INDEX summary ON sales USING partials (region) INCLUDE (amount)
                      WITH (pages_per_range = 8)""")
        db.execute("VACUUM ANALYZE sales, items")
        yield db, one


def vacuum_wholly(db, table):
    """A snapshot of Citus's own daemon may keep new rows from being all-visible for a moment."""
    for _ in range(200):
        db.execute(f"VACUUM (INDEX_CLEANUP on) {table}")
        if set(db.column(f"""SELECT result FROM run_command_on_shards('{table}', $$
                SELECT relallvisible = relpages FROM pg_class WHERE oid = '%s'::regclass$$)
                """)) == {"t"}:
            return
        time.sleep(0.1)
    pytest.fail(f"{table} is not all-visible")


def on_a_worker(db, sql):
    """The plan of one shard's query, after it has run."""
    return db.explain_text(sql, "ANALYZE, VERBOSE, COSTS off").partition("Node: ")[2]


@pytest.mark.parametrize("outputs", [
    "avg(amount), max(item)", "summarize(amount)", "stddev_of(summarize(item::float8))",
    "avg_of(summarize(amount)), stddev_of(summarize(amount))",
    "summarize(amount) FILTER (WHERE item > 9)", "tally(item % 9)", "summarize_pair(amount, item)"])
def test_shards_are_fused(shop, outputs):
    db, one = shop
    sql = f"SELECT id % 3, {outputs} FROM sales GROUP BY 1"
    assert answer(db, sql) == answer(one, sql)
    plan = on_a_worker(db, sql)
    assert "Fused Scan" in plan and not re.search("worker_binary_partial_agg|partials_tag", plan)


@pytest.mark.parametrize("outputs", ["count(*), avg(amount)", "summarize(amount)"])
@pytest.mark.parametrize("rest", [
    "JOIN items i ON i.id = item GROUP BY kind",
    "LEFT JOIN items i ON i.id = item GROUP BY kind",
    "WHERE item IN (SELECT id FROM items WHERE kind = 'k1')"])
def test_shards_mirror_a_reference_table(shop, outputs, rest):
    db, one = shop
    sql = f"SELECT {outputs} FROM sales {rest}"
    assert answer(db, sql) == answer(one, sql)
    plan = on_a_worker(db, sql)
    assert "(mirrored)" in plan, plan


@pytest.mark.parametrize("outputs", ["count(*), avg(amount), max(amount)",
                                     "summarize(amount), stddev_of(summarize(amount))"])
def test_shards_answer_from_a_summary_index(shop, outputs):
    db, one = shop
    sql = f"SELECT region, {outputs} FROM sales GROUP BY region"

    def check(pattern):
        assert answer(db, sql) == answer(one, sql)
        plan = on_a_worker(db, sql)
        assert re.search(r"Summary Index: \S*summary_\d+", plan) and re.search(pattern, plan), plan

    vacuum_wholly(db, "sales")
    check(r"Ranges Read from Heap: 0")
    for each in shop:
        each.execute("UPDATE sales SET amount = amount + 1000 WHERE id < 20")
    check(r"Ranges Read from Heap: [1-9]")


def test_a_shard_on_the_node_that_is_asked(nodes, shop):
    db, one = shop
    sql = "SELECT region, summarize(amount), tally(item % 9) FROM sales WHERE id = 7 GROUP BY 1"
    for worker in nodes[1:]:
        with worker.connect(db.name) as local:
            assert answer(local, sql) == answer(one, sql)


def test_the_manual(nodes, loading):
    page = (CHECKOUT / "docs/citus.md").read_text()
    set_up, status = re.findall(r"^```sql\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    with citus.create_database(nodes, f"manual_{loading.replace(' ', '_')}", extension=False) as db:
        db.execute("SET citus.shard_count = 2")
        for statement in set_up.split(";\n")[:-1]:
            db.execute(statement)
        db.execute("INSERT INTO orders SELECT i, 'r', NULL, i FROM generate_series(1, 9000) i")
        vacuum_wholly(db, "orders")
        assert [covered for _, covered in db.rows(status)] == ["1", "1"]


def test_a_columnar_table_is_not_fused(connect, plain):
    sql = "SELECT d, count(*), sum(n), summarize(f) FROM {} GROUP BY d"
    with connect() as db:
        db.execute("CREATE EXTENSION IF NOT EXISTS citus_columnar")
        db.execute("CREATE TEMP TABLE stripes USING columnar AS TABLE many")
        assert answer(db, sql.format("stripes")) == answer(plain, sql.format("many"))
        assert "Fused Scan" not in db.explain_text(sql.format("stripes"))


def test_without_citus_the_plan_is_as_written(make_server):
    with make_server(preload=False).create_database() as db:
        db.execute(TABLES)
        with db.session() as first:
            assert "Output: avg(n)" in first.explain_text("SELECT avg(n) FROM cells")


def test_our_plan_nodes_begin_their_private_lists_with_a_node(db):
    """Citus follows that member as a pointer in every custom scan that it meets."""
    db.execute(TABLES)
    db.set({**SMALL_TABLES, "debug_print_plan": "on", "client_min_messages": "log"})
    plans = []
    db.connection.add_notice_handler(lambda notice: plans.append(notice.message_detail))
    db.execute("SELECT d, sum(n) FROM many GROUP BY d")
    presenter, fused_scan = sorted(re.findall(r":custom_private\s+\(\s*(.)", plans[-1]))
    assert (presenter, fused_scan) == ('"', "(")
