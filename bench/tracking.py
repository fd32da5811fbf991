"""What counting and logging declined queries add to small ones."""
from bench.runner import Bench, Query
from harness import Database

CALLS = 5
DECLINED = "SELECT length(string_agg(amount::text, '')) FROM sharded"

WORK = [
    ("a query that does not aggregate", "SELECT amount FROM local WHERE id = 7"),
    ("an aggregate of 100 local rows", "SELECT avg(amount) FROM local"),
    ("an aggregate of 100 rows on shards", "SELECT avg(amount) FROM sharded"),
    ("a declined aggregate of 100 rows on shards", DECLINED),
]


def calls(db: Database, sql: str, setting: str) -> Query:
    return Query(f"both {setting}", db, f"{sql};" * CALLS,
                 {"partials.track": setting, "partials.log_declined": setting})


def run(bench: Bench) -> None:
    cluster = bench.cluster(shards=2)
    cluster.create_table("sharded", "id integer, amount integer", "HASH (id)")
    db = cluster.coordinator
    db.execute("""
        INSERT INTO sharded SELECT n, n % 7 FROM generate_series(1, 100) n;
        CREATE TABLE local AS TABLE sharded;
        ANALYZE sharded, local;
        SET compute_query_id = on""")
    for name, sql in WORK:
        bench.compare(name, ours=calls(db, sql, "on"), baseline=calls(db, sql, "off"),
                      at_most=1.02, seconds=8 * bench.options.scale)

    # What is left of the last without the server's work of writing a line.
    counted = Query("counted", db, f"{DECLINED};" * CALLS, {"partials.track": "on"})
    bench.compare("the same, counted but not logged", ours=counted,
                  baseline=calls(db, DECLINED, "off"), at_most=1.02,
                  seconds=8 * bench.options.scale)
    bench.compare("one call of it, against a line of the server's own",
                  ours=Query("both on", db, DECLINED, {"partials.log_declined": "on"}),
                  baseline=Query("log_duration", db, DECLINED,
                                 {"partials.track": "off", "log_duration": "on"}),
                  at_most=1.02, seconds=8 * bench.options.scale)
