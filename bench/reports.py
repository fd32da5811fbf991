"""Everyday reports, and queries that stock already runs well, on one server and over shards."""
from bench.runner import STOCK, Bench, Query
from harness import Cluster, Database

ROWS = 400_000
SHARDS = 4
STATES = "CREATE TYPE state AS ENUM ('booked', 'moving', 'delivered', 'returned')"
SERVICES = "ARRAY['ground', 'Express', 'overnight', 'Freight', 'locker']"


def drawn(salt: int, count: int) -> str:
    """A number below `count` that looks random, and is the same on every server."""
    return f"abs(hashint8(n * 16 + {salt}) % {count})"


#: A year's parcels, in the order in which they were sent.
PARCELS = {
    "id bigint": "n",
    "sender integer": drawn(1, 20_000),
    "depot integer": drawn(2, 40),
    "courier integer": drawn(3, 600),
    "sent timestamptz": "timestamptz '2025-01-01 00:00Z' + n * interval '365 days' / last",
    "state state": f"(enum_range(NULL::state))[1 + {drawn(4, 4)}]",
    "service text": f"({SERVICES})[1 + {drawn(5, 5)}]",
    "tracking text": "md5((n / 8)::text)",
    "boxes integer": f"1 + {drawn(6, 6)}",
    "price numeric(10,2)": f"nullif({drawn(7, 9000)}, 0) / 100.0",
    "tip money": f"({drawn(8, 500)} / 100.0)::money",
    "minutes float8": f"{drawn(9, 600_000)} / 1000::float8",
    "details jsonb": f"""jsonb_build_object('app', 'v' || {drawn(10, 6)}, 'floor', {drawn(11, 12)},
                                            'signed', {drawn(12, 3)} = 0, 'receipt', n)""",
}
COLUMNS = ", ".join(PARCELS)
INDEXES = ["id", "sender", "sent", "courier, sent", "service"]

REPORTS = {
    "totals for one state": """
        SELECT count(*), sum(price), avg(price) FROM parcels WHERE state = 'delivered'""",
    "a series by day": """
        SELECT date_trunc('day', sent), count(*), avg(price) FROM parcels GROUP BY 1 ORDER BY 1""",
    "days in another zone": """
        SELECT (sent AT TIME ZONE 'Asia/Seoul')::date, sum(price * boxes) FROM parcels
        GROUP BY 1""",
    "buckets of epoch seconds": """
        SELECT floor(extract(epoch FROM sent) / 21600) * 21600, service, avg(minutes) FROM parcels
        WHERE sent >= '2025-07-01' GROUP BY 1, 2""",
    "a rate by month": """
        SELECT to_char(sent, 'YYYY/MM'), avg(CASE state WHEN 'returned' THEN 100 ELSE 0 END)
        FROM parcels GROUP BY 1""",
    "a histogram": "SELECT width_bucket(minutes, 0, 600, 24), count(*) FROM parcels GROUP BY 1",
    "JSON fields": """
        SELECT details ->> 'app', avg((details ->> 'floor')::integer),
               count(*) FILTER (WHERE (details ->> 'signed')::boolean) FROM parcels GROUP BY 1""",
    "subtotals": "SELECT service, state, sum(price) FROM parcels GROUP BY CUBE (service, state)",
    "the largest groups": """
        SELECT sender, sum(boxes) FROM parcels GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 25""",
    "a running total": """
        SELECT depot, sum(sum(price)) OVER (ORDER BY depot) FROM parcels GROUP BY depot""",
    "distinct values by month": """
        SELECT date_trunc('month', sent), count(DISTINCT courier), sum(price) FROM parcels
        GROUP BY 1""",
    "percentiles of a computed value": """
        SELECT service, percentile_cont(ARRAY[0.5, 0.9]) WITHIN GROUP (ORDER BY minutes::integer)
        FROM parcels GROUP BY 1""",
    "SELECT DISTINCT": "SELECT DISTINCT depot, state FROM parcels",
    "a count over SELECT DISTINCT": """
        SELECT count(*) FROM (SELECT DISTINCT courier FROM parcels WHERE boxes > 2) couriers""",
    "a count over OFFSET 0": """
        SELECT count(*) FROM (SELECT id FROM parcels WHERE boxes < 5 OFFSET 0) page""",
    "a count of whole rows": "SELECT count(p.*) FROM (SELECT id, depot FROM parcels) p",
    "lists of distinct values": """
        SELECT depot, array_agg(DISTINCT boxes), string_agg(DISTINCT service, '+' ORDER BY service)
        FROM parcels GROUP BY 1""",
    "money, and an enum's order": """
        SELECT depot, sum(tip), max(tip) FROM parcels WHERE state > 'booked' GROUP BY 1""",
    "the last row of each group": """
        SELECT DISTINCT ON (depot) depot, sent, state FROM parcels ORDER BY depot, sent DESC""",
    "the first value of each group": """
        SELECT depot, (array_agg(price ORDER BY sent))[1] FROM parcels GROUP BY 1""",
    "less usual aggregates": """
        SELECT depot, bool_or(boxes = 6), max(service), corr(minutes, minutes + boxes), avg(price)
        FROM parcels GROUP BY 1""",
    "a filter that depends on the collation": """
        SELECT count(*) FILTER (WHERE lower(service) = 'express'), avg(price) FROM parcels""",
    "a join to a small table": """
        SELECT country, sum(price) FROM parcels JOIN depots USING (depot) GROUP BY 1""",
}

#: Stock answers these from an index, or grouping early gains nothing.
NEVER_SLOWER = {
    "a page of groups": """
        SELECT sender, count(*), sum(price) FROM parcels GROUP BY 1 ORDER BY 1 LIMIT 15""",
    "a later page of groups": """
        SELECT sender, max(sent) FROM parcels WHERE sender < 9000 GROUP BY 1
        ORDER BY 1 DESC LIMIT 15""",
    "whether a group exists": """
        SELECT EXISTS (SELECT FROM parcels GROUP BY sender HAVING count(*) > 1)""",
    "the latest moment": "SELECT max(sent) FROM parcels WHERE state = 'returned'",
    "the extremes of indexed text": "SELECT min(service), max(service) FROM parcels",
    "one sender's totals": "SELECT count(*), avg(price) FROM parcels WHERE sender = 1234",
    "a maximum for each outer row": """
        SELECT depot, (SELECT max(sent) FROM parcels WHERE courier = d.depot) FROM depots d""",
    "a sum for each outer row": """
        SELECT depot, (SELECT sum(price) FROM parcels WHERE sender = d.depot) FROM depots d""",
    "keys from a subquery": """
        SELECT sum(price) FROM parcels WHERE sender = ANY (ARRAY(SELECT depot FROM depots))""",
    "four distinct counts of few rows": """
        SELECT count(DISTINCT depot), count(DISTINCT courier), count(DISTINCT boxes),
               count(DISTINCT state) FROM parcels WHERE tracking = md5('40')""",
    "medians of small groups": """
        SELECT sender, percentile_disc(0.5) WITHIN GROUP (ORDER BY courier) FROM parcels
        GROUP BY 1""",
    "distinct counts of small groups": """
        SELECT sender, count(DISTINCT courier) FROM parcels GROUP BY 1""",
}
ON_ONE_SERVER = {
    "statistics that predict few groups": """
        SELECT max(spread) FROM (SELECT stddev(price) + stddev(minutes) AS spread FROM outgrown
                                 GROUP BY depot) spreads""",
    "a hashed subquery": """
        SELECT count(*) FROM parcels p
        WHERE boxes = 1 OR EXISTS (SELECT FROM depots WHERE depot = p.courier)""",
}
OVER_SHARDS = {"the maximum of a shard and an indexed local table": "SELECT max(id) FROM tiered"}


def many(what: str, call: str, count: int) -> dict[str, str]:
    calls = ", ".join(call.format(n=n) for n in range(count))
    return {f"{count:,} {what} of a small table": f"SELECT {calls} FROM small"}


def parcels(count: int, first: int = 1) -> str:
    return (f"SELECT {', '.join(PARCELS.values())} FROM (VALUES ({count})) size (last), "
            f"generate_series({first}::bigint, {first + count - 1}) n")


def index(db: Database) -> None:
    for columns in INDEXES:
        db.execute(f"CREATE INDEX ON parcels ({columns})")
    db.execute("VACUUM ANALYZE")


def fill(db: Database, rows: int) -> None:
    db.execute(f"""
        INSERT INTO parcels {parcels(rows)};
        INSERT INTO small {parcels(min(rows, 1000))};
        CREATE TABLE depots AS
        SELECT depot, 'country ' || depot % 7 AS country FROM generate_series(0, 39) depot""")


def load_one_server(db: Database, rows: int) -> None:
    db.execute(f"{STATES}; CREATE TABLE parcels ({COLUMNS}); CREATE TABLE small ({COLUMNS})")
    fill(db, rows)
    db.execute("CREATE TABLE outgrown AS SELECT depot, price, minutes FROM small")
    index(db)
    db.execute("INSERT INTO outgrown SELECT id, price, minutes FROM parcels WHERE id % 3 = 0")


def load_shards(cluster: Cluster, rows: int) -> None:
    db = cluster.coordinator
    db.execute(STATES)
    cluster.on_shards(STATES)
    for table in "parcels", "small":
        cluster.create_table(table, COLUMNS, "HASH (sender)")
    fill(db, rows)
    for shard in cluster.shards:
        index(shard)
    db.execute(f"""
        CREATE TABLE tiered ({COLUMNS}) PARTITION BY RANGE (id);
        CREATE FOREIGN TABLE tiered_old PARTITION OF tiered FOR VALUES FROM (0) TO ({rows + 1})
            SERVER shard0 OPTIONS (table_name 'parcels');
        CREATE TABLE tiered_new PARTITION OF tiered DEFAULT;
        INSERT INTO tiered_new {parcels(rows // 2, first=rows + 1)};
        CREATE INDEX ON tiered_new (id)""")
    db.execute("VACUUM ANALYZE tiered, parcels, small, depots")


def is_fused(query: Query) -> bool:
    return bool(query.plan().nodes("Fused Scan"))


def is_pushed(query: Query) -> bool:
    return bool(query.database.value("SELECT bool_and(pushed) FROM partials_explain(%s)",
                                     [query.sql]))


def compare(bench: Bench, db: Database, queries: dict[str, str], sharded: bool) -> int:
    """Returns how many of the queries are pushed to every shard, or on one server fused."""
    place, verb, test = (("over shards", "pushed", is_pushed) if sharded
                         else ("on one server", "fused", is_fused))
    taken = 0
    for name, sql in queries.items():
        ours = Query("partials", db, sql)
        is_taken = test(ours)
        taken += is_taken
        bench.compare(f"{name}, {place}", ours=ours, baseline=Query("stock", db, sql, STOCK),
                      at_most=1.15, or_seconds_more=0.001, seconds=bench.options.seconds / 10,
                      notes={verb: "yes" if is_taken else "no"})
    return taken


def run(bench: Bench) -> None:
    cluster = bench.cluster(SHARDS, options={"async_capable": "true", "fetch_size": 10000})
    local, sharded = cluster.coordinator.server.create_database(), cluster.coordinator
    with bench.step("loading"):
        load_one_server(local, bench.rows(ROWS))
        load_shards(cluster, bench.rows(ROWS))
    out_of = f"of {len(REPORTS)}"
    bench.figure("reports fused", compare(bench, local, REPORTS, sharded=False), out_of)
    bench.figure("reports pushed", compare(bench, sharded, REPORTS, sharded=True), out_of)
    sums = many("sums", "sum(boxes + {n})", bench.rows(1200))
    percentiles = many("percentiles", "percentile_cont(0.5) WITHIN GROUP (ORDER BY boxes + {n})",
                       bench.rows(250))
    compare(bench, local, NEVER_SLOWER | ON_ONE_SERVER | sums, sharded=False)
    compare(bench, sharded, NEVER_SLOWER | OVER_SHARDS | percentiles, sharded=True)
