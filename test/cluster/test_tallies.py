"""Tallies against the built-in aggregates, under every kind of plan."""
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.fixtures import fresh_database, require_icu

FRACTIONS = "ARRAY[0, 0.07, 0.25, 0.5, NULL, 0.7, 0.999, 1]::float8[]"

# Values are made from r, a scattered integer, with many repeats and the awkward cases of each type.
COLUMNS = {
    "smallint": "r % 50 - 25",
    "integer": "r % 700",
    "bigint": "(r % 3 - 1) * 9223372036854775000 + r % 40",
    "numeric": """CASE r % 11 WHEN 0 THEN round(r % 7, (r % 3)::int)
        WHEN 1 THEN (r % 9) / 7.0 WHEN 2 THEN (r % 5 - 2) * 1e30 + 0.5
        WHEN 3 THEN ('{NaN,Infinity,-Infinity,1e-40}'::numeric[])[r % 4 + 1]
        ELSE (r % 300) * 0.25 END""",
    "real": "(r % 90) / 7.0",
    "float8": """CASE WHEN r % 5 = 0
        THEN ('{NaN,Infinity,-Infinity,0,-0,5e-324}'::float8[])[r % 6 + 1]
        ELSE (r % 201 - 100) / 3.0 END""",
    "interval": "make_interval(0, (r % 3)::int, 0, (r % 4 * 15)::int, (r % 5 * 6)::int)",
    "text": "(ARRAY['', 'pear', 'Quince', 'é', 'a\"\\b', E'\\n'])[r % 6 + 1] || repeat('z', r % 7)",
    "uuid": "md5((r % 200)::text)",
    "date": """CASE WHEN r % 9 = 0
        THEN ('{infinity,-infinity,4714-11-24 BC,5874897-12-31}'::date[])[r % 4 + 1]
        ELSE date '1999-12-01' + r % 100 END""",
}
STATES = {"real": "float_tally", "float8": "float_tally", "interval": "interval_tally",
          "text": "text_tally", "uuid": "uuid_tally", "date": "date_tally"}
each_type = pytest.mark.parametrize("kind", COLUMNS)


def state_of(kind):
    return STATES.get(kind, "numeric_tally")


def results(kind):
    """Each aggregate over tallies, with its extra arguments and the built-in that it equals."""
    ordered = "WITHIN GROUP (ORDER BY x)"
    yield "count_distinct", "", "count(DISTINCT x)"
    yield "most_common", "", f"mode() {ordered}"
    for fraction in (0, 0.07, 0.5, 1):
        yield "percentile_discrete", f", {fraction}", f"percentile_disc({fraction}) {ordered}"
    if kind not in ("text", "uuid", "date"):
        yield "median", "", f"percentile_cont(0.5) {ordered}"
        yield "percentile", ", 0.93", f"percentile_cont(0.93) {ordered}"
        yield "percentiles", f", {FRACTIONS}", f"percentile_cont({FRACTIONS}) {ordered}"


def aggregates(kind, over=""):
    return ", ".join(f"{name}(t{extra}) {over}" for name, extra, _ in results(kind))


def functions(kind, state="t"):
    return ", ".join(f"{name}_of({state}{extra})" for name, extra, _ in results(kind))


def built_ins(kind):
    return ", ".join(stock for _, _, stock in results(kind))


def assert_same(db, ours, stock):
    """Compares under the server's own equality, for which 1.0 is 1.00 and NaN is NaN."""
    db.execute(f"CREATE TEMP TABLE ours AS SELECT * FROM ({ours}) AS q ({names(db, ours)})")
    try:
        assert db.value("SELECT count(*) FROM ours") > 0
        assert db.text_rows(f"""(TABLE ours EXCEPT ALL ({stock}))
                                UNION ALL (({stock}) EXCEPT ALL TABLE ours)""") == []
    finally:
        db.execute("DROP TABLE ours")


def names(db, query):
    width = len(db.execute(f"SELECT * FROM ({query}) AS q LIMIT 0").description)
    return ", ".join(f"c{number}" for number in range(width))


@pytest.fixture(scope="module")
def loaded(server):
    """For each type, rows in `raw_TYPE` and their tallies by group and day in `daily_TYPE`."""
    with fresh_database(server) as db:
        db.set({"partials.fused_scan": "off"})
        for kind, value in COLUMNS.items():
            collation = 'COLLATE "C"' if kind == "text" else ""
            db.execute(f"""
                CREATE TABLE raw_{kind} AS
                SELECT id, length(id::text) + id % 3 * 10 AS g, id / 7 % 40 AS day,
                       CASE WHEN r % 13 > 0 AND id > 9 THEN ({value})::{kind} END {collation} AS x
                FROM generate_series(1, 3000) AS id, abs(hashint4(id) / 2) AS r;
                CREATE TABLE daily_{kind} AS
                SELECT g, day, tally(x) AS t FROM raw_{kind} GROUP BY g, day;
                ANALYZE raw_{kind}, daily_{kind}""")
        yield db


@pytest.fixture
def data(loaded):
    yield loaded
    loaded.execute("RESET ALL; SET partials.fused_scan = off")


@each_type
def test_results_equal_the_built_ins(data, kind):
    stock = f"SELECT g, count(x), {built_ins(kind)} FROM raw_{kind} GROUP BY ROLLUP (g)"
    assert_same(data, f"""SELECT g, total_count(t), {aggregates(kind)}
                          FROM daily_{kind} GROUP BY ROLLUP (g)""", stock)
    assert_same(data, f"""SELECT g, count_of(tally(x)), {functions(kind, "tally(x)")}
                          FROM raw_{kind} GROUP BY ROLLUP (g)""", stock)


@each_type
def test_entries_are_the_groups_in_order(data, kind):
    assert_same(
        data,
        f"SELECT e.* FROM tally_entries((SELECT tally(x) FROM raw_{kind})) WITH ORDINALITY AS e",
        f"""SELECT x, count(*), row_number() OVER (ORDER BY x)
            FROM raw_{kind} WHERE x IS NOT NULL GROUP BY x""")


@each_type
def test_no_rows_and_null_tallies_give_what_the_built_ins_give(data, kind):
    expected = data.text_rows(f"SELECT {built_ins(kind)} FROM raw_{kind} WHERE false")
    nothing = f"(SELECT NULL::{state_of(kind)} AS t) AS nothing"
    assert data.text_rows(f"SELECT {aggregates(kind)} FROM daily_{kind} WHERE false") == expected
    assert data.text_rows(f"SELECT {aggregates(kind)} FROM {nothing}") == expected
    assert data.text_rows(f"SELECT {functions(kind)} FROM {nothing}") == expected
    assert data.rows(f"SELECT tally_entries(t) FROM {nothing}") == []
    assert data.text_rows(f"SELECT combine(t), NULL - combine(t) FROM {nothing}") == [
        ('{"count": 0, "entries": []}',) * 2]


@each_type
def test_every_route_gives_the_same_bytes(data, kind):
    state = state_of(kind)
    whole = f"(SELECT tally(x) FROM raw_{kind})"
    routes = [
        f"SELECT tally(x ORDER BY id DESC) FROM raw_{kind}",
        f"SELECT combine(t) FROM daily_{kind}",
        f"SELECT combine_once(t, g * 100 + day) FROM daily_{kind}, generate_series(1, 2)",
        f"SELECT tally(x) FILTER (WHERE g < 9) + tally(x) FILTER (WHERE g >= 9) FROM raw_{kind}",
        f"SELECT {whole} + tally(x) - tally(x) FROM raw_{kind} WHERE day = 3",
        f"SELECT {whole}::text::{state}",
        f"SELECT {whole}::json::{state}",
        f"SELECT {whole}::bytea::{state}",
    ]
    data.set({"extra_float_digits": -3, "DateStyle": "SQL, DMY", "IntervalStyle": "sql_standard"})
    expected = data.value(f"SELECT {whole}::bytea")
    for route in routes:
        assert data.value(f"SELECT ({route})::bytea") == expected, route


@pytest.mark.parametrize("kind", ["numeric", "float8", "interval", "text", "uuid", "date"])
def test_parallel_workers_give_the_same_answers(data, kind):
    queries = [f"SELECT g, tally(x) FROM raw_{kind} GROUP BY g ORDER BY g",
               f"""SELECT combine(t), total_count(t), combine(t) FILTER (WHERE g < 0),
                          {aggregates(kind)} FROM daily_{kind}"""]
    serial = [data.text_rows(query) for query in queries]
    data.force_parallel()
    data.set({"parallel_leader_participation": "off"})
    for query, expected in zip(queries, serial):
        plan = data.explain(query, analyze=True)
        assert plan.workers_launched > 0
        assert "Partial" in [node["Partial Mode"] for node in plan.nodes("Aggregate")]
        assert data.text_rows(query) == expected


@pytest.mark.parametrize("kind", ["numeric", "text"])
def test_hash_aggregation_sees_the_memory_and_spills(data, kind):
    query = f"SELECT g, day, tally(x) FROM raw_{kind} GROUP BY g, day"
    data.set({"work_mem": "64kB", "hash_mem_multiplier": 1, "enable_sort": "off"})
    (node,) = data.explain(query, analyze=True).nodes("Aggregate")
    assert node["HashAgg Batches"] > 1
    assert sorted(data.text_rows(query)) == sorted(data.text_rows(f"TABLE daily_{kind}"))


@pytest.mark.parametrize("kind", ["integer", "numeric", "float8", "interval", "text"])
@pytest.mark.parametrize("before, after", [(3, 1), (0, 0), (None, 0)])
def test_window_frames_equal_aggregates_over_their_rows(data, kind, before, after):
    start = "UNBOUNDED" if before is None else before
    window = f"WINDOW w AS (ORDER BY day RANGE BETWEEN {start} PRECEDING AND {after} FOLLOWING)"
    framed = data.text_rows(f"""
        SELECT day, (SELECT combine(t) FROM daily_{kind} WHERE g = 3
                     AND day BETWEEN d.day - {99 if before is None else before} AND d.day + {after})
        FROM daily_{kind} AS d WHERE g = 3 ORDER BY day""")
    assert framed == data.text_rows(f"""
        SELECT DISTINCT ON (day) day, tally(x) OVER w FROM raw_{kind} WHERE g = 3 {window}
        ORDER BY day""")
    expected = data.text_rows(
        f"SELECT {functions(kind)}, t FROM unnest(%s::text[]::{state_of(kind)}[]) AS t",
        [[state for _, state in framed]])
    assert expected == data.text_rows(f"""
        SELECT {aggregates(kind, "OVER w")}, combine(t) OVER w
        FROM daily_{kind} WHERE g = 3 {window} ORDER BY day""")


def test_tallies_from_shards_merge(make_cluster):
    cluster = make_cluster(shards=2, extension=True)
    db = cluster.coordinator
    cluster.create_table("visits", "id integer, x numeric", "HASH (id)")
    db.execute("INSERT INTO visits SELECT i, i % 37 * 0.5 FROM generate_series(1, 500) AS i")
    cluster.on_shards("CREATE VIEW visit_tally AS SELECT tally(x) AS t FROM visits")
    for number in range(2):
        db.execute(f"""CREATE FOREIGN TABLE tally_{number} (t numeric_tally)
                       SERVER shard{number} OPTIONS (table_name 'visit_tally')""")
    assert db.rows(f"""SELECT {aggregates("numeric")}
                       FROM (TABLE tally_0 UNION ALL TABLE tally_1) AS t (t)""") == db.rows(
        f"SELECT {built_ins('numeric')} FROM (TABLE visits OFFSET 0) AS visits")


def test_concurrent_upserts_lose_nothing(db):
    db.execute("CREATE TABLE seen (day integer PRIMARY KEY, users numeric_tally)")

    def write(writer):
        with db.session() as session:
            for step in range(50):
                session.execute(f"""
                    INSERT INTO seen SELECT 1, tally({writer * 10 + step})
                    ON CONFLICT (day) DO UPDATE SET users = seen.users + excluded.users""")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))
    assert db.row("SELECT count_of(users), count_distinct_of(users) FROM seen") == (150, 70)


def test_every_size_of_numeric_comes_back_as_it_went_in(data):
    values = ["0", "0.000", "9223372036854775807", "9223372036854775808", "-9223372036854775808",
              "-9223372036854775809", "922337203685477.5807", "1e18", "1e19", "0.00000000000000001",
              "1.0000000000000000000000", "1e131071", "-1e-16383", "12345678901234567890.123"]
    for value in values:
        assert data.row("""
            SELECT most_common_of(t)::text = x::text, t::text::numeric_tally = t
            FROM (SELECT %s::numeric AS x) AS x, LATERAL (SELECT tally(y) AS t
                 FROM (SELECT x) AS y (y)) AS t""", [value]) == (True, True), value


class TestLimits:
    def test_the_cap_stops_every_way_of_growing_and_names_itself(self, db):
        db.execute("""CREATE TABLE big AS SELECT i % 2 AS part, tally(i) AS t
                      FROM generate_series(1, 20000) AS i GROUP BY 1;
                      SET partials.max_tally_size = '256kB'""")
        for query in ["SELECT tally(i) FROM (SELECT generate_series(1, 1e12::bigint) AS i) AS i",
                      "SELECT tally(repeat(i::text, 100000)) FROM generate_series(1, 9) AS i",
                      "SELECT combine(t) FROM big", "SELECT median(t) FROM big",
                      "SELECT percentile(t, 0.5) OVER () FROM big",
                      "SELECT combine_once(t, part) FROM big",
                      "SELECT a.t + b.t FROM big AS a, big AS b"]:
            error = db.error(query)
            assert error.sqlstate == "54000", query
            assert "partials.max_tally_size" in error.message_primary
            assert all(word in error.message_hint for word in ("Round", "hll", "tdigest"))

        # What is stored can still be read, dumped and made smaller.
        assert db.row("""SELECT count_distinct_of(t), median_of(t), count_of(t - t),
                                (SELECT total_count(t) FROM big), length(t::text) > 0
                         FROM big WHERE part = 1""") == (10000, 10000, 0, 20000, True)

    def test_a_sliding_frame_holds_only_its_own_values(self, db):
        db.set({"partials.max_tally_size": "64kB"})
        assert db.value("""
            SELECT max(m) FROM (SELECT median(t) OVER (ORDER BY i ROWS 10 PRECEDING) AS m
            FROM (SELECT i, tally(i) AS t FROM generate_series(1, 20000) AS i GROUP BY i) AS t) AS m
            """) == 19995

    def test_a_long_merge_can_be_cancelled(self, db):
        db.execute("""CREATE TABLE big AS SELECT tally(i) AS t FROM generate_series(1, 200000) AS i;
                      SET statement_timeout = '50ms'""")
        assert db.error("SELECT median(t) FROM big, generate_series(1, 100000)").sqlstate == "57014"
        db.execute("RESET statement_timeout")
        assert db.value("SELECT median(t) FROM big") == 100000.5


class TestText:
    def test_a_nondeterministic_collation_is_refused(self, db):
        require_icu(db)
        db.execute("""CREATE COLLATION any_case
                      (provider = icu, locale = 'und-u-ks-level2', deterministic = false)""")
        error = db.error("SELECT tally(x COLLATE any_case) FROM unnest('{a,A}'::text[]) AS x")
        assert (error.sqlstate, "any_case" in error.message_primary) == ("0A000", True)
        assert db.value("""SELECT most_common_of(tally(x COLLATE "en-x-icu"))
                           FROM unnest('{pear,Quince}'::text[]) AS x""") == "Quince"

    def test_the_bytes_do_not_depend_on_the_encoding_of_the_database(self, db, server):
        query = "SELECT tally(x) FROM unnest('{é,€,z,é}'::text[]) AS x"
        options = "ENCODING 'WIN1252' LOCALE 'C' TEMPLATE template0"
        with fresh_database(server, options=options) as other:
            other.set({"client_encoding": "UTF8"})
            for form in ("({})::bytea", "({})::text::text_tally::text", "most_common_of(({}))"):
                select = "SELECT " + form.format(query)
                assert other.value(select) == db.value(select)
            greek = db.value("SELECT tally('λ')::bytea")
            assert other.error("SELECT %s::bytea::text_tally", [greek]).sqlstate == "22P05"


def test_infinite_intervals_are_kept_on_every_version(db):
    text = '{"count": 3, "entries": [["-Infinity", 1], ["Infinity", 2]]}'
    assert db.value("SELECT %s::interval_tally::text", [text]) == text
    query = "SELECT most_common_of(%s::interval_tally)::text"
    if db.major >= 17:
        assert db.value(query, [text]) == "infinity"
        assert db.value("""SELECT tally(x)::text
                           FROM unnest('{infinity,-infinity,infinity}'::interval[]) AS x""") == text
    else:
        assert db.error(query, [text]).sqlstate == "0A000"
