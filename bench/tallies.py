"""Exact distinct counts and medians through tallies, against the built-ins and the sketches."""
from bench.runner import STOCK, Bench, Query
from harness import Database

WORKERS: dict[str, object] = {**STOCK, "max_parallel_workers_per_gather": 1}


def run(bench: Bench) -> None:
    db = bench.database()
    rows = bench.rows(5_000_000)
    with bench.step("loading"):
        db.execute(f"""
            CREATE TABLE visits AS
            SELECT (i::bigint * 50 / ({rows} + 1))::integer AS day,
                   hashint4(i) & 65535 AS visitor,
                   (abs(hashint4(-i) % 100000) / 100.0)::numeric(12, 2) AS price,
                   abs(hashint4(-i) % 100000) / 7::float8 AS seconds
            FROM generate_series(1, {rows}) AS i;
            CREATE TABLE daily AS
            SELECT day, tally(visitor) AS visitors FROM visits GROUP BY day""")
        db.execute("VACUUM (FREEZE, ANALYZE) visits, daily")
    from_rows(bench, db)
    merging(bench, db)
    windows(bench, db)
    sizes(bench, db)


def sketch(db: Database, extension: str, expression: str) -> list[Query]:
    if not db.rows("SELECT FROM pg_available_extensions WHERE name = %s", [extension]):
        return []
    db.execute(f"CREATE EXTENSION IF NOT EXISTS {extension}")
    return [Query(f"{extension} (estimate)", db, f"SELECT {expression} FROM visits", STOCK,
                  tolerance=0.1)]


def from_rows(bench: Bench, db: Database) -> None:
    median = "percentile_cont(0.5) WITHIN GROUP (ORDER BY {})"
    cases: list[tuple[str, str, str, str, list[Query]]] = [
        ("distinct count of integers", "visitor", "count_distinct_of", "count(DISTINCT visitor)",
         sketch(db, "hll", "hll_cardinality(hll_add_agg(hll_hash_integer(visitor)))")),
        ("median of prices", "price", "median_of", median.format("price"), []),
        ("median of floats", "seconds", "median_of", median.format("seconds"),
         sketch(db, "tdigest", "tdigest_percentile(seconds, 100, 0.5)")),
    ]
    for name, column, result, stock, sketches in cases:
        query = f"SELECT {result}(tally({column})) FROM visits"
        built_in = f"SELECT {stock} FROM visits"
        serial = Query("tally", db, query, STOCK, expected=built_in)
        # What the executor takes to hand the column to any aggregate.
        floor = Query("a plain count", db, f"SELECT count({column}) FROM visits", STOCK,
                      expected="SELECT count(*) FROM visits")
        bench.compare(f"{name} by tally, one core", ours=serial, peers=[*sketches, floor],
                      baseline=Query("stock", db, built_in, STOCK), at_least=3)
        bench.compare(f"{name} by tally, two cores against one", baseline=serial,
                      ours=Query("tally, one worker", db, query, WORKERS))


def merging(bench: Bench, db: Database) -> None:
    bench.compare("distinct count from 50 stored tallies",
                  ours=Query("tally", db, "SELECT count_distinct(visitors) FROM daily"),
                  baseline=Query("stock, from the rows", db,
                                 "SELECT count(DISTINCT visitor) FROM visits", STOCK))

    # The same ids, cut ten times finer: a merge that copied its result would take ten times longer.
    ids = bench.rows(1_000_000)
    for parts in (100, 1000):
        db.execute(f"""CREATE TABLE parts_{parts} AS SELECT tally(i) AS t
                       FROM generate_series(1, {ids}) AS i GROUP BY i % {parts}""")
    few, many = (Query(f"{parts:,}", db, f"SELECT count_of(combine(t)) FROM parts_{parts}",
                       expected=f"SELECT {ids}") for parts in (100, 1000))
    bench.compare("merging 1,000 tallies against 100 of the same total size", ours=many,
                  baseline=few, at_most=1.5)


def windows(bench: Bench, db: Database) -> None:
    last = bench.rows(200_000)
    db.execute(f"""CREATE TABLE ticks AS SELECT i, tally(hashint4(i)) AS t
                   FROM generate_series(1, {last}) AS i GROUP BY i ORDER BY i""")
    built_ins = {"count_distinct": "count(DISTINCT hashint4(i))",
                 "median": "percentile_cont(0.5) WITHIN GROUP (ORDER BY hashint4(i))"}

    def sliding(aggregate: str, width: int) -> Query:
        """Computes every frame, and returns the last."""
        return Query(f"{width:,} rows", db, f"""
            SELECT max(x) FILTER (WHERE i = {last})
            FROM (SELECT i, {aggregate}(t) OVER (ORDER BY i ROWS {width} PRECEDING) AS x
                  FROM ticks) AS frames""", expected=f"""
            SELECT {built_ins[aggregate]} FROM ticks WHERE i >= {last - width}""")

    for aggregate in built_ins:
        bench.compare(f"sliding {aggregate}, a wide frame against a narrow one",
                      ours=sliding(aggregate, 10_000), baseline=sliding(aggregate, 10))


def sizes(bench: Bench, db: Database) -> None:
    ids = 100_000
    stored = db.value(f"SELECT length(tally(i)::bytea) FROM generate_series(1, {ids}) AS i")
    bench.figure("stored tally of dense ids, per id", stored / ids, "bytes", at_most=3)

    def memory(aggregate: str) -> float:
        with db.settings({**STOCK, "enable_sort": "off", "work_mem": "1GB"}):
            (node,) = db.explain(f"SELECT {aggregate} FROM generate_series(1, {ids}) AS i "
                                 "GROUP BY i", analyze=True).nodes("Aggregate")
        return float(node["Peak Memory Usage"]) * 1024 / ids

    bench.figure("tally of one value in memory", memory("tally(i)") - memory("count(i)"), "bytes",
                 at_most=200)
