"""Starts a coordinator and four shards, loads orders, and averages them in several ways."""
import argparse
import os
import signal
import statistics
import subprocess
from collections.abc import Mapping

from bench.runner import Query
from harness import Cluster, Database, Server
from harness.commands import CommandFailed, run_main
from harness.meter import bytes_from_shards
from harness.release import chosen_major

COLUMNS = "channel text, region text, day date, amount numeric(12,2)"
#: Each channel is a shard: its share of the orders, and its largest amount.
CHANNELS = {"web": (0.40, 120), "app": (0.32, 60), "store": (0.26, 200), "wholesale": (0.02, 5000)}
REPORT = "SELECT region, round(avg(amount), 4) AS avg FROM {}\nGROUP BY region ORDER BY region"
STOCK = {"partials.pushdown": "off", "partials.fused_scan": "off"}


def heading(text: str) -> None:
    print(f"\n== {text}\n", flush=True)


def psql(database: Database, *arguments: str) -> None:
    subprocess.run([database.server.program("psql"), "-X", "-d", database.dsn, *arguments],
                   check=True)


def show(database: Database, sql: str) -> None:
    print(f"{sql};\n", flush=True)
    psql(database, "--quiet", "--pset=footer=off", "--command", sql)


def start_cluster(orders: int) -> Cluster:
    settings = {"shared_buffers": "256MB", "max_parallel_workers_per_gather": 0}
    print("Building the extension and starting five throw-away servers ...", flush=True)
    cluster = Cluster(Server(settings=settings).create_database("shop"),
                      [Server(extension=False, settings=settings).create_database("shop")
                       for _ in CHANNELS])
    print(f"Loading {orders:,} orders, one sales channel to a shard ...", flush=True)
    cluster.create_table("orders", COLUMNS, "LIST (channel)",
                         [f"FOR VALUES IN ('{channel}')" for channel in CHANNELS])
    for shard, (channel, (share, largest)) in zip(cluster.shards, CHANNELS.items()):
        shard.execute(f"""
            SELECT setseed({share});
            INSERT INTO orders
            SELECT '{channel}', (ARRAY['east', 'north', 'south', 'west'])[1 + n % 4],
                   date '2025-01-01' + n % 365, 1 + random() * {largest} * (7 + n % 4) / 10
            FROM generate_series(1, {round(orders * share)}) AS n""")
        shard.execute("VACUUM ANALYZE orders")
    cluster.coordinator.execute("CREATE TABLE local_orders AS SELECT * FROM orders")
    cluster.coordinator.execute("VACUUM ANALYZE local_orders")
    return cluster


class Scoreboard:
    """Ways to one answer. Each is checked against stock PostgreSQL on a single table."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.database = cluster.coordinator
        with self.database.settings(STOCK):
            self.truth = self.database.text_rows(REPORT.format("local_orders"))
        self.lines = [f"{'':44}{'east':>10}{'rows moved':>12}{'bytes moved':>13}{'time':>11}"]

    def add(self, label: str, sql: str, settings: Mapping[str, object] = {},
            exact: bool = True) -> None:
        with self.database.settings(settings):
            rows = self.database.explain(sql, analyze=True).rows_from_shards
            size = bytes_from_shards(self.cluster, sql) if rows else 0
            answer = self.database.text_rows(sql)
        if exact and answer != self.truth:
            raise CommandFailed(f"{label}: {answer} should have been {self.truth}")
        query = Query(label, self.database, sql, settings)
        seconds = statistics.median(query.measure() for _ in range(3))
        self.lines.append(f"{label:44}{answer[0][1]:>10}{rows:12,}{size:13,}"
                          f"{seconds * 1000:8,.1f} ms  {'exact' if exact else 'WRONG'}")


def average_of_averages(board: Scoreboard) -> None:
    heading("The tempting short cut: average the shards' averages. It is wrong.")
    sql = REPORT.format("(\n  SELECT region, avg(amount) AS amount FROM orders "
                        "GROUP BY channel, region) AS per_shard")
    show(board.database, sql)
    board.add("Average of the shards' averages", sql, exact=False)


def shards(board: Scoreboard) -> None:
    heading("Unchanged SQL over shards, which have nothing installed")
    database, sql = board.database, REPORT.format("orders")
    show(database, sql)
    print("The coordinator has shared_preload_libraries = 'partials' (LOAD 'partials' works too),"
          f"\nso each shard is asked for totals:\n\n  {database.explain(sql).remote_sql[0]}\n\n"
          "With partials.pushdown = off, it is asked for every row:\n")
    with database.settings(STOCK):
        print(f"  {database.explain(sql).remote_sql[0]}\n\nTiming both ...", flush=True)
    board.add("Shards, stock postgres_fdw", sql, STOCK)
    for number in range(len(CHANNELS)):
        database.execute(f"ALTER SERVER shard{number} "
                         "OPTIONS (async_capable 'true', fetch_size '10000')")
    board.add("Shards, stock with async and large fetches", sql, STOCK)
    board.add("Shards, partials", sql, {"partials.pushdown": "require"})

    heading("What cannot be split says why")
    show(database, "SELECT shard, pushed, reason FROM partials_explain(\n"
                   "  'SELECT string_agg(region, '','' ORDER BY day) FROM orders')")


def join(board: Scoreboard) -> None:
    heading("A join to a table that only the coordinator has")
    database = board.database
    show(database, "CREATE TABLE regions AS SELECT left(name, 1) AS code, name\n"
                   "FROM unnest(ARRAY['east', 'north', 'south', 'west']) name")
    sql = REPORT.replace("region", "name").format("orders JOIN regions ON code = left(region, 1)")
    show(database, sql)
    route = database.explain(sql).routes["regions"]
    print(f"The shards still send totals, and those are joined. EXPLAIN says: regions ({route}).")
    board.add("Shards joined to a local table, stock", sql, STOCK)
    board.add("Shards joined to a local table, partials", sql, {"partials.pushdown": "require"})


def workers(board: Scoreboard) -> None:
    heading("Parallel workers on one table: each builds a state, and the states merge exactly")
    parallel = {"max_parallel_workers_per_gather": 2, "min_parallel_table_scan_size": 0,
                "parallel_setup_cost": 0}
    sql = REPORT.format("local_orders").replace("avg(amount)", "avg_of(summarize(amount))")
    show(board.database, "SELECT summarize(amount) FROM local_orders")
    with board.database.settings(parallel):
        launched = board.database.explain(sql, analyze=True).workers_launched
    board.add(f"One table, {launched} workers, stock", REPORT.format("local_orders"),
              {**parallel, **STOCK})
    board.add(f"One table, {launched} workers, summarize", sql, parallel)


def summary_index(board: Scoreboard) -> None:
    heading("A summary index answers the same SQL from states, and is never stale")
    database, sql = board.database, REPORT.format("local_orders")
    board.add("One table, stock", sql, STOCK)
    board.add("One table, fused scan", sql)
    show(database, "CREATE INDEX ON local_orders USING partials (region) INCLUDE (amount)")
    board.add("One table, summary index", sql)
    print("After an update, only the ranges of pages that it touched are read from the table:\n")
    database.execute("UPDATE local_orders SET amount = amount WHERE ctid = '(0,1)'")
    show(database, f"EXPLAIN (ANALYZE, COSTS off, TIMING off)\n{sql}")
    board.add("One table, summary index, after an update", sql)


def rollup(board: Scoreboard) -> None:
    heading("A rollup of states answers as if over the orders")
    show(board.database, "CREATE TABLE daily AS\n"
         "SELECT region, day, summarize(amount) AS amount FROM local_orders GROUP BY region, day")
    show(board.database, "SELECT region, total_count(amount), round(avg(amount), 4) AS avg,\n"
         "       round(stddev(amount), 4) AS stddev, max(amount)\n"
         "FROM daily GROUP BY region ORDER BY region")
    board.add("Daily rollup of states", REPORT.format("daily"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--psql", action="store_true", help="then leave a psql prompt open on it")
    parser.add_argument("--orders", type=int, default=1_000_000, help="default: %(default)s")
    parser.add_argument("--pg", type=int, default=chosen_major(), help="PostgreSQL version")
    arguments = parser.parse_args()
    if arguments.orders < 1000:
        parser.error("--orders must be at least 1000")
    os.environ["PARTIALS_PG"] = str(arguments.pg)

    board = Scoreboard(start_cluster(arguments.orders))
    for act in (average_of_averages, shards, join, workers, summary_index, rollup):
        act(board)
    heading("The average order, every way")
    print("\n".join(board.lines))
    if arguments.psql:
        heading("Try orders (sharded), local_orders and daily. \\q removes the servers.")
        # At the prompt, Ctrl-C cancels a query and must not end the demo.
        signal.signal(signal.SIGINT, lambda *_: None)
        psql(board.database)


if __name__ == "__main__":
    run_main(main)
