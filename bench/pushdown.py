"""Unchanged SQL over four postgres_fdw shards, beside stock PostgreSQL."""
import functools
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.runner import STOCK, Action, Bench, Contender, Query
from harness import Cluster, Database

SHARDS = 4
TUNED = {"async_capable": "true", "fetch_size": 10000}
MEDIAN = "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY amount) FROM {}"
DISTINCT = "SELECT count(DISTINCT customer) FROM {}"

# A hash scatters each column over the table, so that every shard holds every group.
ORDERS = {
    "id bigint": "n",
    "region integer": "abs(hashint8(n) % 100)",
    "customer integer": "hashint8(n + 1) & 65535",
    "skewed_region integer": "CASE WHEN n % 10 = 0 THEN abs(hashint8(n) % 100) ELSE 0 END",
    "skewed_customer integer": "CASE WHEN n % 10 = 0 THEN hashint8(n) & 65535 ELSE 0 END",
    "amount numeric(12,2)": "abs(hashint8(n + 2) % 100000) / 100.0",
    "placed timestamptz": "to_timestamp(1704067200 + abs(hashint8(n + 3) % 31622400))",
}
SPARSE = {"id bigint": "n", "pair bigint": "n / 2", "triple bigint": "n / 3",
          "five bigint": "n / 5", "amount numeric(12,2)": ORDERS["amount numeric(12,2)"]}


def select_rows(columns: Mapping[str, str], first: int, count: int) -> str:
    return (f"SELECT {', '.join(columns.values())} "
            f"FROM generate_series({first}::bigint, {first + count - 1}) n")


def load(cluster: Cluster, name: str, columns: Mapping[str, str], rows: int) -> None:
    """Makes `name` over servers with default options, and tuned_`name` over the same rows."""
    definition = ", ".join(columns)
    bounds = [f"FOR VALUES FROM ({n * rows}) TO ({(n + 1) * rows})" for n in range(SHARDS)]
    cluster.create_table(name, definition, "RANGE (id)", bounds)
    db = cluster.coordinator
    db.execute(f"CREATE TABLE tuned_{name} ({definition}) PARTITION BY RANGE (id)")
    for number, shard in enumerate(cluster.shards):
        shard.execute(f"INSERT INTO {name} {select_rows(columns, number * rows, rows)}")
        shard.execute(f"VACUUM ANALYZE {name}")
        db.execute(f"""CREATE FOREIGN TABLE tuned_{name}_{number} PARTITION OF tuned_{name}
                       {bounds[number]} SERVER tuned{number} OPTIONS (table_name '{name}')""")


def shards_alone(cluster: Cluster, query: Query) -> Action:
    """The shards' statements side by side, with no rows sent and no coordinator."""
    statements = [f"EXPLAIN (ANALYZE, TIMING off) {sql}" for sql in query.plan().remote_sql]

    def run_all() -> None:
        with ThreadPoolExecutor(SHARDS) as threads:
            list(threads.map(Database.execute, cluster.shards, statements))

    return Action("the shards alone", run_all)


def traffic(cluster: Cluster, query: Query) -> tuple[int, int]:
    """The rows that the shards send for a query without parameters, and their bytes on the wire."""
    rows = size = 0
    for shard, sql in zip(cluster.shards, query.plan().remote_sql, strict=True):
        columns = len(shard.execute(f"SELECT * FROM ({sql}) sent LIMIT 0").description or [])
        count, text = shard.row(f"SELECT count(*), sum(octet_length(sent::text)) FROM ({sql}) sent")
        # A message has 7 bytes of header and 4 for each length, and none of a record's punctuation.
        rows += count
        size += text + count * (7 + 4 * columns - (columns + 1))
    return rows, size


def compare(bench: Bench, cluster: Cluster, name: str, template: str, at_least: float | None, *,
            tuned: bool = True, headline: bool = False, itemized: bool = False,
            settings: Mapping[str, object] = {}) -> None:
    if bench.options.only.lower() not in name.lower():
        return
    db = cluster.coordinator
    sql = template.format("orders")
    ours = Query("partials", db, sql, settings)
    stock = (Query("stock, tuned", db, template.format("tuned_orders"), {**settings, **STOCK})
             if tuned else Query("stock, default options", db, sql, STOCK))
    peers: list[Contender] = [Query("Citus", bench.citus, sql, settings)] if bench.citus else []
    notes = {}
    if itemized:
        peers.append(shards_alone(cluster, ours))
        for query in ours, stock:
            rows, size = traffic(cluster, query)
            notes[f"moved by {query.label}"] = f"{rows:,} rows in {size:,} bytes"
    bench.compare(name, ours=ours, baseline=stock, at_least=at_least,
                  peers=peers, headline=headline, notes=notes)


def mean_by(key: str) -> str:
    return f"SELECT {key}, avg(amount) FROM {{}} GROUP BY 1"


def compare_bare_shards(bench: Bench, cluster: Cluster) -> None:
    case = functools.partial(compare, bench, cluster)
    case("avg over 4 shards", "SELECT avg(amount) FROM {}", 8, itemized=True)
    case("avg over 4 shards, 100 groups", mean_by("region"), 6, headline=True, itemized=True)
    case("avg over 4 shards, 65,536 groups", mean_by("customer"), 2.5, itemized=True)
    case("avg over 4 shards, 100 groups, untuned", mean_by("region"), 20, tuned=False)
    case("100 groups, one with 90% of the rows", mean_by("skewed_region"), 6)
    case("65,536 groups, one with 90% of the rows", mean_by("skewed_customer"), 2.5)
    case("avg by day in New York", mean_by("date_trunc('day', placed)"), None,
         settings={"TimeZone": "America/New_York"})
    case("median over 4 shards", MEDIAN, 4, itemized=True)
    case("distinct count over 4 shards", DISTINCT, None)


def compare_shards_with_partials(bench: Bench, cluster: Cluster) -> None:
    """The same statements reach the shards, which now answer them with the fused scan."""
    for shard in cluster.shards:
        shard.execute(f"""CREATE EXTENSION partials;
                          ALTER DATABASE {shard.name} SET session_preload_libraries = partials""")
    cluster.coordinator.execute("SELECT postgres_fdw_disconnect_all()")
    case = functools.partial(compare, bench, cluster)
    case("avg over 4 shards with partials, 65,536 groups", mean_by("customer"), 2.5)
    case("median over 4 shards with partials", MEDIAN, 4, headline=True)
    case("distinct count over 4 shards with partials", DISTINCT, None)


def compare_little_reduction(bench: Bench, db: Database) -> None:
    """Around the point where pushing stops paying, either choice must stay near stock."""
    db.execute("ANALYZE tuned_sparse")
    for key, rows in ("id", 1), ("pair", 2), ("triple", 3), ("five", 5):
        sql = f"SELECT max(mean) FROM (SELECT avg(amount) mean FROM tuned_sparse GROUP BY {key}) m"
        bench.compare(f"groups of {rows}, after ANALYZE", ours=Query("partials", db, sql),
                      baseline=Query("stock, tuned", db, sql, STOCK), at_most=1.15)


def peak_kilobytes(db: Database) -> int:
    status = Path(f"/proc/{db.connection.info.backend_pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


def measure_memory(bench: Bench, coordinator: Database) -> None:
    """With work_mem at 4 MB. The limit allows for a hash table, a sort and each shard's batch."""
    for name, sql in (
            ("65,536 groups", "SELECT avg(amount) FROM orders GROUP BY customer"),
            ("a group for each row", "SELECT avg(amount) FROM sparse GROUP BY id"),
            ("a median", "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY id) FROM sparse")):
        name = f"coordinator memory, {name}"
        if bench.options.only.lower() not in name:
            continue
        with coordinator.session() as db:
            db.set({"work_mem": "4MB", "partials.pushdown": "require"})
            db.execute("SELECT avg(amount) FROM sparse")
            before = peak_kilobytes(db)
            db.execute(f"EXPLAIN (ANALYZE, TIMING off) {sql}")
            bench.figure(name, (peak_kilobytes(db) - before) / 1024, "MB", at_most=24)


def planning(label: str, db: Database, sql: str, repeats: int, plans: int = 1) -> Action:
    """The planner's own time for `plans` plans of a statement, judged from `repeats` of them."""
    db.execute("""
        CREATE OR REPLACE FUNCTION pg_temp.planning_seconds(query text) RETURNS float8
        LANGUAGE plpgsql AS $$
        DECLARE plan json;
        BEGIN
            EXECUTE 'EXPLAIN (SUMMARY, FORMAT JSON) ' || query INTO plan;
            RETURN (plan -> 0 ->> 'Planning Time')::float8 / 1000;
        END $$""")
    # Averaging the faster half sees below EXPLAIN's microseconds and ignores interruptions.
    return Action(label, lambda: plans * db.value(
        """SELECT avg(seconds) FROM (SELECT pg_temp.planning_seconds(%s) seconds
                                     FROM generate_series(1, %s) ORDER BY 1 LIMIT %s) faster""",
        [sql, repeats, (repeats + 1) // 2]))


def compare_planning(bench: Bench) -> None:
    stock = bench.server(preload=False).create_database()
    Cluster(stock, [bench.database(extension=False)])
    stock.execute("""CREATE TABLE small (id integer PRIMARY KEY, region integer, amount numeric);
                     INSERT INTO small SELECT n, n % 5, n FROM generate_series(1, 10000) n;
                     ANALYZE small""")
    ours = bench.enter_context(stock.session())
    ours.execute("LOAD 'partials'")
    for name, sql in (
            ("a lookup", "SELECT * FROM small WHERE id = 7"),
            ("a small aggregate", "SELECT region, avg(amount) FROM small WHERE id < 9 GROUP BY 1"),
            ("an aggregate that does not split", "SELECT array_agg(id ORDER BY id) FROM small")):
        bench.compare(f"planning {name}, 1,000 times",
                      ours=planning("partials", ours, sql, 500, 1000),
                      baseline=planning("stock", stock, sql, 500, 1000), at_most=1.02,
                      runs=8 * bench.options.runs + 1)

    each, noise = {}, 1.0
    for count in 100, 1000:
        stock.execute(f"CREATE TABLE wide_{count} (LIKE small) PARTITION BY LIST (id);" + "".join(
            f"CREATE FOREIGN TABLE wide_{count}_{n} PARTITION OF wide_{count} FOR VALUES IN ({n}) "
            "SERVER shard0;" for n in range(count)))
        sql = f"SELECT region, avg(amount), count(*) FROM wide_{count} WHERE amount > 0 GROUP BY 1"
        result = bench.compare(f"planning {count:,} partitions",
                               ours=planning("partials", ours, sql, 5),
                               baseline=planning("stock", stock, sql, 5))
        each[count] = result.seconds["partials"] / count
        noise *= result.noise or 1
    bench.figure("planning time for each of 1,000 partitions, against each of 100",
                 each[1000] / each[100], "×", at_most=1.5, noise=noise)


def run(bench: Bench) -> None:
    cluster = Cluster(bench.database(), [
        bench.server(preload=False).create_database(extension=False) for _ in range(SHARDS)])
    rows = bench.rows(1_000_000)
    with bench.step(f"loading {SHARDS} shards"):
        for number, shard in enumerate(cluster.shards):
            cluster.add_server(f"tuned{number}", shard, TUNED)
        load(cluster, "orders", ORDERS, rows)
        load(cluster, "sparse", SPARSE, rows // 4)
    bench.citus_table("orders", ", ".join(ORDERS), "id", select_rows(ORDERS, 0, SHARDS * rows))
    compare_bare_shards(bench, cluster)
    measure_memory(bench, cluster.coordinator)
    compare_little_reduction(bench, cluster.coordinator)
    compare_shards_with_partials(bench, cluster)
    compare_planning(bench)
