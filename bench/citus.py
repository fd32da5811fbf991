"""Citus with and without partials, and the aggregates that it splits against the usual ones."""
from bench.fused import TWO_PROCESSES
from bench.runner import STOCK, Bench, Query
from harness import Database, citus, installation

ROWS = 2_000_000
PRODUCTS = 50_000
SECONDS = 2
SHARDS = 8
LEAST_SPEED_OF_TWIN = 0.5

#: Two processes in all, as the plain server has that the states are compared with.
SETTINGS = {**citus.SETTINGS, "shared_preload_libraries": "citus, partials",
            "citus.shard_count": SHARDS, "citus.max_adaptive_executor_pool_size": 1}

BY_REGION = "SELECT region, {} FROM orders GROUP BY region"
AVERAGE = BY_REGION.format("avg(amount)")

#: Name, the query with partials, the query without if it differs, and what a worker's plan shows.
REPORTS = [
    ("grouped average", AVERAGE, None, "Fused Scan"),
    ("join to a reference table",
     """SELECT category, count(*), sum(amount) FROM orders JOIN products p ON p.id = product
        GROUP BY category""", None, "Join Routes"),
    ("standard deviation, by summarize", BY_REGION.format("stddev_of(summarize(amount))"),
     BY_REGION.format("stddev(amount)"), "Fused Scan"),
    ("median, by tally", BY_REGION.format("median_of(tally(quantity))"),
     BY_REGION.format("percentile_cont(0.5) WITHIN GROUP (ORDER BY quantity)"), "tally("),
]

#: Name, a call of an aggregate that has a twin, and the table that it reads.
TWINS = [("summarize", "summarize(amount)", "orders"), ("tally", "tally(quantity)", "orders"),
         ("combine of summaries", "combine(amount)", "cells"),
         ("combine of tallies", "combine(quantity)", "cells")]

STATES = [
    ("summarize", BY_REGION.format("summarize(amount)")),
    ("tally", BY_REGION.format("tally(quantity)")),
    ("four results of stored summaries",
     "SELECT region, avg(amount), stddev(amount), min(amount), max(amount) FROM cells GROUP BY 1"),
    ("median of stored tallies", "SELECT region, median(quantity) FROM cells GROUP BY region"),
    ("summarize, a row or two for each group and shard",
     f"SELECT id / {10 * SHARDS}, summarize(amount) FROM orders WHERE region = 0 GROUP BY 1"),
]


def load(bench: Bench, db: Database, *, distributed: bool, rollup: bool) -> None:
    products = bench.rows(PRODUCTS)
    db.execute("""CREATE TABLE orders (id integer, region integer, product integer,
                                       quantity integer, amount numeric(12,2));
                  CREATE TABLE products (id integer PRIMARY KEY, category text)""")
    if distributed:
        db.execute("""SELECT create_distributed_table('orders', 'product'),
                             create_reference_table('products')""")
    db.execute(f"""
        SELECT setseed(0.5);
        INSERT INTO orders
        SELECT id, floor(random() * 10), floor(random() * {products}), floor(random() * 1000),
               floor(random() * 100000)::integer * 0.01
        FROM generate_series(1, {bench.rows(ROWS)}) id;
        INSERT INTO products SELECT id, 'category ' || id % 20
        FROM generate_series(0, {products}) id""")
    if rollup:
        db.execute("""CREATE TABLE cells (product integer, region integer, amount numeric_summary,
                                          quantity numeric_tally)""")
        if distributed:
            db.execute("SELECT create_distributed_table('cells', 'product')")
        db.execute("""INSERT INTO cells SELECT product, region, summarize(amount), tally(quantity)
                      FROM orders GROUP BY product, region""")
    db.execute("VACUUM ANALYZE orders, products" + ", cells" * rollup)


def compare_with_citus_alone(bench: Bench, ours: Database, alone: Database, name: str, sql: str,
                             without: str | None, sign: str) -> None:
    bench.compare(name, ours=Query("with partials", ours, sql),
                  baseline=Query("Citus alone", alone, without or sql, STOCK),
                  seconds=SECONDS * bench.options.scale,
                  notes={} if sign in ours.explain_text(sql)
                  else {"note": "the workers ran stock's plan"})


def compare_twins(bench: Bench, plain: Database) -> None:
    """Without the fused scan, which would take a twin for its original."""
    for name, call, table in TWINS:
        twin, usual = (f"SELECT region, {prefix}{call} FROM {table} GROUP BY region"
                       for prefix in ("partials_", ""))
        bench.compare(f"twin of {name}, on one server", at_least=LEAST_SPEED_OF_TWIN,
                      ours=Query("twin", plain, twin, STOCK),
                      baseline=Query("the internal form", plain, usual, STOCK),
                      seconds=SECONDS * bench.options.scale)


def compare_splitting(bench: Bench, ours: Database, gathering: Database, plain: Database) -> None:
    for name, sql in STATES:
        one_server = Query("one server", plain, sql, TWO_PROCESSES)
        bench.compare(f"{name}, on Citus", at_least=LEAST_SPEED_OF_TWIN,
                      ours=Query("states sent", ours, sql),
                      baseline=Query("the internal form", gathering, sql), peers=[one_server],
                      oracle=one_server, seconds=SECONDS * bench.options.scale)


def run(bench: Bench) -> None:
    if not installation().has_extension("citus"):
        print("Skipped: this installation does not have Citus.")
        return
    servers = [bench.server(settings=SETTINGS) for _ in range(3)]
    citus.prepare(servers)
    ours = bench.enter_context(citus.create_database(servers, "with_partials"))
    alone = bench.enter_context(citus.create_database(servers, "alone", extension=False))
    # This release has no twins.
    gathering = bench.enter_context(citus.create_database(servers, "gathering", version="0.1.0"))
    plain = bench.database()
    with bench.step("loading"):
        load(bench, ours, distributed=True, rollup=True)
        load(bench, alone, distributed=True, rollup=False)
        load(bench, gathering, distributed=True, rollup=True)
        load(bench, plain, distributed=False, rollup=True)
    for report in REPORTS:
        compare_with_citus_alone(bench, ours, alone, *report)
    compare_splitting(bench, ours, gathering, plain)
    compare_twins(bench, plain)
    with bench.step("indexing"):
        ours.execute("CREATE INDEX ON orders USING partials (region) INCLUDE (amount)")
    compare_with_citus_alone(bench, ours, alone, "grouped average from a summary index", AVERAGE,
                             None, "Summary Index")
