"""A million groups or distinct values: on one core, on two, and over shards."""
import shutil
from collections.abc import Mapping

from bench.fused import TWO_PROCESSES, load, plan_note
from bench.pushdown import SHARDS, TUNED
from bench.runner import STOCK, Bench, Query
from bench.runner.duckdb import DuckDB

ORDERS = "id integer, customer integer, email text, amount numeric(12,2)"

TOP = "SELECT customer, sum(amount) FROM orders GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10"
DISTINCT = "SELECT count(DISTINCT customer) FROM orders"

#: Name, query, the least speed-up on one core, and the least gain from a second process.
WORK = [
    ("top 10 of a million groups", TOP, 3, 1.4),
    ("distinct count of a million values", DISTINCT, None, 1.4),
    ("top 10 of a million text keys", TOP.replace("customer", "email"), None, None),
    ("top 10 of a million groups that must be merged",
     TOP.replace("sum(amount)", "sum(amount), bit_or(id)"), None, None),
]


def order_rows(count: int, customers: int, first_customer: int = 0) -> str:
    return f"""
        SELECT id, customer, 'user' || customer || '@example.com', floor(random() * 100000) / 100
        FROM (SELECT id, {first_customer} + floor(random() * {customers})::integer AS customer
              FROM generate_series(1, {count}) id) drawn"""


def one_server(bench: Bench) -> None:
    db = bench.database()
    with bench.step("loading"):
        load(db, "orders", ORDERS, order_rows(bench.rows(5_000_000), bench.rows(1_000_000)))
        db.execute("CHECKPOINT")
    program = shutil.which("duckdb")
    duckdb = bench.enter_context(DuckDB(program)) if program else None
    if duckdb:
        with bench.step("loading DuckDB"):
            duckdb.copy_table(db, "orders")

    def against_stock(name: str, sql: str, at_least: float | None,
                      settings: Mapping[str, object] = {}) -> None:
        ours = Query("partials", db, sql, settings)
        bench.compare(name, ours=ours, baseline=Query("stock", db, sql, {**settings, **STOCK}),
                      peers=[duckdb.query(sql, 2 if settings else 1)] if duckdb else [],
                      at_least=at_least, notes=plan_note(ours, "Partials", "both ran stock's plan"))

    for name, sql, on_one_core, from_two in WORK:
        against_stock(name, sql, on_one_core)
        if from_two:
            against_stock(f"{name}, two processes each", sql, None, TWO_PROCESSES)
        parallel = Query("two processes", db, sql, TWO_PROCESSES)
        bench.compare(f"{name}, two processes against one", at_least=from_two, ours=parallel,
                      baseline=Query("one process", db, sql),
                      notes=plan_note(parallel, "Gather", "no worker was planned"))


def four_shards(bench: Bench) -> None:
    cluster = bench.cluster(SHARDS, extension=True, options=TUNED)
    share = bench.rows(1_500_000 // SHARDS)
    bounds = [f"FOR VALUES FROM ({n * share}) TO ({(n + 1) * share})" for n in range(SHARDS)]
    cluster.create_table("orders", ORDERS, "RANGE (customer)", bounds)
    with bench.step("loading shards"):
        for number, shard in enumerate(cluster.shards):
            load(shard, "orders", ORDERS,
                 order_rows(bench.rows(5_000_000 // SHARDS), share, number * share))
    db = cluster.coordinator
    tuned: dict[str, object] = {**STOCK, "enable_partitionwise_aggregate": "on"}
    # Stock sends each shard its whole aggregation, which the fused scan must not speed up there.
    db.execute(f"CREATE TABLE stock_orders ({ORDERS}) PARTITION BY RANGE (customer)")
    for number, shard in enumerate(cluster.shards):
        cluster.add_server(f"stock{number}", shard,
                           {**TUNED, "options": "-c partials.fused_scan=off"})
        db.execute(f"""CREATE FOREIGN TABLE stock_orders_{number} PARTITION OF stock_orders
                       {bounds[number]} SERVER stock{number} OPTIONS (table_name 'orders')""")
    db.execute("ANALYZE orders, stock_orders")
    bench.compare("top 10 of 1.5 million groups by the shard key, 4 shards with the library",
                  at_least=8, ours=Query("partials", db, TOP),
                  baseline=Query("stock, tuned", db, TOP.replace("orders", "stock_orders"), tuned))


def run(bench: Bench) -> None:
    one_server(bench)
    four_shards(bench)
