"""What a shard is asked means what the query meant: types, constants, parameters and collations."""
import pytest
from psycopg.sql import quote

from generator import Query, assert_same
from harness.fixtures import fresh_cluster, require_icu
from pushing import OFF, ON, attach, pushed, refused


@pytest.fixture(scope="module")
def shop():
    with fresh_cluster(2) as cluster:
        cluster.on_shards("CREATE TYPE mood AS ENUM ('happy', 'sad')")
        cluster.coordinator.execute("CREATE TYPE mood AS ENUM ('sad', 'happy')")
        cluster.create_table("items", """id integer, word text, ratio float8, price numeric,
            at timestamptz, span interval, feeling mood, document jsonb""", "HASH (id)")
        cluster.coordinator.execute("""
            INSERT INTO items
            SELECT n, (ARRAY['pear', 'Quince', 'it''s', 'a\\b', '$1'])[n % 5 + 1],
                   0.1::float8 * (n % 4), n / 8.0, date '2024-01-02' + n,
                   (n % 3 - 1) * interval '1 day -2 hours', (enum_range(NULL::mood))[n % 2 + 1],
                   jsonb_build_array(n % 3)
            FROM generate_series(1, 40) n;
            CREATE FUNCTION doubled(n integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql
                AS 'BEGIN RETURN n * 2; END';
            CREATE TABLE limits AS SELECT 20 AS highest;
            CREATE FUNCTION highest() RETURNS integer STABLE LANGUAGE plpgsql
                AS 'BEGIN RETURN (SELECT highest FROM limits); END'""")
        yield cluster


@pytest.fixture
def db(shop):
    with shop.coordinator.session() as session:
        yield session


@pytest.mark.parametrize("text", ["it's", "a\\b", "$1", "'; SELECT 1/0; --", "\\'", "\n*/ é"])
@pytest.mark.parametrize("conforming", ["on", "off"])
def test_constants_stay_data(db, text, conforming):
    pushed(db, f"SELECT word || {quote(text)}, count(*) FILTER (WHERE word = {quote(text)}) "
               "FROM items GROUP BY 1", {"standard_conforming_strings": conforming})


def test_identifiers_stay_names(cluster):
    name = 'a"; SELECT 1/0; --\'$1'
    quoted = '"' + name.replace('"', '""') + '"'
    cluster.shards[0].execute(f"""
        CREATE SCHEMA {quoted};
        CREATE TABLE {quoted}.{quoted} AS SELECT 2 AS {quoted}, 3 AS "select", 4 AS r1""")
    db = cluster.coordinator
    attach(db, "odd", f'x integer OPTIONS (column_name {quote(name)}), "select" int, r1 int',
           f"schema_name {quote(name)}, table_name {quote(name)}")
    sql = 'SELECT "select", avg(x), sum(r1) FROM odd GROUP BY 1'
    pushed(db, sql)
    assert db.rows(sql) == [(3, 2, 4)]


def test_constants_and_parameters_ignore_output_settings(db):
    settings = {"extra_float_digits": -3, "DateStyle": "SQL, DMY", "IntervalStyle": "sql_standard"}
    values = ["0.1::float8 * 3", "'2024-02-03'::date", "make_interval(days => -1, hours => 2)"]
    template = """SELECT count(*) FILTER (WHERE ratio = {}), count(*) FILTER (WHERE at::date < {}),
                         count(*) FILTER (WHERE span = {}) FROM items"""
    pushed(db, template.format(*values), settings)
    pushed(db, template.format("$1::float8", "$2::date", "$3::interval"), settings,
           arguments=values)
    db.set(settings)
    assert db.row(template.format(*values)) == (10, 31, 13)


@pytest.mark.parametrize("key", ["7", "true", "'x'::text", "NULL::integer", "now()::date"])
def test_constant_keys_are_not_positions(db, key):
    pushed(db, f"SELECT {key}, count(*) FROM items GROUP BY 1")
    pushed(db, f"SELECT {key}, count(*) FROM items WHERE id < 0 GROUP BY 1")


def test_columns_take_their_declared_type(cluster):
    cluster.shards[0].execute("""
        CREATE TABLE loose (price numeric, code integer, whole smallint, at timestamptz);
        INSERT INTO loose VALUES (1.004, 9, 1, '2024-01-01 00:00:00.6Z'),
                                 (1.004, 10, 2, '2024-01-01 00:00:01.4Z')""")
    db = cluster.coordinator
    attach(db, "loose", 'price numeric(12,2), code text COLLATE "C", whole numeric, '
                        "at timestamptz(0)")
    sql = "SELECT sum(price), min(code), sum(whole / 2), count(*) FROM loose GROUP BY at"
    pushed(db, sql)
    assert db.text_rows(sql) == [("2.00", "10", "1.50000000000000000000", "2")]


@pytest.mark.parametrize("condition", [
    "id = 7", "word = 'w7'", "word IN ('w7', 'w8')", "code = 'w7'", "price < 0.5",
    "at > now() - interval '1 day'", "at >= current_date", "wall > now() - interval '1 day'",
    "day >= now()", "word = current_setting('TimeZone')"])
def test_shards_can_use_their_indexes(db, shop, condition):
    columns = """id integer, word text, code varchar(9), price numeric(12,2), at timestamptz,
                 wall timestamp, day date"""
    shard = shop.shards[0]
    if not shard.value("SELECT to_regclass('indexed')"):
        shard.execute(f"CREATE TABLE indexed ({columns}); SET enable_seqscan = off")
        for column in "id", "word", "code", "price", "at", "wall", "day":
            shard.execute(f"CREATE INDEX ON indexed ({column})")
        attach(db, "indexed", columns)
    (remote_sql,) = pushed(db, f"SELECT avg(id) FROM indexed WHERE {condition}").remote_sql
    shard.execute(f"DEALLOCATE ALL; PREPARE asked AS {remote_sql}")
    arguments = ", ".join(shard.column(
        """SELECT CASE WHEN type::text ~ 'date|time' THEN '''2024-01-01''' ELSE '''UTC''' END
           FROM pg_prepared_statements, unnest(parameter_types) type"""))
    assert "Index Cond" in shard.explain_text(
        f"EXECUTE asked({arguments})" if arguments else "EXECUTE asked"), remote_sql


def test_stable_values_are_the_coordinators_at_each_execution(db):
    db.execute("""SET partials.pushdown = require; SET plan_cache_mode = force_generic_plan;
                  SET app.highest = 10;
                  PREPARE q AS SELECT count(*), min(id) FILTER (WHERE word = current_setting(
                      'application_name')) FROM items
                  WHERE id <= current_setting('app.highest')::integer""")
    assert db.row("EXECUTE q") == (10, None)
    db.execute("SET app.highest = 30; SET application_name = 'pear'")
    assert db.row("EXECUTE q") == (30, 5)


@pytest.mark.parametrize("sql, argument", [
    ("SELECT sum(CASE WHEN id > 99 THEN 1 / $1::integer END) FROM items", "0"),
    ("SELECT sum(COALESCE(id, 1 / $1::integer)) FROM items", "0"),
    ("SELECT sum(1 / $1::integer) FILTER (WHERE id > 99) FROM items", "0"),
    ("SELECT sum(CASE WHEN $1::integer <> 0 THEN id * (8 / $1) END) FROM items", "0"),
    ("SELECT sum(id) FROM items WHERE $1 = '' OR price = $1::integer", "''"),
    ("SELECT sum(id) FROM items WHERE $1 = '' OR price = $1::integer", "'7'"),
    ("SELECT sum(CASE WHEN id > 9 THEN (id = ANY ($1::integer[]))::int END) FROM items", "'{11}'")])
def test_guarded_expressions_are_not_evaluated_early(db, sql, argument):
    pushed(db, sql, arguments=[argument])


@pytest.mark.parametrize("sql", [
    "SELECT sum(id) FROM items WHERE id < highest()",
    "SELECT sum(id) FROM items WHERE COALESCE(id, 0) < (SELECT highest())",
    "SELECT word || current_schema, count(*) FROM items GROUP BY 1",
    "SELECT word || current_setting('DateStyle'), count(*) FROM items GROUP BY 1",
    "SELECT word || current_date::text, count(*) FROM items GROUP BY 1",
    "SELECT (SELECT sum(id) FROM items WHERE id < doubled(n)) FROM generate_series(1, 3) n"])
def test_parameters_are_computed_under_the_sessions_settings(db, sql):
    pushed(db, sql, {"DateStyle": "German"})


@pytest.mark.parametrize("sql", [
    "SELECT sum(CASE WHEN id > 99 THEN length(current_setting('app.unset')) END) FROM items",
    "SELECT generate_series(1, 2), count(*) FROM items GROUP BY 1",
    "SELECT jsonb_array_elements(document), count(*) FROM items GROUP BY 1",
    "SELECT at::text, count(*) FROM items GROUP BY 1",
    "SELECT ratio::text, count(*) FROM items GROUP BY 1"])
def test_what_only_the_coordinator_can_compute(db, sql):
    assert_same(db, Query(sql, {"DateStyle": "German", "extra_float_digits": 0}), ON, OFF)


def test_correlated_subqueries_are_asked_again(db):
    pushed(db, """SELECT n, (SELECT avg(price + n) FROM items WHERE id % 4 = n)
                  FROM generate_series(0, 4) n""")


def test_a_subquerys_value_is_null_where_an_outer_join_finds_no_row(db):
    assert "outer join" in refused(db, """
        SELECT count(mark), sum(filled) FROM items LEFT JOIN
            (SELECT id, 1 AS mark, coalesce(price, 9) AS filled FROM items WHERE id < 5) few
            USING (id)""")


def test_a_key_with_a_subquery_may_be_repeated(db):
    key = "id < (SELECT 5)"
    pushed(db, f"SELECT {key}, GROUPING({key}), avg(id) FROM items GROUP BY ROLLUP ({key})")
    pushed(db, f"SELECT avg(id) FROM items GROUP BY {key} HAVING NOT {key} OR count(*) > 9")


def test_enums_keep_the_coordinators_order(db):
    sql = "SELECT min(feeling), max(feeling), count(*) FILTER (WHERE feeling = 'sad') FROM items"
    pushed(db, sql)
    assert db.row(sql) == ("sad", "happy", 20)
    sql = "SELECT count(*), min(id) FROM items WHERE feeling > 'sad'"
    pushed(db, sql)
    assert db.row(sql) == (20, 1)


def test_rows_can_be_counted_by_partition(db):
    pushed(db, "SELECT tableoid::regclass, count(*) FROM items GROUP BY 1")
    pushed(db, """SELECT count(DISTINCT id), count(DISTINCT word), count(DISTINCT feeling),
                         count(DISTINCT tableoid::regclass) FROM items""")


def test_a_name_of_an_object_can_be_read_as_its_number(shop, db):
    shop.create_table("typed", "id integer, kind regtype", "HASH (id)")
    db.execute("INSERT INTO typed VALUES (1, 'text'), (2, 'boolean'), (3, 'text'), (4, NULL)")
    pushed(db, "SELECT max(kind), count(DISTINCT kind::oid) FROM typed")
    pushed(db, "SELECT kind::integer, count(*) FROM typed GROUP BY 1")


@pytest.mark.parametrize("condition, reason", [
    ("id > random() - 2", "volatile"),
    ("doubled(id) > 9", "doubled() is not built in, so a shard may lack it"),
    ("at::text > '2'", "timestamp with time zone to text depends on the session"),
    ("lower(word) = 'quince'", "lower() depends on the database's default collation"),
    ("word ILIKE 'P%'", "ILIKE depends on"),
    ("word < 'm'", "operator < depends on the database's default collation"),
    ("document < '[2]'", "order of jsonb"),
    ("price ^ 2 > 3", "every version"),
    ("ctid > '(0,3)'", "system column"),
    ("hashtext(word) > 0", "hashtext() is not known to give the same result"),
    ("age(at, '2020-01-01') > '1 day'", "age()"),
    ("to_char(at, 'TMDay') = 'Monday'", "with TM in"),
    ("to_char(at, 'OF') = '+00'", "with OF in"),
    ("('2024-01-0' || id % 9 + 1)::date > at", "session's way of reading"),
    ("id > (SELECT highest FROM limits WHERE highest <> id)", "subquery")])
def test_what_may_differ_on_a_shard_is_refused(db, condition, reason):
    # A sum of intervals is not finished on the coordinator, as one of prices is.
    assert reason in refused(db, f"SELECT avg(span) FILTER (WHERE {condition}) FROM items")


@pytest.mark.parametrize("condition", [
    "lower(word) = 'quince'", "word ILIKE 'P%' OR word < 'j'", "word ~ '^\\w+$'", "price ^ 2 > 3",
    "document @? '$[*] ? (@ > 1)'", "to_tsvector('english', word) @@ 'pear'::tsquery"])
def test_conditions_that_stock_sends_are_sent(db, condition):
    pushed(db, f"SELECT count(*), avg(price) FROM items WHERE {condition}")


def test_types_of_other_extensions(cluster):
    db = cluster.coordinator
    for each in db, *cluster.shards:
        each.execute("CREATE SCHEMA more; CREATE EXTENSION hstore SCHEMA more; "
                     "CREATE EXTENSION citext SCHEMA more; SET search_path = public, more")
    cluster.create_table("mail", "id integer, name citext, tags hstore", "HASH (id)")
    db.execute("""INSERT INTO mail SELECT n, (ARRAY['Ann', 'ANN', 'bo', NULL])[n % 4 + 1],
                  hstore('a', (n % 3)::text) FROM generate_series(1, 40) n""")
    pushed(db, "SELECT count(name), count(DISTINCT name), sum(id) FROM mail GROUP BY tags")
    pushed(db, "SELECT count(*) FROM mail GROUP BY name")

    sql = "SELECT avg(id) FROM mail WHERE (tags -> 'a') || 'x' = '1x'"
    assert 'extension "hstore", which server "shard0" does not list' in refused(db, sql)
    for number in range(3):
        db.execute(f"ALTER SERVER shard{number} OPTIONS (extensions 'citext, HSTORE')")
    assert "OPERATOR(more.->)" in pushed(db, sql).remote_sql[0]
    assert "collation" in refused(db, "SELECT corr(id, id) FILTER (WHERE name = 'ann') FROM mail")
    pushed(db, "SELECT avg(id) FILTER (WHERE name = 'ann'), sum(length(tags::text)) FROM mail")
    pushed(db, "SELECT avg(id) FROM mail WHERE name = 'ann'")


@pytest.fixture
def icu_cluster(cluster):
    require_icu(cluster.coordinator)
    for each in cluster.coordinator, *cluster.shards:
        each.execute("""
            CREATE COLLATION english (provider = icu, locale = 'en');
            CREATE COLLATION caseless
                (provider = icu, locale = 'en-u-ks-level2', deterministic = false)""")
    return cluster


def fruit(cluster, declared, remote):
    cluster.shards[0].execute(f"""CREATE TABLE fruit (name text COLLATE {remote});
                                  INSERT INTO fruit VALUES ('pear'), ('Quince'), ('pEAR')""")
    attach(cluster.coordinator, "fruit", f"name text COLLATE {declared}")
    cluster.coordinator.execute("SET partials.pushdown = require")
    return cluster.coordinator


@pytest.mark.parametrize("declared, remote, lowest, distinct", [
    ('"C"', "english", "Quince", 3), ("english", '"C"', "pear", 3),
    ('"C"', "caseless", "Quince", 3)])
def test_the_declared_collation_decides(icu_cluster, declared, remote, lowest, distinct):
    db = fruit(icu_cluster, declared, remote)
    assert db.value("SELECT min(name) FROM fruit") == lowest
    assert db.value("SELECT count(DISTINCT name) FROM fruit") == distinct
    assert len(db.rows("SELECT count(*) FROM fruit GROUP BY name")) == distinct
    assert db.value("SELECT count(*) FILTER (WHERE name = 'pear') FROM fruit") == 1
    pushed(db, "SELECT count(*) FROM fruit WHERE name = 'pear'")
    assert db.value("SELECT percentile_disc(0) WITHIN GROUP (ORDER BY name) FROM fruit") == lowest


def test_where_compares_as_in_stock(icu_cluster):
    db = fruit(icu_cluster, "english", '"C"')
    pushed(db, "SELECT count(*) FROM fruit WHERE name < 'R'")


def test_a_nondeterministic_collation_merges_the_shards_groups(icu_cluster):
    db = fruit(icu_cluster, "caseless", '"C"')
    assert db.column("SELECT count(*) FROM fruit GROUP BY name ORDER BY 1") == [1, 2]
    assert db.value("SELECT count(DISTINCT name) FROM fruit") == 2
    assert db.value("SELECT lower(mode() WITHIN GROUP (ORDER BY name)) FROM fruit") == "pear"
    db.execute("RESET partials.pushdown")
    assert "caseless" in refused(db, "SELECT count(*) FROM fruit WHERE coalesce(name, '') = 'PEAR'")
