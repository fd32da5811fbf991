"""Queries that a summary index answers have the fused scan's bits, and stock's.

PARTIALS_SEEDS=0-999 runs more seeds of generated queries, and PARTIALS_SEEDS=17 repeats one.
"""
from collections import Counter, namedtuple
from random import Random

import pytest

from fusing import OFF, ON, SMALL_TABLES, assert_as_stock, scans
from generator import assert_same, create_sample, seeds
from generator.comparison import our_nodes
from generator.indexes import Summarized
from generator.joins import Joins, create_dimensions
from harness.fixtures import fresh_database

NO_INDEX = {"partials.summary_index": "off"}
TOTALS = """SELECT region, count(*), count(amount), sum(amount), avg(amount), min(amount),
                   max(amount), stddev(amount) FROM {} GROUP BY region"""

# A year in time order. Floats are quarters, so that stock adds them exactly too.
ORDERS = """
    SELECT n AS id, (ARRAY['east', 'west', 'a region with a long name', NULL])[1 + n % 4] AS region,
           (n % 3)::smallint AS status, (n % 2 * 1.5)::numeric(4,1) AS rate,
           timestamptz '2024-01-01 00:00Z' + n * interval '17 min 31 s' AS placed,
           date '2024-01-01' + n / 82 AS day,
           CASE WHEN n % 50 > 0 THEN n * 7919 % 100000 / 100.0 END::numeric(12,2) AS amount,
           n % 9 - 2 AS units, (n % 41 / 4.0)::float8 AS weight, n % 13 * interval '25 h' AS span,
           CASE WHEN n % 7 = 0 THEN 'gift' END AS note, n % 11 AS unindexed
    FROM generate_series({}, {}) n"""
DEFINITION = """USING partials (region, status, rate, (units * amount) partials_measure_ops)
                INCLUDE (id, placed, day, amount, units, weight, span, note)"""

Ranges = namedtuple("Ranges", "answered skipped from_heap")


def create_orders(db, name, rows, *definitions):
    """From 16 on, CREATE TABLE AS would leave empty pages at the end, which nothing covers."""
    db.execute(f"CREATE TABLE {name} AS {ORDERS.format(1, 0)}")
    db.execute(f"INSERT INTO {name} {ORDERS.format(1, rows)}")
    db.execute(f"VACUUM {name}")
    for definition in definitions:
        db.execute(f"CREATE INDEX ON {name} {definition}")
    db.execute(f"ANALYZE {name}")


def ranges_of(db, sql):
    used = [scan for scan in scans(db, sql, analyze=True) if "Summary Index" in scan]
    assert used, f"no summary index is used:\n{db.explain_text(sql)}"
    return Ranges(*(sum(scan[f"Ranges {outcome}"] for scan in used)
                    for outcome in ("Answered", "Skipped", "Read from Heap")))


def index_of(db, sql):
    return next((scan.get("Summary Index") for scan in scans(db, sql)), None)


def assert_served(db, sql, oracle=OFF):
    """Returns what became of the ranges."""
    rows = Counter(db.text_rows(sql))
    with db.settings(oracle):
        assert rows == Counter(db.text_rows(sql)), sql
    return ranges_of(db, sql)


def assert_answered(db, sql, oracle=OFF):
    ranges = assert_served(db, sql, oracle)
    assert ranges.answered > 0 and ranges.from_heap == 0, sql


@pytest.fixture(scope="module")
def shop(server):
    with fresh_database(server) as database:
        create_orders(database, "orders", 30000, f"{DEFINITION} WITH (pages_per_range = 4)")
        yield database


@pytest.fixture
def db(shop):
    """A new session. Tests leave `orders` alone, and make their own tables in another schema."""
    with shop.session() as session:
        session.execute("CREATE SCHEMA own; GRANT USAGE ON SCHEMA own TO PUBLIC")
        session.set({**SMALL_TABLES, "search_path": "own, public"})
        yield session
    shop.execute("DROP SCHEMA own CASCADE")


@pytest.fixture
def other(db):
    with db.session() as session:
        session.set({**SMALL_TABLES, "search_path": "own, public"})
        yield session


@pytest.fixture
def few(db):
    """The query over a small table of this test's own, with 10 or 11 ranges."""
    create_orders(db, "few", 3000, f"{DEFINITION} WITH (pages_per_range = 4)")
    return TOTALS.format("few")


# What cells answer

@pytest.mark.parametrize("outputs", [
    "count(*), count(amount), count(note), count(region), count(orders.*)",
    "sum(amount), avg(amount), min(amount), max(amount), variance(amount), stddev_pop(amount)",
    "sum(units), avg(units), min(units), max(units), var_samp(units), sum(units::bigint)",
    "sum(weight), avg(weight), min(weight), max(weight)",
    "sum(span), avg(span), min(span), max(span), count(span)",
    "min(placed), max(placed), min(day), max(day), max(placed) - min(placed)",
    "sum(amount * amount), avg(units::bigint * units::bigint), sum(id::numeric * id)",
    "sum(amount * 1.20), avg(rate * amount), sum(units * rate), sum(amount * nullif(status, 1))",
    "sum(amount * (status * 1e13 + 0.5)), avg(amount * -9999999999999999), sum(amount * 0)",
    "sum(units * amount), stddev(units * amount)",
    "summarize(amount), summarize(units), summarize(weight), summarize(span)",
    "sum(status), stddev(status), avg(rate), variance(rate), sum(status::float8), max(rate * 2)",
    "sum(status * interval '1 day'), sum(rate * 1e30), bool_or(status = 2), max(region)",
    "bit_xor(status), tally(status), sum(1), count(NULL::int)",
    "count(DISTINCT status), count(DISTINCT region), sum(DISTINCT rate), sum(amount)",
    """percentile_cont(0.4) WITHIN GROUP (ORDER BY status), mode() WITHIN GROUP (ORDER BY rate),
       percentile_disc(0.9) WITHIN GROUP (ORDER BY status DESC)""",
    "sum(amount) FILTER (WHERE status = 1), count(*) FILTER (WHERE region LIKE '%st')",
    "sum(CASE status WHEN 0 THEN amount WHEN 1 THEN rate ELSE 0 END), avg(coalesce(amount, 5))",
    "sum(CASE WHEN status > 0 THEN 6 / status END)",
])
def test_every_statistic(db, outputs):
    assert_answered(db, f"SELECT {outputs} FROM orders")
    assert_answered(db, f"SELECT region, {outputs} FROM orders WHERE rate < 9 GROUP BY region")


@pytest.mark.parametrize("sql", [
    "SELECT DISTINCT region, status FROM orders",
    "SELECT upper(left(region, 1)), status > 0, sum(amount) FROM orders GROUP BY 1, 2",
    "SELECT region, status, grouping(region), avg(amount) FROM orders GROUP BY CUBE (1, 2)",
    "SELECT region, max(amount) FROM orders GROUP BY 1 HAVING sum(units) > 0 ORDER BY 2, 1 LIMIT 2",
    "SELECT sum(amount) FROM (SELECT * FROM orders WHERE status IN (0, 2) OFFSET 0) some_orders",
    "SELECT sum(amount) FROM orders WHERE region IS NULL OR status = (SELECT 1)",
    "SELECT sum(amount) FROM orders WHERE status <> 0 AND 6 / status > 3",
    "SELECT sum(amount) FROM orders WHERE status NOT IN (SELECT generate_series(1, 1))",
    """SELECT n, (SELECT sum(amount) FROM orders WHERE status = n) FROM generate_series(0, 3) n""",
])
def test_every_shape(db, sql):
    assert_answered(db, sql)


def test_json_constructors_of_keys(db):
    if db.major < 16:
        pytest.skip("this server lacks the syntax")
    assert_answered(db, """SELECT JSON_OBJECT('region' : region RETURNING jsonb), sum(amount)
                           FROM orders WHERE region IS NOT JSON GROUP BY 1""")


def test_floats_have_the_fused_scans_bits(db):
    db.execute("""CREATE TABLE readings AS
                  SELECT n % 3 / 10.0::float8 AS k, sin(n) * 10 ^ (n % 40 - 20) AS x,
                         cos(n)::real AS y FROM generate_series(1, 6000) n""")
    db.execute("VACUUM ANALYZE readings")
    db.execute("CREATE INDEX ON readings USING partials (k) INCLUDE (x, y)")
    sql = """SELECT sum(x), avg(x), stddev(x), min(x), sum(y), var_pop(y), max(y), sum(k),
                    variance(k), corr(k, k * k) FROM readings"""
    assert_answered(db, sql, NO_INDEX)


def test_unusual_values(db):
    db.execute("""
        CREATE TABLE odd AS
        SELECT n % 6 AS k, (ARRAY[1.0, 1.5, -2.125, 1e40, 'NaN', 'Infinity'])[1 + n % 6] * n AS x,
               round(n, n % 4) AS scaled, 9223372036854775807 - n AS big, NULL::int AS nothing,
               (ARRAY[1, 2, 3, 'NaN', 'Infinity', '-Infinity']::float8[])[1 + n % 6] AS y,
               (ARRAY['infinity', '-infinity', '2020-01-01']::timestamptz[])[1 + n % 3] AS at
        FROM generate_series(1, 4000) n""")
    db.execute("VACUUM ANALYZE odd")
    db.execute("CREATE INDEX ON odd USING partials (k) INCLUDE (x, scaled, big, nothing, y, at)")
    for column in "x", "scaled", "big", "nothing", "y":
        assert_answered(db, f"""SELECT k, sum({column}), avg({column}), min({column}),
                                       max({column}), variance({column}) FROM odd GROUP BY k""")
    assert_answered(db, "SELECT sum(big::numeric * big), sum(big * .5), sum(nothing * .5) FROM odd")
    for product in "x * 2.5", "x * x", "scaled * k", "big * 1e30", "big * (k + numeric 'NaN')":
        assert_served(db, f"SELECT k, sum({product}), avg({product}) FROM odd GROUP BY k")
    assert_answered(db, "SELECT date_trunc('day', at), max(at), count(*) FROM odd GROUP BY 1")
    assert_answered(db, "SELECT count(*) FROM odd WHERE y > 2 AND nothing IS NULL")


def test_equal_extremes_need_not_mean_one_value(db):
    db.execute("""CREATE TABLE alike AS
                  SELECT n % 2 AS k, (ARRAY['0', '-0', '0']::float8[])[1 + n % 3] AS x,
                         round(1, n % 3) AS y,
                         (ARRAY['1 day', '24 h']::interval[])[1 + n / 2 % 2] AS z
                  FROM generate_series(1, 3000) n""")
    db.execute("VACUUM ANALYZE alike")
    db.execute("CREATE INDEX ON alike USING partials (k) INCLUDE (x, y, z)")
    db.set({"enable_seqscan": "off"})
    for column in "xyz":
        assert_served(db, f"SELECT {column}::text, count(*) FROM alike GROUP BY 1")
        assert_answered(db, f"SELECT count(*) FROM alike WHERE {column} >= '0'")
        assert_answered(db, f"SELECT min({column}), max({column}), sum({column}) FROM alike",
                        {**NO_INDEX, "enable_seqscan": "on"})


def test_an_index_with_no_key(db):
    create_orders(db, "few", 3000, "USING partials (amount partials_measure_ops)")
    assert_answered(db, "SELECT count(*), avg(amount) FROM few")


def test_equal_keys_with_other_bytes_are_one_group(db):
    db.execute("""CREATE TABLE spelled AS SELECT round(n % 2, n % 3) AS k, n
                  FROM generate_series(1, 4000) n""")
    db.execute("VACUUM ANALYZE spelled")
    db.execute("CREATE INDEX ON spelled USING partials (k) INCLUDE (n)")
    assert_answered(db, "SELECT trim_scale(k), sum(n), count(DISTINCT k) FROM spelled GROUP BY k")
    assert_answered(db, "SELECT k::text, sum(n) FROM spelled GROUP BY 1")


# Buckets and conditions of measures

@pytest.mark.parametrize("bucket", [
    "date_trunc('month', placed)", "date_trunc('quarter', placed, 'Asia/Kathmandu')",
    "date_trunc('month', placed AT TIME ZONE 'America/Sao_Paulo')", "to_char(placed, 'YYYY-MM')",
    "extract(month FROM placed)", "date_part('quarter', placed + interval '3 hours')",
    "date_bin('30 days', placed, '2024-01-05')", "floor(extract(epoch FROM placed) / 2592000)",
    "date_trunc('month', placed + interval '1 day') - interval '1 day'",
    "date_trunc('month', day)", "(placed::date - date '2024-01-01') / 28", "id / 5000",
    "width_bucket(id, 0, 30000, 5)", "placed < '2024-07-01'", "'Q' || extract(quarter FROM day)",
    "CASE WHEN day < '2024-03-01' THEN 'early' WHEN id > 20000 THEN region END",
])
def test_only_ranges_at_a_buckets_edge_are_read(db, bucket):
    for zone in "UTC", "America/New_York", "Australia/Lord_Howe":
        db.set({"TimeZone": zone})
        ranges = assert_served(db, f"SELECT {bucket}, sum(amount) FROM orders GROUP BY 1")
        assert 1 <= ranges.from_heap <= 14 and ranges.answered > 80, zone


@pytest.mark.parametrize("condition", [
    "placed >= '2024-09-01'", "placed BETWEEN '2024-03-10 02:30' AND date '2024-05-01'",
    "placed::date = '2024-06-15' OR day > '2024-11-01'", "placed > now() - (now() - '2024-10-01')",
    "date_trunc('month', placed) = '2024-04-01'", "extract(month FROM placed) IN (3, 4)",
    "day >= timestamptz '2024-08-08 12:00'", "NOT id < 20000 AND status = 1",
    "placed AT TIME ZONE 'Asia/Tokyo' < '2024-03-01'", "placed < (SELECT date '2024-03-01')",
])
def test_conditions_skip_ranges(db, condition):
    db.set({"TimeZone": "America/New_York"})
    ranges = assert_served(db, f"SELECT rate, sum(amount) FROM orders WHERE {condition} GROUP BY 1")
    assert ranges.skipped > 50 and ranges.answered > 3 and ranges.from_heap <= 14


@pytest.mark.parametrize("expression", [
    "extract(hour FROM placed)", "extract(dow FROM placed)", "placed::time < '12:00'", "id % 2",
    "id = 15000", "id <> 15000", "amount > 500", "amount IS NULL", "note IS NOT NULL",
    "amount >= 0", "abs(id - 15000) < 10", "to_char(placed, 'Dy')", "units * units > 9",
])
def test_what_varies_between_equal_ends_is_not_taken_for_steady(db, expression):
    late = "FROM orders WHERE placed > '2024-06-01'"
    assert_served(db, f"SELECT {expression}, count(*) {late} GROUP BY 1")
    assert_served(db, f"SELECT count(*) {late} AND ({expression})::text > '1'")


def test_nested_choices_are_analysed_once_each(db):
    key = "id / 10000"
    for _ in range(40):
        key = f"CASE {key} WHEN 0 THEN 1 WHEN 1 THEN 2 WHEN 2 THEN 0 END"
    assert assert_served(db, f"SELECT {key}, sum(amount) FROM orders GROUP BY 1").from_heap <= 3


@pytest.mark.parametrize("zone, change", [
    ("America/New_York", "2024-11-03 06:00Z"), ("America/New_York", "2024-03-10 07:00Z"),
    ("America/Havana", "2024-11-03 05:00Z"), ("America/St_Johns", "2006-10-29 02:31Z"),
    ("Pacific/Apia", "2011-12-30 10:00Z"), ("America/Sao_Paulo", "2018-02-18 02:00Z"),
])
def test_cells_around_a_change_of_the_clocks(db, zone, change):
    """Cells are from seconds to hours long, and their ends fall everywhere."""
    db.execute(f"""
        CREATE TABLE ticks AS
        SELECT n / 2 % 2 AS k, at, at AT TIME ZONE 'UTC' - interval '4 h' AS wall
        FROM generate_series(-4000, 4000) n,
             LATERAL (SELECT timestamptz '{change}' + n * interval '23 s') own (at)""")
    db.execute("VACUUM ticks")
    db.execute("""CREATE INDEX ON ticks USING partials (k) INCLUDE (at, wall)
                  WITH (pages_per_range = 1); ANALYZE ticks""")
    db.set({"TimeZone": zone, "enable_seqscan": "off"})
    for key in ["at::date", "date_trunc('day', at)", "date_trunc('hour', at)",
                "to_char(at, 'HH24')", "extract(hour FROM at)", "extract(day FROM at)",
                "date_trunc('hour', at::timestamp)", "date_trunc('hour', wall::timestamptz)",
                *(f"{test} timestamptz '{change}' + interval '{minutes} min'"
                  for test in ("wall <", "at::timestamp::timestamptz >") for minutes in (-20, 20)),
                *(f"at {sign} interval '1 day' < timestamptz '{change}' + interval '{minutes} min'"
                  for sign in "+-" for minutes in (-1440, -20, 20, 50, 1440)),
                f"at::timestamp < (timestamptz '{change}' + interval '10 min')::timestamp"]:
        assert_served(db, f"SELECT {key}, count(*) FROM ticks WHERE at > '2000-01-01' GROUP BY 1")


def test_a_day_key_answers_for_days(db):
    paris = "(placed AT TIME ZONE 'Europe/Paris')::date"
    create_orders(db, "daily", 6000, f"USING partials (status, ({paris})) INCLUDE (amount, placed)")
    db.set({"TimeZone": "Europe/Paris"})
    for key in paris, "date_trunc('day', placed)", "placed::date", "to_char(placed, 'IW')":
        assert_answered(db, f"SELECT {key}, status, avg(amount) FROM daily GROUP BY 1, 2")
    assert_answered(db, "SELECT sum(amount) FROM daily WHERE placed >= '2024-02-01'")
    db.set({"TimeZone": "Asia/Tokyo"})
    sql = "SELECT placed::date, avg(amount) FROM daily WHERE status < 9 GROUP BY 1"
    assert_as_stock(db, sql)


@pytest.mark.parametrize("seed", seeds(3))
def test_generated_queries(db, seed):
    random = Random(seed)
    create_sample(db, random, "facts", rows=1500)
    summarized = Summarized(db, random, "facts")
    if seed % 3 == 2:
        db.force_parallel(1)
    plans = [assert_same(db, summarized.next(), ON) for _ in range(50)]
    assert sum("Summary Index" in our_nodes(plan) for plan in plans) > len(plans) / 20


# Joins

DIMENSIONS = """
    CREATE TABLE statuses AS SELECT n::smallint AS id, 'kind ' || n % 2 AS kind, n * 1.25 AS fee
    FROM generate_series(1, 5) n;
    CREATE TABLE regions (name text, country text);
    INSERT INTO regions VALUES ('east', 'us'), ('east', 'ca'), ('west', 'us'), ('north', NULL);
    CREATE TABLE months AS SELECT first, extract(quarter FROM first) AS quarter
    FROM generate_series(timestamptz '2024-01-01', '2024-12-01', '1 month') first;
    CREATE UNIQUE INDEX ON statuses (id); ANALYZE statuses, regions, months"""
JOINS = [
    "SELECT kind, avg(amount), max(placed) FROM {} JOIN statuses s ON s.id = status GROUP BY 1",
    "SELECT country, count(*), stddev(units) FROM {} LEFT JOIN regions ON name = region GROUP BY 1",
    "SELECT name, count(*), sum(amount) FROM regions LEFT JOIN {} ON name = region GROUP BY 1",
    """SELECT kind, country, sum(fee), sum(units), count(DISTINCT rate) FROM {}
       JOIN statuses s ON s.id = status JOIN regions ON name = region
       WHERE fee < 3 GROUP BY 1, 2""",
    """SELECT sum(amount) FILTER (WHERE fee > 2), sum(rate * fee), avg(amount * fee) FROM {}
       JOIN statuses s ON s.id = status""",
    "SELECT sum(amount) FROM {} WHERE status IN (SELECT id FROM statuses WHERE kind = 'kind 0')",
    "SELECT sum(amount) FROM {} WHERE NOT EXISTS (SELECT FROM regions WHERE name = region)",
    """SELECT quarter, sum(amount) FROM {} JOIN months ON first = date_trunc('month', placed)
       WHERE quarter > 1 GROUP BY 1""",
]


def test_joins_by_keys(db):
    db.execute(DIMENSIONS)
    mirrored = set()
    for sql in (join.format("orders") for join in JOINS):
        ranges = assert_served(db, sql)
        assert ranges.answered > 60 and ranges.from_heap <= (11 if "months" in sql else 0), sql
        mirrored.add("partials_mirror" in db.explain_text(sql))
    assert mirrored == {True, False}


@pytest.mark.parametrize("seed", seeds(1))
def test_generated_joins(db, seed):
    random = Random(seed)
    create_sample(db, random, "facts", rows=1500)
    create_dimensions(None, db, random)
    for key in "small", "whole", "zone", "word", "day", "padded", "token", "(id % 30)":
        db.execute(f"CREATE INDEX ON facts USING partials (flag, {key}) INCLUDE (price, ratio)")
    db.execute("VACUUM ANALYZE facts")
    joins = Joins(random, "facts", columns=["flag", "price"], aggregates=["count", "sum", "avg"])
    plans = [assert_same(db, joins.next(), ON) for _ in range(40)]
    assert any(plan.routes and "Summary Index" in our_nodes(plan) for plan in plans)


def test_a_dimension_skips_ranges_for_a_query_that_reads_more(db):
    create_orders(db, "daily", 6000, "USING partials (day) WITH (pages_per_range = 4)")
    db.execute("""CREATE TABLE holidays AS SELECT date '2024-01-20' + n AS day, n
                  FROM generate_series(1, 3) n; ANALYZE holidays""")
    ranges = assert_served(db, """SELECT unindexed, status, units, sum(amount) FROM daily
                                  JOIN holidays USING (day) WHERE weight > 1 GROUP BY 1, 2, 3""")
    assert ranges.skipped > 5 * ranges.from_heap > 0


# Choosing

def test_an_index_that_lacks_a_column_only_skips(db):
    ranges = assert_served(db, "SELECT sum(unindexed) FROM orders WHERE day > '2024-11-01'")
    assert ranges.answered == 0 and ranges.skipped > 4 * ranges.from_heap > 0
    assert index_of(db, "SELECT region, sum(unindexed) FROM orders GROUP BY 1") is None


def test_the_cheapest_index_that_serves_is_chosen(db):
    create_orders(db, "few", 6000)
    db.execute("""
        CREATE INDEX fine ON few USING partials (region, status, unindexed) INCLUDE (amount, units);
        CREATE INDEX coarse ON few USING partials (region) INCLUDE (amount);
        CREATE INDEX partial ON few USING partials (region) INCLUDE (amount) WHERE units > 3""")
    for sql, index in [("SELECT region, sum(amount) FROM few GROUP BY 1", "coarse"),
                       ("SELECT region, sum(units) FROM few GROUP BY 1", "fine"),
                       ("SELECT status, sum(amount) FROM few GROUP BY 1", "fine"),
                       ("SELECT sum(amount) FROM few WHERE units > 3", "partial")]:
        assert index_of(db, sql) == index
        assert_answered(db, sql)
    for condition in "units > 2", "units > 4":
        assert_as_stock(db, f"SELECT sum(amount) FROM few WHERE {condition}")


def test_the_heap_is_read_where_testing_cells_costs_more(db):
    db.execute("""CREATE TABLE sales AS
                  SELECT n % 2000 AS shop, n % 2 AS k, (n % 977)::numeric(8,2) AS amount
                  FROM generate_series(1, 40000) n""")
    db.execute("VACUUM ANALYZE sales")
    db.execute("CREATE INDEX ON sales USING partials (shop) INCLUDE (amount); RESET cpu_tuple_cost")
    histogram = "SELECT floor(amount / 1000), count(*) FROM sales GROUP BY 1"
    assert index_of(db, "SELECT sum(amount) FROM sales")
    assert index_of(db, histogram) is None
    db.execute("CREATE INDEX coarse ON sales USING partials (k) INCLUDE (amount)")
    assert_answered(db, histogram)


def test_stocks_good_plans_are_kept(db):
    create_orders(db, "few", 20000, DEFINITION, "(id)", "(placed)")
    db.execute("RESET cpu_tuple_cost")
    for sql in ["SELECT sum(amount) FROM few WHERE id = 7", "SELECT max(placed) FROM few",
                "SELECT region, count(*) FROM few WHERE id BETWEEN 500 AND 600 GROUP BY 1",
                "SELECT sum(amount) FROM few WHERE placed BETWEEN '2024-03-01' AND '2024-03-02'",
                "SELECT id, sum(amount) FROM few GROUP BY id ORDER BY id LIMIT 5"]:
        assert not scans(db, sql), sql
    assert index_of(db, "SELECT count(*) FROM few")


@pytest.mark.parametrize("column", ["id", "placed", "position"])
def test_a_b_tree_is_kept_where_ranges_could_not_be_skipped(db, column):
    """A few rows out of place leave a correlation near 1, yet make every range wide."""
    db.execute("""
        CREATE TABLE events (k integer, id integer, position float8, placed timestamptz);
        INSERT INTO events SELECT n % 2, n, n, to_timestamp(n) FROM generate_series(1, 40000) n""")
    db.execute("VACUUM events")
    db.execute(f"""CREATE INDEX ON events USING partials (k) INCLUDE ({column})
                   WITH (pages_per_range = 2); CREATE INDEX ON events ({column});
                   ANALYZE events; RESET cpu_tuple_cost""")
    value = "to_timestamp({})" if column == "placed" else "{}"
    counts = f"SELECT k, count(*) FROM events WHERE {column} {{}} GROUP BY k"
    late = counts.format(f"> {value.format(36000)}")
    assert ranges_of(db, late).from_heap <= 2
    listed = ", ".join(value.format(n * 2000) for n in range(20))
    assert not scans(db, counts.format(f"IN ({listed})"))

    db.execute("""CREATE TABLE moved AS TABLE events; TRUNCATE events; INSERT INTO events
                  SELECT * FROM moved ORDER BY CASE WHEN id % 20 = 0 AND id > 36000
                                                    THEN (id - 36000) * 10 ELSE id END""")
    db.execute("VACUUM ANALYZE events")
    assert not scans(db, late)


def test_the_setting_and_a_drop_reach_prepared_statements(db, few):
    db.execute(f"PREPARE totals AS {few}")
    assert index_of(db, "EXECUTE totals")
    with db.settings(NO_INDEX):
        assert index_of(db, "EXECUTE totals") is None
    rows = Counter(db.text_rows("EXECUTE totals"))
    db.execute(f"DROP INDEX {index_of(db, 'EXECUTE totals')}")
    assert Counter(db.text_rows("EXECUTE totals")) == rows


def test_a_generic_plan_reads_its_parameters_anew(db):
    sql = "SELECT count(*), sum(amount) FROM orders WHERE placed < {} AND status = {}"
    db.set({"plan_cache_mode": "force_generic_plan"})
    db.execute(f"PREPARE early AS {sql.format('$1', '$2')}")
    for arguments in ("'2024-02-01'", 1), ("'2024-12-01'", 2), ("NULL", 1):
        call = "EXECUTE early({}, {})".format(*arguments)
        assert ranges_of(db, call).from_heap <= 1
        with db.settings(OFF):
            expected = db.text_rows(sql.format(*arguments))
        assert db.text_rows(call) == expected


# Writes, snapshots and rights

def test_a_write_spoils_its_range_until_the_next_vacuum(db, few):
    whole = assert_served(db, few).answered
    db.execute("DELETE FROM few WHERE id = 1000")
    assert assert_served(db, few) == (whole - 1, 0, 1)
    db.execute(f"INSERT INTO few {ORDERS.format(3001, 3600)}")
    assert assert_served(db, few).from_heap >= 3
    db.execute("VACUUM (INDEX_CLEANUP on) few")
    assert_answered(db, few)


def test_a_transaction_sees_its_own_writes_but_a_statement_does_not(db, few):
    db.execute("BEGIN; UPDATE few SET amount = -1 WHERE id = 5; SAVEPOINT s")
    db.execute("DELETE FROM few WHERE id = 1500")
    assert assert_served(db, few).from_heap >= 2
    db.execute("ROLLBACK TO s")
    assert_served(db, few)
    insert = "INSERT INTO few (region, id) SELECT region, count(*) FROM few GROUP BY 1 RETURNING id"
    assert index_of(db, insert)
    assert db.column(insert) == [750] * 4
    db.execute("ROLLBACK")


def test_an_old_snapshot_keeps_its_answer(db, other, few):
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    before = Counter(db.text_rows(few))
    db.execute(f"DECLARE later CURSOR FOR {few}")
    other.execute(f"DELETE FROM few WHERE id < 300; INSERT INTO few {ORDERS.format(3001, 4000)}")
    other.execute("VACUUM (INDEX_CLEANUP on) few")
    assert assert_served(db, few).answered > 0
    assert Counter(db.text_rows(few)) == Counter(db.text_rows("FETCH ALL later")) == before
    db.execute("COMMIT")
    assert Counter(assert_as_stock(db, few)) != before


@pytest.mark.parametrize("write_first", [False, True])
@pytest.mark.parametrize("write", ["INSERT INTO few (id) VALUES ({})",
                                   "DELETE FROM few WHERE ctid = '({},1)'"])
def test_serializable_finds_write_skew(db, other, few, write, write_first):
    for number, session in enumerate([db, other]):
        session.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
        if write_first:
            session.execute(write.format(number * 20))
        assert ranges_of(session, few).answered > 0
    for number, session in enumerate([] if write_first else [db, other]):
        session.execute(write.format(number * 20))
    db.execute("COMMIT")
    assert other.error("COMMIT").sqlstate == "40001"


@pytest.fixture
def reader(db, few):
    db.execute("CREATE ROLE index_reader")
    yield "index_reader"
    db.execute("RESET ROLE; DROP OWNED BY index_reader; DROP ROLE index_reader")


def test_policies_come_first(db, few, reader):
    db.execute(f"""
        GRANT SELECT ON few TO {reader}; ALTER TABLE few ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON few USING (status <> 0 AND id > 1000);
        CREATE FUNCTION spy(n int) RETURNS boolean STABLE COST 0.001 LANGUAGE plpgsql
            AS 'BEGIN RAISE NOTICE ''%'', n; RETURN true; END';
        SET ROLE {reader}""")
    ranges = assert_served(db, few)
    assert ranges.answered > 0 and ranges.skipped > 0
    assert_served(db, "SELECT 6 / status, sum(amount) FROM few WHERE 6 / status > 0 GROUP BY 1")
    assert_served(db, "SELECT count(*) FROM few WHERE 1000 / (id / 1000) > 0")
    assert_served(db, "SELECT sum(amount) FROM few WHERE spy(status)")
    assert set(db.notices) == {"1", "2"}

    db.execute(f"RESET ROLE; ALTER POLICY own ON few USING (unindexed = 1); SET ROLE {reader}")
    assert_as_stock(db, few)
    assert index_of(db, few) is None


def test_column_privileges_are_the_querys(db, few, reader):
    db.execute(f"GRANT SELECT (region, units) ON few TO {reader}; SET ROLE {reader}")
    assert_answered(db, "SELECT region, sum(units) FROM few GROUP BY 1")
    assert db.error(few).sqlstate == "42501"
    assert db.error("SELECT sum(units * amount) FROM few").sqlstate == "42501"


def test_use_is_counted(db, few):
    index = index_of(db, few)
    counts = f"""SELECT pg_stat_get_xact_numscans('{index}'::regclass),
                        pg_stat_get_xact_tuples_returned('{index}'::regclass),
                        pg_stat_get_xact_tuples_returned('few'::regclass)"""
    cells = db.value("SELECT cells FROM partials_index_status(%s)", [index])
    db.execute("BEGIN")
    before = db.row(counts)
    db.execute(few)
    assert [now - then for now, then in zip(db.row(counts), before)] == [1, cells, 0]
    db.execute("COMMIT")


# Larger plans

def test_workers_share_the_ranges(db):
    sql = """SELECT date_trunc('week', placed), status, sum(amount), count(DISTINCT region)
             FROM orders WHERE id > 5000 GROUP BY 1, 2"""
    alone = assert_served(db, sql)
    db.force_parallel()
    for leader in "on", "off":
        db.set({"parallel_leader_participation": leader})
        assert db.explain(sql, analyze=True).workers_launched > 0
        assert assert_served(db, sql) == alone


def test_more_cells_than_a_batch_or_the_memory_holds(db):
    db.execute("""CREATE TABLE busy AS SELECT n % 2000 AS k, n, n % 2000 * 1e20 AS wide
                  FROM generate_series(1, 40000) n""")
    db.execute("VACUUM ANALYZE busy")
    db.execute("CREATE INDEX ON busy USING partials (k) INCLUDE (n) WITH (pages_per_range = 100)")
    db.set({"partials.fallback": "off"})
    sql = "SELECT k, sum(n), max(n), stddev(n) FROM busy WHERE k % 7 > 0 GROUP BY k"
    assert assert_served(db, sql).answered > 1
    db.set({"work_mem": "64kB"})
    assert assert_served(db, sql).answered > 1
    assert scans(db, sql, analyze=True)[0]["Early Flushes"] > 0


def test_each_partition_uses_its_own_index(db):
    db.execute(f"""
        CREATE TABLE parted (LIKE orders) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (3000);
        CREATE TABLE high (gone int, LIKE orders); ALTER TABLE high DROP gone;
        ALTER TABLE parted ATTACH PARTITION high DEFAULT;
        CREATE INDEX ON parted {DEFINITION}; INSERT INTO parted {ORDERS.format(1, 6000)}""")
    db.execute("VACUUM ANALYZE parted")
    sql = TOTALS.format("parted")
    assert len({scan["Summary Index"] for scan in scans(db, sql)}) == 2
    assert_answered(db, sql)


@pytest.mark.parametrize("listed", [False, True])
def test_a_shards_index_answers_the_coordinator(make_cluster, listed):
    cluster = make_cluster(shards=1, extension=True, options={} if listed else {"extensions": ""})
    db, (shard,) = cluster.coordinator, cluster.shards
    create_orders(shard, "orders", 12000, f"{DEFINITION} WITH (pages_per_range = 4)")
    shard.execute("""CREATE VIEW rows_read AS
                     SELECT pg_stat_get_xact_tuples_returned('orders'::regclass)""")
    db.execute("""IMPORT FOREIGN SCHEMA public LIMIT TO (orders, rows_read)
                      FROM SERVER shard0 INTO public;
                  CREATE VIEW twice AS TABLE orders UNION ALL TABLE orders""")
    db.set({"TimeZone": "America/New_York", "partials.pushdown": "require"})
    db.execute(DIMENSIONS)
    for sql in [
            *(join.format("twice") for join in JOINS),
            TOTALS.format("twice"),
            "SELECT avg(units), variance(units), avg(weight), avg(span), max(placed) FROM twice",
            "SELECT region, count(DISTINCT status), sum(amount) FROM twice GROUP BY 1",
            "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY status) FROM twice",
            "SELECT region, status, sum(amount) FROM twice GROUP BY ROLLUP (1, 2)",
            """SELECT date_trunc('month', placed), sum(amount) FILTER (WHERE status = 1) FROM twice
               WHERE placed >= '2024-02-10' GROUP BY 1""",
            """SELECT to_char(placed, 'YYYY-MM'), count(*) FROM twice
               WHERE placed::date >= '2024-02-10' GROUP BY 1"""]:
        with db.connection.transaction():
            before = db.value("TABLE rows_read")
            rows = Counter(db.text_rows(sql))
            assert db.value("TABLE rows_read") - before < 2 * 12000 / 4, sql
        with db.settings({**OFF, "partials.pushdown": "off"}):
            assert rows == Counter(db.text_rows(sql)), sql
