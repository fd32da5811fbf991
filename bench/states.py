"""Building, storing and merging summaries, beside the built-in aggregates."""
from dataclasses import replace

from bench.runner import STOCK, Bench, Query
from harness import Database

SIX = "count({0}), sum({0}), min({0}), max({0}), avg({0}), stddev({0})"
SIX_OF_A_STATE = SIX.replace("(", "_of(").format("summarize")

#: Both sides run on the server's own plan nodes, so that the aggregates alone differ.
SERIAL = STOCK
PARALLEL: dict[str, object] = {**SERIAL, "max_parallel_workers_per_gather": 1,
                               "parallel_setup_cost": 0, "min_parallel_table_scan_size": 0}

#: For each type: the least speed-up over the six, and the most time beside avg alone.
TARGETS = {"numeric": (3.0, 1.0), "float8": (1.3, 1.25)}
STORED_BYTES = {"numeric": 48, "float8": 80}


def load(db: Database, kind: str, rows: int, cells: int) -> None:
    column = "numeric(12,2)" if kind == "numeric" else kind
    db.execute(f"""
        SELECT setseed(0.25);
        CREATE UNLOGGED TABLE prices_{kind} AS
        SELECT i % {cells} AS cell, ((random() * 99999 + 1)::int / 100.0)::{column} AS x
        FROM generate_series(1, {rows}) i;
        CREATE UNLOGGED TABLE states_{kind} AS
        SELECT cell % 100 AS region, summarize(x) AS s FROM prices_{kind} GROUP BY cell;
        CREATE UNLOGGED TABLE columns_{kind} AS
        SELECT cell % 100 AS region, count(x) AS n, sum(x) AS total, sum(x * x) AS squares,
               min(x) AS low, max(x) AS high
        FROM prices_{kind} GROUP BY cell""")
    db.execute(f"VACUUM (FREEZE, ANALYZE) prices_{kind}, states_{kind}, columns_{kind}")


def building(bench: Bench, db: Database, kind: str) -> None:
    over_six, beside_avg = TARGETS[kind]
    for mode, settings in (("serial", SERIAL), ("parallel", PARALLEL)):
        ours, six, avg = (Query(label, db, f"SELECT {what} FROM prices_{kind}", settings)
                          for label, what in (("summarize", "summarize(x)"),
                                              ("built-ins", SIX.format("x")), ("avg", "avg(x)")))
        bench.compare(f"summarize({kind}) against six aggregates, {mode}", baseline=six,
                      ours=replace(ours, columns=SIX_OF_A_STATE), at_least=over_six)
        bench.compare(f"summarize({kind}) against avg alone, {mode}", baseline=avg,
                      ours=replace(ours, columns="avg_of(summarize)"), at_most=beside_avg)


def merging(bench: Bench, db: Database, kind: str) -> None:
    count = f"sum(n)::{kind}"
    ours = ("SELECT region, total_count(s), sum(s), min(s), max(s), avg(s), stddev(s) "
            f"FROM states_{kind} GROUP BY region")
    by_hand = (f"SELECT region, sum(n), sum(total), min(low), max(high), sum(total) / {count}, "
               f"sqrt((sum(squares) - sum(total) * sum(total) / {count}) / ({count} - 1)) "
               f"FROM columns_{kind} GROUP BY region")
    bench.compare(f"report over stored {kind} states",
                  ours=Query("states", db, ours, SERIAL, tolerance=1e-9),
                  baseline=Query("hand-kept columns", db, by_hand, SERIAL), at_most=1.5)


def sliding(bench: Bench, db: Database) -> None:
    rows = bench.rows(200_000)

    def frame(width: int) -> Query:
        return Query(f"{width} rows", db, f"""
            SELECT sum(m) FROM (SELECT min_of(summarize(i) OVER (ROWS {width} PRECEDING)) AS m
                                FROM generate_series(1, {rows}) i) frames""", SERIAL, expected=f"""
            SELECT sum(greatest(1, i - {width})) FROM generate_series(1, {rows}) i""")

    bench.compare("sliding min of sorted values, wide against narrow frame", ours=frame(10_000),
                  baseline=frame(10), at_most=1.5)


def aggregate_memory(db: Database, kind: str, aggregate: str) -> float:
    """Bytes that a hash aggregation over the cells has allocated for each, when it is complete."""
    with db.settings({**SERIAL, "enable_sort": "off", "work_mem": "1GB"}), \
            db.connection.transaction():
        db.execute(f"DECLARE cells CURSOR FOR SELECT {aggregate} FROM prices_{kind} GROUP BY cell")
        db.execute("FETCH 1 FROM cells")
        used = db.value("SELECT sum(used_bytes) FROM pg_backend_memory_contexts "
                        "WHERE name IN ('ExprContext', 'HashAgg table context')")
    return float(used / db.value(f"SELECT count(*) FROM states_{kind}"))


def sizes(bench: Bench, db: Database, kind: str) -> None:
    state = aggregate_memory(db, kind, "summarize(x)") - aggregate_memory(db, kind, "count(x)")
    bench.figure(f"{kind} state in memory", round(state), "bytes a group", at_most=160)
    largest = db.value(f"SELECT greatest(max(pg_column_size(s)), pg_column_size(combine(s))) "
                       f"FROM states_{kind}")
    bench.figure(f"largest stored {kind} state", largest, "bytes", at_most=STORED_BYTES[kind])


def run(bench: Bench) -> None:
    db = bench.database()
    for kind in TARGETS:
        with bench.step(f"loading {kind} prices"):
            load(db, kind, bench.rows(5_000_000), bench.rows(500_000))
        building(bench, db, kind)
        merging(bench, db, kind)
        sizes(bench, db, kind)
    sliding(bench, db)
