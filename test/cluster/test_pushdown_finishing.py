"""What a shard cannot compute is finished on the coordinator, from groups that the shard makes."""
import pytest

from generator import Query, assert_same
from harness.fixtures import fresh_cluster, require_icu
from pushing import OFF, ON, REQUIRE, attach, pushed, refused, verdicts

ROWS = 2400
COLUMNS = """id integer, channel text, feeling mood, day date, paid boolean, status integer,
             price numeric(12,2), loose numeric, ratio float8, single real, cash money,
             span interval"""


def define(db, signature, result, value, volatility="IMMUTABLE"):
    """In PL/pgSQL, so that it is not inlined."""
    db.execute(f"""CREATE FUNCTION {signature} RETURNS {result} {volatility} LANGUAGE plpgsql
                   AS $$ BEGIN RETURN {value}; END $$""")


@pytest.fixture(scope="module")
def shop():
    with fresh_cluster(2) as cluster:
        db = cluster.coordinator
        for each in db, *cluster.shards:
            each.execute("CREATE TYPE mood AS ENUM ('sad', 'happy')")
        cluster.create_table("sales", COLUMNS, "HASH (id)")
        db.execute(f"""
            INSERT INTO sales
            SELECT n, (ARRAY['Web', 'WEB', 'shop', 'Étal', NULL])[n % 5 + 1],
                   (enum_range(NULL::mood))[n % 3], date '2024-01-05' + n % 4, n % 2 = 0,
                   nullif(n % 4, 3), nullif(n % 997, 5) / 8.0, n * 0.125, n / 4.0, n % 64, n,
                   n * interval '1 hour'
            FROM generate_series(1, {ROWS}) n;
            ANALYZE sales, sales_0, sales_1""")
        define(db, "same(x anyelement)", "anyelement", "x")
        define(db, "is_open(x integer)", "boolean", "x > 0")
        define(db, "rate(x integer)", "numeric", "(ARRAY[1.5, 0.250, -2])[x + 1]", "STABLE")
        define(db, "shown(x anyelement)", "text", "format('<%s>', x)")
        define(db, "demanded(x integer)", "integer", "x + 0 / num_nonnulls(x)")
        yield cluster


@pytest.fixture
def db(shop):
    with shop.coordinator.session() as session:
        yield session


def reduced(db, outputs):
    """With and without groups and rows: stock's answer, from far fewer rows, by default."""
    for rest in "", "GROUP BY ROLLUP (paid)", "WHERE id < 0":
        sql = f"SELECT {outputs} FROM sales {rest}"
        assert assert_same(db, Query(sql, {}), ON, OFF).nodes("Partials"), verdicts(db, sql)
        assert db.explain(sql, analyze=True).rows_from_shards <= ROWS / 10


@pytest.mark.parametrize("key", [
    "lower(channel)", "same(feeling)", "day::text", "shown(paid)", "rate(status)", "same(id % 3)",
    "CASE WHEN price > 60 THEN upper(channel) END", "CASE lower(channel) WHEN 'web' THEN 1 END"])
def test_keys_and_values(db, key):
    sql = f"SELECT {key}, avg(price) FROM sales GROUP BY 1"
    assert assert_same(db, Query(sql, {}), ON, OFF).nodes("Partials")
    reduced(db, f"""count(DISTINCT coalesce(({key})::text, 'none')), count(DISTINCT status),
                    mode() WITHIN GROUP (ORDER BY {key}), count(*)""")


def test_sql_json_syntax(db):
    """Its nodes hold formats, which are no expressions."""
    if db.major < 16:
        pytest.skip("the syntax is new in 16")
    reduced(db, """count(*) FILTER (WHERE status::text IS JSON),
                   count(DISTINCT JSON_OBJECT('paid': paid RETURNING jsonb)),
                   max(JSON_ARRAY(status::text FORMAT JSON RETURNING text))""")
    pushed(db, """SELECT JSON_ARRAY(status, name RETURNING jsonb), count(*)
                  FROM sales JOIN (VALUES (0, 'new'), (1, 'open')) s (status, name) USING (status)
                  GROUP BY 1""")


@pytest.mark.parametrize("test", [
    "channel ILIKE 'W%'", "is_open(status)", "price > 9 AND same(paid)", "is_open(-status)"])
def test_filters(db, test):
    calls = ["count(*)", "count(price)", "avg(price)", "sum(price * id)", "sum(id / 100.0)",
             "variance(id)",
             "stddev(loose)", "sum(loose)", "avg(ratio)", "sum(single)", "var_pop(ratio)",
             "min(day)", "max(channel)", "bool_and(paid)", "bit_xor(id)", "regr_count(id, ratio)"]
    reduced(db, ", ".join(f"{call} FILTER (WHERE {test})" for call in calls))
    reduced(db, f"""count(DISTINCT status) FILTER (WHERE {test}), sum(id) FILTER (WHERE {test}),
                    percentile_cont(0.3) WITHIN GROUP (ORDER BY id % 2) FILTER (WHERE {test})""")


@pytest.mark.parametrize("value", [
    "length(lower(channel))", "same(status)::smallint", "same(status) * 4000000000000000000",
    "rate(status)", "rate(status) * 1e200", "same(status)::real", "same(status) / 4::float8",
    "same(status) * 'Infinity'::float8", "rate(status) * 'Infinity'",
    "CASE WHEN lower(channel) = 'web' THEN price ELSE 0 END",
    "CASE lower(channel) WHEN 'web' THEN id WHEN 'shop' THEN same(status) END",
    "CASE WHEN id > 99 THEN CASE WHEN is_open(status) THEN single END ELSE 1 END",
    "(CASE WHEN same(paid) THEN id END)::numeric", "CASE WHEN same(paid) THEN loose END"])
def test_arguments(db, value):
    reduced(db, ", ".join(f"{name}({value}), {name}({value}) FILTER (WHERE id % 7 = 0)"
                          for name in ("count", "sum", "avg", "variance", "min", "max")))


def test_arguments_of_other_types(db):
    reduced(db, """min(lower(channel)), max(same(feeling)), max(same(day)), count(shown(status)),
                   bool_or(is_open(status)), every(is_open(status)), bit_or(same(status)),
                   bit_xor(same(status) + 8), sum(same(status::money))""")


@pytest.mark.parametrize("product", [
    "price * rate(status)", "same(status) * id", "id::bigint * same(status)",
    "(price - 70) * (abs(rate(status)) * 'Infinity')", "(price + 1) * (rate(status) * 'NaN')"])
def test_products(db, product):
    reduced(db, f"sum({product}), avg({product}), count({product}) FILTER (WHERE price > 9)")


def test_a_product_overflows_as_in_stock(db):
    reduced(db, "variance(id * same(status)), sum(id * (same(status) * 400000))")
    db.set(REQUIRE)
    assert db.error("SELECT sum(id * (same(status) * 500000)) FROM sales").sqlstate == "22003"


def test_distinct_values_behind_a_case(db):
    pushed(db, """SELECT count(DISTINCT CASE WHEN lower(channel) = 'web' THEN id % 50 END),
                         count(DISTINCT day) FROM sales""")


@pytest.mark.parametrize("outputs", [
    "sum(id / status) FILTER (WHERE is_open(status))",
    "sum(CASE WHEN is_open(status) THEN 12 / status END)",
    "count(*) FILTER (WHERE is_open(status) AND 12 / status > 6)",
    "count(DISTINCT coalesce(same(id), 12 / status))",
    "sum(same(12 / status)) FILTER (WHERE status > 0)",
    "sum(demanded(status)) FILTER (WHERE status IS NOT NULL)",
    "sum(demanded(id % 2)), count(DISTINCT demanded(id % 3)), count(DISTINCT demanded(id % 5))",
    "sum(id * 2000000) FILTER (WHERE same(id < 9))",
    "count(*) FILTER (WHERE same(id < 0) AND id > 1 / $1::integer)",
    "sum(CASE WHEN same(id < 0) THEN 1 / $1::integer END)"])
def test_nothing_fails_on_a_row_that_stock_skips(db, outputs):
    pushed(db, f"SELECT {outputs} FROM sales", arguments=["0"] * ("$1" in outputs))


def test_no_operator_fails_on_a_row_that_stock_skips(db, shop):
    columns = "valid boolean, name text, pattern text, doc json, grid integer[]"
    shop.shards[0].execute(rf"""
        CREATE TABLE oddities ({columns});
        INSERT INTO oddities VALUES (true, 'abc', 'a%', '{{"k": 1}}', ARRAY[1]),
                                    (false, 'abc', 'a\', '{{"k": "\u0000"}}', ARRAY[[[1]]])""")
    attach(db, "oddities", columns)
    for value in ["name LIKE pattern", "name NOT LIKE ALL (ARRAY[pattern])", "doc ->> 'k'",
                  "doc #>> '{k}'", "grid || 1", "1 || grid", "grid || ARRAY[2]"]:
        pushed(db, f"SELECT count({value}) FILTER (WHERE same(valid)) FROM oddities")


def test_no_sum_overflows_on_rows_that_stock_skips(db, shop):
    columns = "valid boolean, single real, ratio float8, loose numeric"
    shop.shards[0].execute(f"""
        CREATE TABLE readings ({columns});
        INSERT INTO readings
        VALUES (false, 3e38, 1e308, 9e131071), (true, 1, 2, 3), (true, 2e30, 2e120, 2e120);
        INSERT INTO readings TABLE readings""")
    attach(db, "readings", columns)
    pushed(db, "SELECT {} FROM readings".format(", ".join(
        f"{name}({column}) FILTER (WHERE same(valid))"
        for name in ("sum", "avg", "variance") for column in ("single", "ratio", "loose"))))


@pytest.mark.parametrize("type_name, values", [
    ("numeric", ["1.0", "1.00"]), ("float8", ["0", "-0"]), ("interval", ["1 day", "24 hours"]),
    ("bpchar", ["a", "a "]), ("jsonb", ["1.0", "1.00"]), ("numeric[]", ["{1.0}", "{1.00}"]),
    ("json", ["[1]", "[ 1]"]), ("numrange", ["[1,2)", "[1.0,2)"]), ("point", ["(0,1)", "(-0,1)"]),
    ("text COLLATE caseless", ["a", "A"])])
def test_equal_values_that_differ_stay_apart(db, shop, type_name, values):
    shard = shop.shards[0]
    for each in db, shard:
        each.execute("DROP TABLE IF EXISTS twins CASCADE")
        if "caseless" in type_name:
            require_icu(each)
            each.execute("""CREATE COLLATION caseless
                            (provider = icu, locale = 'en-u-ks-level2', deterministic = false)""")
    shard.execute(f"CREATE TABLE twins (x {type_name})")
    shard.copy_rows("twins", [[value] for value in [*values, values[0], None]])
    attach(db, "twins", f"x {type_name}")
    sql = 'SELECT shown(x) COLLATE "C", count(*) FROM twins GROUP BY 1'
    pushed(db, sql)
    assert sorted(count for _, count in db.rows(sql)) == [1, 1, 2]


def test_many_values_are_declined_with_the_cause(db):
    sql = "SELECT sum(price) FILTER (WHERE is_open(id)) FROM sales"
    reason = refused(db, sql)
    assert "little reduction" in reason and "is_open() is not built in" in reason
    pushed(db, sql)


def test_stock_keeps_its_probe_for_an_extreme(db, shop):
    shop.shards[0].execute("""CREATE TABLE names AS SELECT md5(n::text) AS name
                              FROM generate_series(1, 5000) n""")
    attach(db, "names", "name text")
    db.execute("ALTER FOREIGN TABLE names_0 OPTIONS (ADD use_remote_estimate 'true')")
    shop.shards[0].execute("CREATE INDEX ON names (lower(name)); ANALYZE names")
    db.execute("CREATE INDEX ON names (lower(name))")
    sql = "SELECT min(lower(name)) FROM names"
    with db.settings({"partials.pushdown": "off"}):
        if db.major == 16 and not db.explain(sql).nodes("Limit"):
            pytest.skip("this server plans no probe here")
    assert "first row" in refused(db, sql)


def test_a_page_of_groups_has_all_their_rows(db):
    pushed(db, """SELECT day, sum(price) FILTER (WHERE is_open(status)), min(lower(channel))
                  FROM sales GROUP BY day ORDER BY day LIMIT 2""", ordered=True)


@pytest.mark.parametrize("output", [
    "sum(span) FILTER (WHERE is_open(status))", "corr(id, ratio) FILTER (WHERE is_open(status))"])
def test_what_could_overflow_on_skipped_rows_is_refused(db, output):
    assert "is_open() is not built in" in refused(db, f"SELECT {output} FROM sales")


def test_a_cached_plan_calls_the_function_as_stock_would(db):
    define(db, "weight(x integer)", "integer", "x * current_setting('app.factor')::int", "STABLE")
    db.execute("""CREATE ROLE finisher; GRANT SELECT ON sales TO finisher; SET ROLE finisher;
                  SET partials.pushdown = require; SET app.factor = 1;
                  PREPARE q AS SELECT sum(weight(status)) FROM sales""")
    assert db.value("EXECUTE q") == 1800
    db.execute("SET app.factor = 2")
    assert db.value("EXECUTE q") == 3600
    db.execute("RESET ROLE; REVOKE EXECUTE ON FUNCTION weight FROM PUBLIC; SET ROLE finisher")
    db.set(ON)
    assert db.error("EXECUTE q").sqlstate == "42501"
    db.execute("RESET ROLE; DROP OWNED BY finisher; DROP ROLE finisher")


def test_a_function_may_read_the_shards_that_are_being_asked(db):
    define(db, "known(x integer)", "boolean", "EXISTS (SELECT FROM sales WHERE id = x)", "STABLE")
    pushed(db, "SELECT avg(price) FILTER (WHERE known(status)) FROM sales")


def test_direct_reads_and_rescans(db):
    pushed(db, """SELECT n, (SELECT sum(price * rate(status)) FILTER (WHERE same(status + n) > 2)
                             FROM sales) FROM generate_series(0, 3) n""")
    plan = assert_same(db, Query("""SELECT avg(ratio) FILTER (WHERE is_open(status)),
                                           count(DISTINCT shown(single)) FROM sales""", {}),
                       {**REQUIRE, "partials.direct_reads": "on"}, OFF)
    assert plan.nodes("Direct Read")


def test_states_from_shards_that_have_the_extension(make_cluster):
    cluster = make_cluster(1, extension=True)
    db = cluster.coordinator
    cluster.create_table("sales", "id integer, ratio float8", "HASH (id)")
    db.execute("INSERT INTO sales SELECT n, n / 4.0 FROM generate_series(1, 50) n")
    define(db, "is_open(x integer)", "boolean", "x > 0")
    calls = "summarize(id)", "summarize_pair(id, ratio)", "avg(ratio)", "corr(id, ratio)"
    for test in "is_open(id % 3)", "is_open(-id)":
        outputs = ", ".join(f"{call} FILTER (WHERE {test})" for call in calls)
        for rest in "", "GROUP BY id % 3", "WHERE id < 0":
            pushed(db, f"SELECT {outputs} FROM sales {rest}")


def test_a_declared_merge_gets_its_row_from_an_empty_shard(make_cluster):
    cluster = make_cluster(1, options={"extensions": "plpgsql"})
    db = cluster.coordinator
    cluster.create_table("sales", "id integer", "HASH (id)")
    for each in db, *cluster.shards:
        each.execute("""
            CREATE AGGREGATE size(integer) (SFUNC = int4pl, STYPE = integer, INITCOND = 0);
            ALTER EXTENSION plpgsql ADD AGGREGATE size(integer)""")
    db.execute("""CREATE AGGREGATE sizes(integer) (SFUNC = int4pl, STYPE = integer);
                  SELECT partials_declare_split('size(integer)', 'sizes(integer)')""")
    define(db, "is_open(x integer)", "boolean", "x > 0")
    pushed(db, "SELECT size(id) FROM sales")
    refused(db, "SELECT size(id), count(*) FILTER (WHERE is_open(id)) FROM sales")
