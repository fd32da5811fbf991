"""Unchanged SQL answered from a summary index, beside the fused scan."""
import contextlib
import itertools
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from bench.fused import duckdb_with
from bench.runner import STOCK, Action, Bench, Comparison, Contender, Query
from bench.upkeep import COLUMNS, INDEX, SIX, orders
from harness import Database

ROWS = 20_000_000
SHARDS = 4
NO_INDEX = {"partials.summary_index": "off"}

BY_REGION = "SELECT region, avg(amount) FROM orders GROUP BY region"
BY_MONTH = """SELECT date_trunc('month', placed), region, avg(amount), max(amount) FROM orders
              WHERE placed >= timestamptz '2026-01-01' - interval '200 days' GROUP BY 1, 2"""
BY_DAY = "SELECT date_trunc('day', placed), region, count(*), sum(amount) FROM orders GROUP BY 1, 2"
DAY_INDEX = """CREATE INDEX by_day ON orders USING partials
               (region, ((placed AT TIME ZONE 'Europe/Paris')::date)) INCLUDE (amount, placed)"""

#: As in docs/summary-index.md.
MANUAL_SETTINGS = [
    """ALTER TABLE orders SET (autovacuum_vacuum_insert_scale_factor = 0.005,
                               autovacuum_vacuum_scale_factor = 0.005)""",
    "ALTER SYSTEM SET autovacuum_naptime = '10s'"]
STREAM_SECONDS = 25
STREAM_ROWS_PER_SECOND = 10_000


def load(db: Database, rows: str) -> None:
    db.execute(f"SELECT setseed(0.25); INSERT INTO orders {rows}")
    db.execute("VACUUM ANALYZE orders")
    db.execute(INDEX.format("orders"))
    db.execute("CHECKPOINT")


def ranges_note(query: Query) -> dict[str, str]:
    with query.database.settings(query.settings):
        scans = query.database.explain(query.sql, analyze=True).nodes("Fused Scan")
    if not scans or "Summary Index" not in scans[0]:
        return {"note": "no index was used"}
    return {"ranges": "{Ranges Answered:,} answered, {Ranges Skipped:,} skipped, "
                      "{Ranges Read from Heap:,} read from the heap".format(**scans[0])}


def against_fused(bench: Bench, db: Database, name: str, sql: str,
                  settings: Mapping[str, object] = {}, *, at_least: float | None = None,
                  at_most: float | None = None, peers: Sequence[Contender] = (),
                  headline: bool = False) -> Comparison:
    ours = Query("with the index", db, sql, settings)
    return bench.compare(name, ours=ours, peers=peers, notes=ranges_note(ours), headline=headline,
                         baseline=Query("the fused scan", db, sql, {**settings, **NO_INDEX}),
                         at_least=at_least, at_most=at_most, seconds=bench.options.seconds / 4)


def fresh(bench: Bench, db: Database) -> None:
    duckdb = duckdb_with(bench, db, "orders")
    six = against_fused(bench, db, "six statistics by region, from a summary index", SIX,
                        at_least=50, peers=[duckdb.query(SIX, 1)] if duckdb else [], headline=True)
    if duckdb:
        bench.figure("six statistics by region", six.seconds["DuckDB"] / six.seconds[six.ours],
                     "times as fast as DuckDB", at_least=5, noise=six.noise)
        duckdb.close()
    against_fused(bench, db, "by month and region, the last 200 days, in New York", BY_MONTH,
                  {"TimeZone": "America/New_York"}, at_least=15)
    in_paris = {"TimeZone": "Europe/Paris"}
    against_fused(bench, db, "by day and region, with no day key", BY_DAY, in_paris, at_least=4)
    db.execute(DAY_INDEX)
    against_fused(bench, db, "by day and region, with a day key", BY_DAY, in_paris, at_least=30)
    db.execute("DROP INDEX by_day")


@contextlib.contextmanager
def stream(db: Database, rows: int) -> Iterator[None]:
    """Another session adds later orders, ten times a second."""
    stop = threading.Event()
    batch = STREAM_ROWS_PER_SECOND // 10

    def insert(session: Database) -> None:
        for first in itertools.count(session.value("SELECT max(id) + 1 FROM orders"), batch):
            session.execute(f"INSERT INTO orders {orders(first, first + batch - 1, rows)}")
            if stop.wait(0.1):
                return

    with db.session() as session, ThreadPoolExecutor(1) as thread:
        inserting = thread.submit(insert, session)
        try:
            yield
        finally:
            stop.set()
        inserting.result()


def streaming(bench: Bench, db: Database, rows: int) -> None:
    """No two runs see the same rows, so the comparisons around this one check the answers."""
    for statement in [*MANUAL_SETTINGS, "ALTER SYSTEM SET autovacuum = on",
                      "SELECT pg_reload_conf()"]:
        db.execute(statement)
    with stream(db, rows):
        bench.compare(
            f"about {STREAM_ROWS_PER_SECOND:,} new rows a second, under autovacuum",
            ours=Action("with the index", Query("", db, SIX).measure),
            baseline=Action("the fused scan", Query("", db, SIX, NO_INDEX).measure),
            seconds=STREAM_SECONDS * bench.options.scale)
    db.execute("ALTER TABLE orders SET (autovacuum_enabled = off)")


def stale(bench: Bench, db: Database, rows: int) -> None:
    db.execute(f"INSERT INTO orders {orders(rows + 1, rows + bench.rows(ROWS // 100), rows)}")
    against_fused(bench, db, "1% new rows and no vacuum", SIX, at_least=20)
    db.execute("VACUUM orders")
    streaming(bench, db, rows)
    db.execute("VACUUM orders")
    done = 0
    for count, remark, at_most in [(10, "", None), (1000, "", None),
                                   (100_000, ", which spoil every range", 1.1)]:
        more = bench.rows(count) - done
        db.execute(f"""UPDATE orders SET amount = amount + 1 WHERE ctid = ANY (ARRAY(
                           SELECT format('(%s,%s)', floor(random() * relpages),
                                         1 + floor(random() * reltuples / relpages))::tid
                           FROM pg_class, generate_series(1, {more}) WHERE relname = 'orders'))""")
        done += more
        against_fused(bench, db, f"{count:,} scattered updates{remark}", SIX, at_most=at_most)


def one_server(bench: Bench) -> None:
    db = bench.database()
    rows = bench.rows(ROWS)
    with bench.step("loading orders"):
        db.execute(f"CREATE TABLE orders ({COLUMNS})")
        load(db, orders(1, rows, rows))
    fresh(bench, db)
    stale(bench, db, rows)


def four_shards(bench: Bench) -> None:
    cluster = bench.cluster(SHARDS, extension=True,
                            options={"async_capable": "true", "fetch_size": 10000})
    share = bench.rows(ROWS // SHARDS)
    firsts = [number * share for number in range(SHARDS)]
    cluster.create_table("orders", COLUMNS, "RANGE (id)",
                         [f"FOR VALUES FROM ({first}) TO ({first + share})" for first in firsts])
    with bench.step("loading shards"), ThreadPoolExecutor(SHARDS) as threads:
        list(threads.map(load, cluster.shards,
                         [orders(first, first + share - 1, SHARDS * share) for first in firsts]))
    db = cluster.coordinator
    bench.compare("avg by region, over 4 shards with the index", at_least=300,
                  ours=Query("partials", db, BY_REGION), runs=min(bench.options.runs, 4),
                  baseline=Query("tuned postgres_fdw", db, BY_REGION,
                                 {**STOCK, "enable_partitionwise_aggregate": "on"}))


def run(bench: Bench) -> None:
    one_server(bench)
    four_shards(bench)
