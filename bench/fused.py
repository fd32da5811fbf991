"""Unchanged SQL on one server, with and without the fused scan."""
import shutil
from collections.abc import Mapping

from bench.runner import STOCK, Bench, Comparison, Query
from bench.runner.duckdb import DuckDB
from harness import Database

SALES = """id integer, store integer, product integer, day date, region text,
           amount numeric(12,2), weight double precision"""
LINEITEM = """
    l_orderkey bigint, l_partkey integer, l_suppkey integer, l_linenumber integer,
    l_quantity numeric(15,2), l_extendedprice numeric(15,2), l_discount numeric(15,2),
    l_tax numeric(15,2), l_returnflag char(1), l_linestatus char(1), l_shipdate date,
    l_commitdate date, l_receiptdate date, l_shipinstruct char(25), l_shipmode char(10),
    l_comment varchar(44)"""

EVENTS = """ts timestamptz, account integer, quantity integer, price integer, channel text,
            amount numeric(12,2)"""
DOCUMENTS = "amount numeric(12,2), properties jsonb"
ZONE = "America/New_York"

AVERAGE = "SELECT store, avg(amount) FROM sales GROUP BY store"
SIX = """SELECT store, count(amount), sum(amount), min(amount), max(amount), avg(amount),
                stddev(amount) FROM sales GROUP BY store"""
Q1 = """
    SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
           sum(l_extendedprice * (1 - l_discount)),
           sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
           avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
    FROM lineitem WHERE l_shipdate <= date '1998-12-01' - interval '90' day
    GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus"""
DISTINCT = "SELECT count(DISTINCT product) FROM sales"
DISTINCT_DAYS = "SELECT count(DISTINCT day) FROM sales"
MEDIAN = "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY amount) FROM sales"

#: Name, query and the least speed-up.
TARGETS = [
    ("avg(numeric), 100 groups", AVERAGE, 6),
    ("avg(float8), 100 groups", "SELECT store, avg(weight) FROM sales GROUP BY store", 4),
    ("a text key", "SELECT region, avg(amount) FROM sales GROUP BY region", 4),
    ("a date range", """SELECT store, avg(amount) FROM sales
                        WHERE day >= '2024-04-01' AND day < '2024-10-01' GROUP BY store""", 4),
    ("65,536 groups", "SELECT product, avg(amount) FROM sales GROUP BY product", 3),
    ("TPC-H Q1's shape", Q1, 4),
    ("count(DISTINCT), 65,536 values", DISTINCT, 3),
    ("median, 100,000 values", MEDIAN, 3),
]

#: The same for what reports contain. Events are in no order. Buckets are not selected, because
#: DuckDB prints them differently.
EXPRESSIONS = [
    ("by day, in a zone with daylight saving",
     "SELECT count(*), sum(amount) FROM events GROUP BY date_trunc('day', ts)", 7),
    ("by floor(epoch / 3600)", """SELECT count(*), sum(amount) FROM events
                                  GROUP BY floor(extract(epoch FROM ts) / 3600) * 3600""", 7),
    ("CASE and IN under an OR", """
        SELECT sum(CASE WHEN channel IN ('web', 'mobile') THEN amount ELSE 0 END) FROM events
        WHERE quantity > 5 OR price < 2000""", 4),
    ("integer arithmetic", """SELECT account % 100, sum(quantity * price + 1) FROM events
                              GROUP BY 1""", 5),
    ("by a jsonb field", """SELECT properties ->> 'country', sum(amount) FROM documents
                            GROUP BY 1""", 2.5),
]

#: Queries that leave the fused scan little to gain, and must lose nothing.
HARD_CASES = [
    ("count(*)", "SELECT count(*) FROM sales"),
    ("a computed key", """SELECT date_trunc('month', day::timestamp), count(*) FROM sales
                          GROUP BY 1"""),
    ("a computed argument", "SELECT store, sum(amount / 3) FROM sales GROUP BY store"),
    ("wide values in many groups", "SELECT product, max(amount / 3) FROM sales GROUP BY product"),
    ("a pattern that keeps no row", "SELECT sum(amount) FROM sales WHERE region LIKE '%z%'"),
    ("a unique key", """SELECT id, sum(amount) FROM sales WHERE id % 5 = 0 GROUP BY id
                        HAVING sum(amount) < 0"""),
]

TWO_PROCESSES = {"max_parallel_workers_per_gather": 1}


def sales_rows(count: int, first: int = 1) -> str:
    return f"""
        SELECT id, floor(random() * 100), floor(random() * 65536),
               date '2024-01-01' + floor(random() * 366)::integer,
               'region ' || floor(random() * 100), floor(random() * 100000) / 100, random() * 1000
        FROM generate_series({first}, {first + count - 1}) id"""


def lineitem_rows(count: int) -> str:
    return f"""
        SELECT id / 4, id % 200000, id % 10000, id % 7, quantity,
               quantity * (900 + floor(random() * 110000) / 100), floor(random() * 11) / 100,
               floor(random() * 9) / 100,
               CASE WHEN day > '1995-06-02' THEN 'N' WHEN random() < 0.5 THEN 'A' ELSE 'R' END,
               CASE WHEN day > '1995-06-17' THEN 'O' ELSE 'F' END, day, day + 30, day + 15,
               'DELIVER IN PERSON', 'TRUCK', repeat('x', 10 + id % 34)
        FROM (SELECT id, 1 + floor(random() * 50) AS quantity,
                     date '1992-01-02' + floor(random() * 2526)::integer AS day
              FROM generate_series(1, {count}) id) drawn"""


def event_rows(count: int) -> str:
    return f"""
        SELECT timestamptz '2024-01-01 00:00Z' + random() * interval '366 days',
               floor(random() * 100000), 1 + floor(random() * 10), floor(random() * 10000),
               (ARRAY['web', 'mobile', 'store', 'phone', 'partner'])[1 + floor(random() * 5)],
               floor(random() * 100000) / 100
        FROM generate_series(1, {count})"""


def document_rows(count: int) -> str:
    return f"""
        SELECT floor(random() * 100000) / 100,
               jsonb_build_object('id', id, 'country', 'country ' || floor(random() * 50),
                                  'returning', random() < 0.5, 'page', '/items/' || id % 1000)
        FROM generate_series(1, {count}) id"""


def load(db: Database, table: str, columns: str, rows: str) -> None:
    db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
    db.execute(f"SELECT setseed(0.5); INSERT INTO {table} {rows}")
    db.execute(f"VACUUM ANALYZE {table}")


def plan_note(query: Query, node: str, without_it: str) -> dict[str, str]:
    """Where the planner declines, a ratio shows only the machine's noise."""
    return {} if query.plan().nodes(node) else {"note": without_it}


def duckdb_with(bench: Bench, db: Database, *tables: str) -> DuckDB | None:
    program = shutil.which("duckdb")
    if not program:
        return None
    duckdb = bench.enter_context(DuckDB(program))
    with bench.step("loading DuckDB"):
        for table in tables:
            duckdb.copy_table(db, table)
    return duckdb


def one_server(bench: Bench) -> None:
    db = bench.database()
    rows = bench.rows(5_000_000)
    with bench.step("loading"):
        load(db, "sales", SALES, sales_rows(rows))
        load(db, "few_sales", SALES, sales_rows(rows // 10))
        load(db, "lineitem", LINEITEM, lineitem_rows(rows))
        db.execute("CHECKPOINT")
    duckdb = duckdb_with(bench, db, "sales", "lineitem")

    def against_stock(name: str, sql: str, at_least: float | None,
                      settings: Mapping[str, object] = {}) -> Comparison:
        threads = 2 if settings else 1
        # DuckDB cuts a median of prices to whole cents.
        tolerance = 1e-4 if sql == MEDIAN else 0
        return bench.compare(
            name, ours=Query("partials", db, sql, settings),
            baseline=Query("stock", db, sql, {**settings, **STOCK}),
            peers=[duckdb.query(sql, threads, tolerance)] if duckdb else [], at_least=at_least,
            headline=threads == 1 and sql in (SIX, Q1))

    six = against_stock("six statistics, 100 groups", SIX, 12)
    if duckdb:
        bench.figure("six statistics", six.seconds["partials"] / six.seconds["DuckDB"],
                     "times DuckDB's time")
    for name, sql, at_least in TARGETS:
        against_stock(name, sql, at_least)

    for name, sql, gain in [("six statistics", SIX, 1.7),
                            ("count(DISTINCT), 366 values", DISTINCT_DAYS, None),
                            ("count(DISTINCT), 65,536 values", DISTINCT, None),
                            ("median, 100,000 values", MEDIAN, None)]:
        against_stock(f"{name}, two processes each", sql, None, TWO_PROCESSES)
        parallel = Query("two processes", db, sql, TWO_PROCESSES)
        bench.compare(f"{name}, two processes against one", at_least=gain, ours=parallel,
                      baseline=Query("one process", db, sql),
                      notes=plan_note(parallel, "Gather", "no worker was planned"))
    bench.compare("ten times the rows", ours=Query("all rows", db, SIX, expected=SIX), at_most=11,
                  baseline=Query("a tenth", db, SIX.replace("sales", "few_sales")))
    for name, sql in HARD_CASES:
        ours = Query("partials", db, sql)
        bench.compare(f"hard case: {name}", ours=ours, at_most=1.05,
                      baseline=Query("stock", db, sql, STOCK),
                      notes=plan_note(ours, "Custom Scan", "both ran stock's plan"))


def expressions(bench: Bench) -> None:
    db = bench.database()
    rows = bench.rows(5_000_000)
    with bench.step("loading events"):
        load(db, "events", EVENTS, event_rows(rows))
        load(db, "documents", DOCUMENTS, document_rows(rows))
        db.execute("CHECKPOINT")
    duckdb = duckdb_with(bench, db, "events", "documents")
    if duckdb:
        duckdb.execute(f"SET TimeZone = '{ZONE}'")
    in_zone = {"TimeZone": ZONE}
    for name, sql, at_least in EXPRESSIONS:
        bench.compare(name, ours=Query("partials", db, sql, in_zone),
                      baseline=Query("stock", db, sql, {**in_zone, **STOCK}),
                      peers=[duckdb.query(sql, 1)] if duckdb else [], at_least=at_least)


def four_shards(bench: Bench) -> None:
    cluster = bench.cluster(4, extension=True, options={"async_capable": "true",
                                                        "fetch_size": 10000})
    share = bench.rows(5_000_000 // 4)
    cluster.create_table("sales", SALES, "RANGE (id)", [
        f"FOR VALUES FROM ({number * share}) TO ({(number + 1) * share})" for number in range(4)])
    with bench.step("loading shards"):
        for number, shard in enumerate(cluster.shards):
            load(shard, "sales", SALES, sales_rows(share, first=number * share))
        cluster.coordinator.execute("ANALYZE sales")
    db = cluster.coordinator
    tuned: dict[str, object] = {**STOCK, "enable_partitionwise_aggregate": "on"}
    bench.compare("avg over 4 shards that have the library, 100 groups", at_least=20,
                  ours=Query("partials", db, AVERAGE),
                  baseline=Query("tuned postgres_fdw", db, AVERAGE, tuned))


def run(bench: Bench) -> None:
    one_server(bench)
    expressions(bench)
    four_shards(bench)
