"""The summary index that partials_explain_local proposes really serves the query."""
import pytest

from harness.fixtures import fresh_database

STOCK = {"partials.fused_scan": "off"}
ROW = """SELECT fused, summary_index, reason, proposal FROM partials_explain_local(%s)
         WHERE relation = 'sales'::regclass"""


@pytest.fixture(scope="module")
def shop(server):
    with fresh_database(server) as database:
        database.execute("""
            CREATE TABLE sales (id integer, at timestamptz, day date, shipped timestamptz,
                                region varchar(9), "Kind" integer, amount numeric(9,2),
                                units integer, weight float8, note text);
            INSERT INTO sales
            SELECT n, at, at, timestamptz '2025-01-01Z' + n * 7919 % 9000 * interval '1 hour',
                   'r' || n % 4, n % 3, n * 37 % 9973 / 10.0, n * 13 % 1009, n % 777 / 8.0, n
            FROM generate_series(1, 40000) n,
                 LATERAL (SELECT timestamptz '2025-01-01Z' + n * interval '5 min' AS at) t;
            CREATE TABLE kinds AS SELECT n AS id, 'k' || n % 2 AS name, 1.5 * n AS rate
            FROM generate_series(0, 2) n""")
        database.execute("VACUUM ANALYZE sales, kinds")
        yield database


@pytest.fixture
def db(shop):
    with shop.session() as session:
        session.execute("SET TimeZone = 'America/New_York'; BEGIN")
        yield session


def assert_served(db, sql):
    *_, reason, proposal = db.row(ROW, [sql])
    assert proposal, reason
    db.execute(proposal)
    with db.settings(STOCK):
        expected = sorted(db.text_rows(sql), key=repr)
    assert sorted(db.text_rows(sql), key=repr) == expected
    (scan,) = db.explain(sql, analyze=True).nodes("Fused Scan")
    assert "Summary Index" in scan, proposal
    assert scan["Rows Read"] < 40000 / 3 and scan["Ranges Answered"] > 0, (proposal, scan)
    fused, index, reason, again = db.row(ROW, [sql])
    assert fused and index and (reason, again) == (None, None)
    return proposal


@pytest.mark.parametrize("sql", [
    "SELECT count(*) FROM sales",
    "SELECT sum(amount), max(at), count(note), sum(weight) FROM sales",
    """SELECT region, avg(amount), stddev(units) FROM sales WHERE "Kind" IN (1, 2) GROUP BY 1""",
    "SELECT upper(region), sum(amount * units) FILTER (WHERE units > 500) FROM sales GROUP BY 1",
    "SELECT region, sum(units) FROM sales WHERE at >= '2025-03-01' GROUP BY 1",
    "SELECT sum(units) FROM sales WHERE at >= now() - (now() - '2025-03-01') AND amount > 50",
    "SELECT at::date, sum(amount) FROM sales GROUP BY 1",
    "SELECT date_trunc('week', at), region, sum(amount) FROM sales GROUP BY 1, 2",
    "SELECT date_trunc('month', shipped), min(units) FROM sales GROUP BY 1",
    "SELECT date_trunc('week', at + interval '1 day') - interval '1 day', count(*) FROM sales "
    "GROUP BY 1",
    "SELECT region, sum(amount / units) FROM sales WHERE units <> 0 GROUP BY 1",
    """SELECT sum(6 / "Kind") FILTER (WHERE "Kind" > 0) FROM sales""",
    """SELECT count(*) FROM sales WHERE "Kind" = 0 OR 6 / "Kind" > 3""",
    "SELECT to_char(at, 'YYYY-MM'), count(*) FROM sales GROUP BY 1",
    "SELECT extract(hour FROM at) > 11, count(*) FROM sales GROUP BY 1",
    "SELECT date_trunc('month', day), sum(units) FROM sales GROUP BY 1",
    "SELECT units / 100, count(DISTINCT region), min(region) FROM sales GROUP BY 1",
    """SELECT region, "Kind", sum(units) FROM sales GROUP BY ROLLUP (1, 2)""",
    """SELECT name, sum(amount * rate) FROM sales JOIN kinds k ON k.id = "Kind" GROUP BY 1""",
    "SELECT DISTINCT region FROM sales"])
def test_a_proposal_serves_its_query(db, sql):
    assert_served(db, sql)


def test_a_proposal_serves_other_constants_too(db):
    proposal = assert_served(db, "SELECT sum(units) FROM sales WHERE region = 'r1'")
    assert proposal == "CREATE INDEX ON public.sales USING partials (region) INCLUDE (units)"


def test_the_operator_class_is_found_off_the_search_path(db):
    sql = "SELECT sum(units + 1) FROM public.sales"
    db.execute("SET search_path = pg_catalog")
    db.execute(db.value("SELECT proposal FROM public.partials_explain_local(%s)", [sql]))
    assert "Summary Index" in db.explain_text(sql)


def test_a_b_tree_is_beaten_only_if_it_reads_much(db):
    db.execute("CREATE INDEX ON sales (id); SET random_page_cost = 1")
    few = db.row(ROW, ["SELECT sum(units) FROM sales WHERE id < 10"])
    assert not few[0] and few[3] is None
    many = "SELECT sum(units) FROM sales WHERE id < 5000"
    assert not db.row(ROW, [many])[0]
    assert_served(db, many)
    assert db.value("SHOW enable_indexscan") == "on"


@pytest.mark.parametrize("sql", [
    "SELECT max(at) FROM sales", "SELECT max(at) FROM sales WHERE region = 'r1'",
    "SELECT day, sum(units) FROM sales GROUP BY 1 ORDER BY 1 LIMIT 1"])
def test_a_b_tree_that_stops_early_is_not_beaten(db, sql):
    db.execute("CREATE INDEX ON sales (at); CREATE INDEX ON sales (day)")
    fused, _, reason, proposal = db.row(ROW, [sql])
    assert not fused and proposal is None and "the server's own plan" in reason


def test_each_scan_of_a_table_gets_its_own_proposal(db):
    db.execute("CREATE INDEX ON sales (id); SET random_page_cost = 1")
    sql = """SELECT (SELECT sum(amount) FROM sales WHERE region = 'r1'),
                    (SELECT sum(units) FROM sales WHERE id < 5000)"""
    assert {(fused, proposal.split("INCLUDE ")[1].split()[0])
            for fused, _, _, proposal in db.rows(ROW, [sql])} == {(True, "(amount)"),
                                                                  (False, "(units)")}


@pytest.mark.parametrize("sql", [
    "SELECT (SELECT sum(units) FROM parts WHERE region > 'r1') FROM kinds",
    "SELECT * FROM kinds, (SELECT region, sum(units) FROM parts GROUP BY 1) s",
    "SELECT region, sum(units) FROM parts GROUP BY 1"])
def test_each_partition_gets_a_proposal_also_in_a_subquery(db, sql):
    db.execute("""
        CREATE TABLE parts (id integer, region text, units integer) PARTITION BY HASH (id);
        CREATE TABLE part_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE part_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO parts SELECT id, region, units FROM sales WHERE id < 9000; ANALYZE parts""")
    assert db.column("SELECT proposal FROM partials_explain_local(%s) WHERE fused", [sql]) == [
        f"CREATE INDEX ON public.part_{n} USING partials (region) INCLUDE (units)" for n in (0, 1)]


def test_an_index_whose_keys_do_not_reduce(db):
    db.execute("CREATE INDEX ON sales USING partials (region, note, units)")
    *_, reason, proposal = db.row(ROW, ["SELECT region, sum(units) FROM sales GROUP BY 1"])
    assert "nothing of the vacuumed table" in reason and "(region) INCLUDE (units)" in proposal


@pytest.mark.parametrize("sql, words", [
    ("SELECT sum(units) FROM sales WHERE shipped > now()", "too many values"),
    ("SELECT corr(weight, units) FROM sales", "its keys (weight, (units)::double precision)"),
    ("SELECT string_agg(note, '') FROM sales", "string_agg"),
    ("TABLE sales", "no aggregate")])
def test_none_is_proposed_that_would_not_serve(db, sql, words):
    *_, reason, proposal = db.row(ROW, [sql])
    assert proposal is None and words in reason


def test_what_a_new_table_needs(db):
    sql = "SELECT region, sum(units) FROM sales GROUP BY 1"
    db.execute("CREATE TEMPORARY TABLE sales AS TABLE sales")
    assert "run ANALYZE" in db.row(ROW, [sql])[2]
    db.execute("ANALYZE sales")
    db.execute(db.row(ROW, [sql])[3])
    *_, reason, proposal = db.row(ROW, [sql])
    assert "run VACUUM" in reason and proposal is None
    db.execute("""ALTER TABLE sales RENAME TO analyzed;
                  CREATE TEMPORARY TABLE sales AS TABLE analyzed;
                  CREATE INDEX ON sales USING partials (region) INCLUDE (units)""")
    assert "run VACUUM" in db.row(ROW, [sql])[2]
