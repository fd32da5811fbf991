"""Direct reads: a straggler, healthy shards, one large shard, and what each shard costs."""
import contextlib
import statistics
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from bench.runner import Bench, Query, against_itself
from harness import Cluster, Database

COLUMNS = "id bigint, store int, amount numeric(12,2)"
HEDGED = {"partials.hedge_after": "100ms"}
UNHEDGED = {"partials.hedge_after": "0"}
DIRECT = {"partials.direct_reads": "on"}
BY_STORE = "SELECT store, avg(amount) FROM sales GROUP BY store"
STALL_SECONDS = 2


def run(bench: Bench) -> None:
    replicated_shards(bench)
    one_large_shard(bench)
    fan_out(bench)


def fill(shard: Database, rows: int) -> None:
    shard.execute(f"INSERT INTO sales SELECT n, n % 100, n * 7919::bigint % 100000 / 100.0 "
                  f"FROM generate_series(1, {rows}) n")
    shard.execute("VACUUM ANALYZE sales")


def grouped(groups: int) -> str:
    return f"SELECT id % {groups}, avg(amount) FROM sales GROUP BY 1"


def replicated_shards(bench: Bench) -> None:
    """The shards are small enough to answer within hedge_after, as the manual advises."""
    cluster = bench.cluster(shards=4)
    db = cluster.coordinator
    # A second coordinator has no replicas, and so reads the same shards through postgres_fdw.
    plain = Cluster(db.server.create_database(), cluster.shards)
    with bench.step("loading 4 shards and their standbys"):
        plain.create_table("sales", COLUMNS, "HASH (id)")
        cluster.on_shards("DROP TABLE sales")
        cluster.create_table("sales", COLUMNS, "HASH (id)")
        for number, shard in enumerate(cluster.shards):
            fill(shard, bench.rows(100_000))
            standby = bench.enter_context(shard.server.standby())
            cluster.add_server(f"replica{number}", standby.connect(shard.name))
            db.execute(f"SELECT partials_add_replica('shard{number}', 'replica{number}')")

    for name, sql, settings in [("global avg", "SELECT avg(amount) FROM sales", HEDGED),
                                ("100 groups", BY_STORE, HEDGED),
                                ("65,536 groups, not hedged", grouped(65_536), UNHEDGED)]:
        bench.compare(f"healthy shards, {name}", ours=Query("with replicas", db, sql, settings),
                      baseline=Query("without", plain.coordinator, sql), at_most=1.05,
                      runs=3 * bench.options.runs)

    @contextlib.contextmanager
    def connected() -> Iterator[None]:
        db.execute(BY_STORE)
        yield

    @contextlib.contextmanager
    def stalled() -> Iterator[None]:
        db.execute(BY_STORE)  # so that the stall meets an open connection
        straggler = cluster.shards[0].server
        straggler.freeze()
        alarm = threading.Timer(STALL_SECONDS, straggler.thaw)
        alarm.start()
        try:
            yield
        finally:
            alarm.cancel()
            straggler.thaw()

    result = bench.compare(f"one of 4 shards stalled for {STALL_SECONDS} s",
                           ours=Query("hedged", db, BY_STORE, HEDGED, during=stalled),
                           baseline=Query("not hedged", db, BY_STORE, UNHEDGED, during=stalled),
                           peers=[Query("healthy", db, BY_STORE, HEDGED, during=connected)])
    bench.figure("hedged time over 1.5 × healthy time + 100 ms",
                 result.seconds["hedged"] / (1.5 * result.seconds["healthy"] + 0.1), "×", at_most=1,
                 noise=max(against_itself(result.samples[each]) for each in ("hedged", "healthy")))
    cancellation(bench, cluster)


def cancellation(bench: Bench, cluster: Cluster) -> None:
    db, shard = cluster.coordinator, cluster.shards[0]
    samples = []
    with shard.session() as blocker, db.settings({"statement_timeout": 200}):
        blocker.execute("BEGIN; LOCK TABLE sales")
        for _ in range(bench.options.runs):
            due = time.perf_counter() + 0.2
            db.error(BY_STORE)
            while shard.rows("SELECT FROM pg_locks WHERE NOT granted"):
                time.sleep(0.002)
            samples.append(1000 * (time.perf_counter() - due))
    bench.figure("from statement_timeout until the shard's query has ended",
                 statistics.median(samples), "ms", at_most=1000, noise=against_itself(samples))


def one_large_shard(bench: Bench) -> None:
    shard = bench.database(extension=False, settings={"max_parallel_workers_per_gather": 2})
    cluster = Cluster(bench.database(), [shard])
    with bench.step("loading one large shard"):
        cluster.create_table("sales", COLUMNS, "HASH (id)")
        fill(shard, bench.rows(4_000_000))
    db = cluster.coordinator
    bench.compare("one large shard with parallel workers",
                  ours=Query("direct", db, BY_STORE, DIRECT),
                  baseline=Query("cursor", db, BY_STORE), at_least=1.5)


def fan_out(bench: Bench) -> None:
    """The coordinator's own CPU time and memory, which do not depend on where the shards run."""
    if bench.options.only not in "fan-out":
        return
    shards, groups = max(4, bench.rows(100)), 1000
    target = bench.database(extension=False, settings={"max_connections": 300})
    db = Cluster(bench.database(), [target] * shards).coordinator
    target.execute(f"CREATE TABLE sales ({COLUMNS})")
    fill(target, groups)
    db.execute(f"CREATE TABLE sales ({COLUMNS}) PARTITION BY LIST (id)")
    for number in range(shards):
        db.execute(f"CREATE FOREIGN TABLE sales_{number} PARTITION OF sales "
                   f"FOR VALUES IN ({number}) SERVER shard{number} OPTIONS (table_name 'sales')")
    db.set(DIRECT)
    process = Path(f"/proc/{db.connection.info.backend_pid}")

    def cpu_microseconds() -> float:
        time.sleep(0.01)  # the counter is brought up to date when the process sleeps
        return int((process / "schedstat").read_text().split()[0]) / 1000

    def private_kilobytes() -> int:
        return int((process / "status").read_text().partition("RssAnon:")[2].split()[0])

    def per_shard(sql: str, before: str = "SELECT") -> float:
        samples = []
        for _ in range(bench.options.runs + 1):
            db.execute(before)
            start = cpu_microseconds()
            db.execute(sql)
            samples.append((cpu_microseconds() - start) / shards)
        return statistics.median(samples[1:])

    at_rest = private_kilobytes()
    one_row = per_shard(grouped(1))
    bench.figure("fan-out: memory for each shard", (private_kilobytes() - at_rest) / shards, "kB")
    bench.figure("fan-out: CPU time to plan and read each shard", one_row, "µs")
    bench.figure("fan-out: CPU time to connect to each shard",
                 per_shard(grouped(1), before="SELECT partials_disconnect()") - one_row, "µs")
    bench.figure("fan-out: CPU time for each row from a shard",
                 (per_shard(grouped(groups)) - one_row) / (groups - 1), "µs")
