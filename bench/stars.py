"""Thirteen star queries in the Star Schema Benchmark's shape, on one server and over shards."""
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from bench.fused import duckdb_with
from bench.pushdown import SHARDS, TUNED, select_rows
from bench.reports import is_fused, is_pushed
from bench.runner import STOCK, Bench, Contender, Query
from bench.runner.results import Comparison
from harness import Cluster, Database

SALES, CUSTOMERS, SUPPLIERS, PRODUCTS = 6_000_000, 30_000, 2_000, 200_000
LINES_IN_ORDER = 4

#: There are many queries, and over shards stock takes seconds for each.
RUNS_ON_ONE_SERVER, RUNS_OVER_SHARDS = 4, 2
MOST_TIME_OF_STOCK = 1.15

Columns = Mapping[str, str]


def drawn(seed: str, salt: int, count: int) -> str:
    """A number below `count` that looks random, and is the same on every server."""
    return f"abs(hashint8({seed} * 16 + {salt}) % {count})"


def place(salt: int) -> Columns:
    """Five regions of five countries of ten cities."""
    city = drawn("n", salt, 250)
    return {"name text": "'firm ' || n", "street text": "left(md5(n::text), 18)",
            "city text": f"'city ' || {city}", "country text": f"'country ' || {city} / 10",
            "region text": f"'region ' || {city} / 50", "phone text": "(1e11 + n * 7919)::text"}


def yyyymmdd(day: str) -> str:
    return f"(date_part('year', {day}) * 10000 + date_part('month', {day}) * 100 + " \
           f"date_part('day', {day}))::integer"


BRAND = drawn("n", 3, 1000)
DAY = "(date '2018-01-01' + n::integer - 1)"
DIMENSIONS: Mapping[str, Columns] = {
    "customers": {"customer integer": "n", **place(1),
                  "segment text": f"'segment ' || {drawn('n', 4, 5)}"},
    "suppliers": {"supplier integer": "n", **place(2)},
    # Five makers of five families of forty brands.
    "products": {"product integer": "n", "name text": "left(md5(n::text), 14)",
                 "maker text": f"'maker ' || {BRAND} / 200",
                 "family text": f"'family ' || {BRAND} / 40",
                 "brand text": f"'brand ' || 1000 + {BRAND}",
                 "colour text": f"'colour ' || {drawn('n', 4, 92)}",
                 "finish text": f"'finish and material ' || {drawn('n', 5, 150)}",
                 "size integer": f"1 + {drawn('n', 6, 50)}",
                 "packing text": f"'box ' || {drawn('n', 7, 40)}"},
    "days": {"day integer": yyyymmdd(DAY), "written text": f"to_char({DAY}, 'FMDD FMMonth YYYY')",
             "weekday text": f"to_char({DAY}, 'FMDay')",
             "year integer": f"date_part('year', {DAY})", "month integer": f"{yyyymmdd(DAY)} / 100",
             "month_name text": f"to_char({DAY}, 'Mon YYYY')",
             "week integer": f"date_part('doy', {DAY})::integer / 7 + 1"},
}
DAYS, DAYS_WITH_ORDERS = 2557, 2406


def sale_columns(sizes: Mapping[str, int]) -> Columns:
    """An order's lines share its customer and its day."""
    order = f"(n / {LINES_IN_ORDER})"
    # Indexing a list of the days is faster than taking each date apart.
    day = (f"(ARRAY(SELECT {yyyymmdd(DAY)} FROM generate_series(1, {DAYS}) n))"
           f"[1 + {drawn(order, 1, DAYS_WITH_ORDERS)}{{}}]")
    quantity, each, discount = (f"(1 + {drawn('n', 2, 50)})", f"(90000 + {drawn('n', 3, 110_000)})",
                                drawn("n", 4, 11))
    return {
        "id integer": order,
        "line integer": f"n % {LINES_IN_ORDER}",
        "customer integer": f"1 + {drawn(order, 5, sizes['customers'])}",
        "product integer": f"1 + {drawn('n', 6, sizes['products'])}",
        "supplier integer": f"1 + {drawn('n', 7, sizes['suppliers'])}",
        "day integer": day.format(""),
        "urgency text": f"(ARRAY['at once', 'high', 'usual', 'unstated', 'low'])[1 + {order} % 5]",
        "is_express text": "'n'",
        "quantity integer": quantity,
        "price integer": f"{quantity} * {each}",
        "order_total integer": drawn(order, 8, 50_000_000),
        "discount integer": discount,
        "revenue integer": f"{quantity} * {each} * (100 - {discount}) / 100",
        "cost integer": f"{each} * 6 / 10",
        "tax integer": "n % 9",
        "promised integer": day.format(" + 30 + n % 61"),
        "carrier text": "(ARRAY['air', 'rail', 'sea', 'post', 'road', 'courier'])[1 + n % 6]",
    }


DISCOUNTS = """
    SELECT sum(price * discount) FROM sales JOIN days d USING (day) WHERE {}"""
BRANDS = """
    SELECT d.year, p.brand, sum(revenue)
    FROM sales JOIN days d USING (day) JOIN products p USING (product)
               JOIN suppliers s USING (supplier)
    WHERE {} GROUP BY 1, 2 ORDER BY 1, 2"""
TRADE = """
    SELECT c.{0}, s.{0}, d.year, sum(revenue)
    FROM sales JOIN customers c USING (customer) JOIN suppliers s USING (supplier)
               JOIN days d USING (day)
    WHERE {1} GROUP BY 1, 2, 3 ORDER BY 3, 4 DESC"""
PROFIT = """
    SELECT {0}, sum(revenue - cost)
    FROM sales JOIN days d USING (day) JOIN customers c USING (customer)
               JOIN suppliers s USING (supplier) JOIN products p USING (product)
    WHERE {1} GROUP BY {0} ORDER BY {0}"""
SIX_YEARS = "d.year BETWEEN 2018 AND 2023"
TWO_CITIES = "c.city IN ('city 31', 'city 35') AND s.city IN ('city 31', 'city 35')"
ONE_REGION = "c.region = 'region 1' AND s.region = 'region 1'"
TWO_MAKERS = "p.maker IN ('maker 0', 'maker 1')"
LAST_YEARS = "d.year IN (2023, 2024)"

#: Each keeps about the share of the sales that the benchmark's query of that number does.
QUERIES = {
    "1.1 discounts in a year": DISCOUNTS.format(
        "d.year = 2019 AND discount BETWEEN 1 AND 3 AND quantity < 25"),
    "1.2 discounts in a month": DISCOUNTS.format(
        "d.month = 202001 AND discount BETWEEN 4 AND 6 AND quantity BETWEEN 26 AND 35"),
    "1.3 discounts in a week": DISCOUNTS.format(
        "d.week = 6 AND d.year = 2020 AND discount BETWEEN 5 AND 7 AND quantity BETWEEN 26 AND 35"),
    "2.1 a family of brands": BRANDS.format("p.family = 'family 7' AND s.region = 'region 1'"),
    "2.2 eight brands": BRANDS.format(
        "p.brand BETWEEN 'brand 1260' AND 'brand 1267' AND s.region = 'region 2'"),
    "2.3 one brand": BRANDS.format("p.brand = 'brand 1278' AND s.region = 'region 3'"),
    "3.1 trade in a region": TRADE.format("country", f"{ONE_REGION} AND {SIX_YEARS}"),
    "3.2 trade in a country": TRADE.format(
        "city", f"c.country = 'country 8' AND s.country = 'country 8' AND {SIX_YEARS}"),
    "3.3 trade between two cities": TRADE.format("city", f"{TWO_CITIES} AND {SIX_YEARS}"),
    "3.4 the same in a month": TRADE.format("city", f"{TWO_CITIES} AND d.month_name = 'Dec 2023'"),
    "4.1 profit by country": PROFIT.format("d.year, c.country", f"{ONE_REGION} AND {TWO_MAKERS}"),
    "4.2 profit by family": PROFIT.format(
        "d.year, s.country, p.family", f"{ONE_REGION} AND {LAST_YEARS} AND {TWO_MAKERS}"),
    "4.3 profit by brand": PROFIT.format(
        "d.year, s.city, p.brand", f"""c.region = 'region 1' AND s.country = 'country 8'
                                       AND {LAST_YEARS} AND p.family = 'family 3'"""),
}


def fill(db: Database, table: str, columns: Columns, first: int, count: int) -> None:
    db.execute(f"""CREATE UNLOGGED TABLE {table} ({', '.join(columns)});
                   INSERT INTO {table} {select_rows(columns, first, count)}""")
    db.execute(f"VACUUM (FREEZE, ANALYZE) {table}")


def attach_shards(cluster: Cluster, columns: Columns, each: int) -> None:
    """Only sessions of the role `library` load the library on the shards."""
    db = cluster.coordinator
    orders = each // LINES_IN_ORDER
    cluster.on_shards("""CREATE ROLE library SUPERUSER LOGIN;
                         ALTER ROLE library SET session_preload_libraries = partials""")
    db.execute(f"""CREATE ROLE library SUPERUSER LOGIN;
                   CREATE SCHEMA sharded;
                   CREATE TABLE sharded.sales ({', '.join(columns)}) PARTITION BY RANGE (id)""")
    for number in range(SHARDS):
        db.execute(f"""
            CREATE USER MAPPING FOR library SERVER shard{number} OPTIONS (user 'library');
            CREATE FOREIGN TABLE sharded.sales_{number} PARTITION OF sharded.sales
            FOR VALUES FROM ({number * orders}) TO ({(number + 1) * orders})
            SERVER shard{number} OPTIONS (schema_name 'public', table_name 'sales')""")
    db.execute("ANALYZE sharded.sales")


def load(bench: Bench) -> Database:
    """The sales are a table in the schema `public`, and again on shards in `sharded`."""
    shards = [bench.server(preload=False).create_database() for _ in range(SHARDS)]
    cluster = Cluster(bench.database(), shards, TUNED)
    db = cluster.coordinator
    sizes = {"customers": bench.rows(CUSTOMERS), "suppliers": bench.rows(SUPPLIERS),
             "products": bench.rows(PRODUCTS), "days": DAYS}
    columns = sale_columns(sizes)
    each = bench.rows(SALES // SHARDS // LINES_IN_ORDER) * LINES_IN_ORDER
    with bench.step("loading"), ThreadPoolExecutor(2) as threads:
        filling = [threads.submit(fill, db, "sales", columns, 0, SHARDS * each),
                   *(threads.submit(fill, shard, "sales", columns, number * each, each)
                     for number, shard in enumerate(shards))]
        for table in filling:
            table.result()
        for name, own in DIMENSIONS.items():
            fill(db, name, own, 1, sizes[name])
            db.execute(f"ALTER TABLE {name} ADD PRIMARY KEY ({name.removesuffix('s')})")
        attach_shards(cluster, columns, each)
    bench.citus_table("sales", ", ".join(columns), "id", select_rows(columns, 0, SHARDS * each))
    for name, own in DIMENSIONS.items():
        bench.citus_table(name, ", ".join(own), None, select_rows(own, 1, sizes[name]))
    return db


def summarize(bench: Bench, layout: str, results: Sequence[Comparison], ours: str, other: str,
              at_least: float | None = None) -> None:
    """The noise is the factor between the figures of the queries' odd turns and even turns."""
    def figure(name: str, combine: Callable[[list[float]], float], floor: float | None) -> None:
        def over(turns: slice) -> float:
            return combine([statistics.median(each.samples[other][turns])
                            / statistics.median(each.samples[ours][turns]) for each in results])

        noise = math.inf
        if all(len(each.samples[ours]) > 1 for each in results):
            halves = over(slice(0, None, 2)), over(slice(1, None, 2))
            noise = max(halves) / min(halves)
        bench.figure(f"{name}, {layout}", over(slice(None)), f"times as fast as {other}",
                     at_least=floor, noise=noise)

    if any(math.isnan(each.seconds[ours]) for each in results):
        return
    figure("geometric mean", statistics.geometric_mean, at_least)
    if at_least:
        figure("least gain", min, 1 / MOST_TIME_OF_STOCK)


def compare_on_one_server(bench: Bench, db: Database) -> None:
    duckdb = duckdb_with(bench, db, "sales", *DIMENSIONS)
    queries = {name: Query("partials", db, sql) for name, sql in QUERIES.items()}
    bench.figure("queries fused", sum(map(is_fused, queries.values())), f"of {len(QUERIES)}",
                 at_least=len(QUERIES))
    results = [bench.compare(f"{name}, one server", ours=ours,
                             baseline=Query("stock", db, ours.sql, STOCK),
                             peers=[duckdb.query(ours.sql, 1)] if duckdb else [],
                             runs=min(bench.options.runs, RUNS_ON_ONE_SERVER),
                             seconds=bench.options.seconds / 10)
               for name, ours in queries.items()]
    summarize(bench, "one server", results, "partials", "stock", 2.2)
    if duckdb:
        summarize(bench, "one server, beside DuckDB", results, "partials", "DuckDB")


def compare_over_shards(bench: Bench, db: Database) -> None:
    bare, library = (bench.enter_context(db.session(user, options="-c search_path=sharded,public"))
                     for user in ("postgres", "library"))
    layouts = {"bare shards": bare, "shards with the library": library}
    pushed = sum(is_pushed(Query("partials", bare, sql)) for sql in QUERIES.values())
    bench.figure("queries pushed", pushed, f"of {len(QUERIES)}", at_least=len(QUERIES))
    results = []
    for name, sql in QUERIES.items():
        ours, with_library = (Query(label, session, sql) for label, session in layouts.items())
        peers: list[Contender] = [Query("Citus", bench.citus, sql)] if bench.citus else []
        results.append(bench.compare(
            f"{name}, over shards", ours=ours, baseline=Query("stock, tuned", bare, sql, STOCK),
            peers=[with_library, *peers], oracle=Query("stock", db, sql, STOCK),
            runs=min(bench.options.runs, RUNS_OVER_SHARDS), seconds=bench.options.seconds / 10))
    for label, at_least in zip(layouts, (4, 12), strict=True):
        summarize(bench, label, results, label, "stock, tuned", at_least)
        if bench.citus:
            summarize(bench, f"{label}, beside Citus", results, label, "Citus")


def run(bench: Bench) -> None:
    db = load(bench)
    compare_on_one_server(bench, db)
    compare_over_shards(bench, db)
