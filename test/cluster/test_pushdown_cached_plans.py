"""A prepared statement follows every change to the names and settings that its shard SQL uses."""
import pytest

from harness.fixtures import fresh_cluster
from pushing import OFF, attach

COLUMNS = """id integer, feeling mood, feelings mood[], temper temper, level kit.level,
             tags kit.hstore, at timestamptz, word text, cash money"""


@pytest.fixture
def shop():
    with fresh_cluster(1) as cluster:
        for db in cluster.coordinator, *cluster.shards:
            db.execute("""
                CREATE TYPE mood AS ENUM ('old', 'calm');
                CREATE DOMAIN temper AS mood;
                CREATE DOMAIN small AS integer;
                CREATE SCHEMA kit; CREATE SCHEMA attic;
                CREATE EXTENSION hstore SCHEMA kit;
                CREATE TYPE kit.level AS ENUM ('low', 'high');
                CREATE TYPE kit.levels AS RANGE (subtype = kit.level);
                CREATE FUNCTION kit.doubled(n integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql
                    AS 'BEGIN RETURN n * 2; END';
                CREATE TEXT SEARCH CONFIGURATION kit.plain (COPY = simple);
                ALTER EXTENSION hstore ADD TYPE kit.level;
                ALTER EXTENSION hstore ADD TYPE kit.levels;
                ALTER EXTENSION hstore ADD FUNCTION kit.doubled;
                ALTER EXTENSION hstore ADD TEXT SEARCH CONFIGURATION kit.plain""")
        cluster.shards[0].execute(f"""
            CREATE TABLE items ({COLUMNS}, other integer);
            INSERT INTO items
            SELECT n, m, ARRAY[m], m, (enum_range(NULL::kit.level))[n % 2 + 1],
                   kit.hstore('a', (n % 2)::text),
                   timestamptz '2012-06-01 12:00Z' + n * interval '1h', 'a\\' || n % 2, n, -n
            FROM generate_series(1, 9) n, LATERAL (SELECT (enum_range(NULL::mood))[n % 2 + 1]) e(m);
            CREATE TABLE attic.items AS SELECT * FROM items WHERE id < 5;
            CREATE TABLE few AS SELECT * FROM items WHERE id < 3""")
        attach(cluster.coordinator, "items", COLUMNS)
        cluster.coordinator.execute("ALTER SERVER shard0 OPTIONS (ADD extensions 'hstore')")
        yield cluster


class Prepared:
    """Queries with generic plans. They read views, which keep their meaning across a rename."""

    def __init__(self, db, queries):
        self.db = db
        self.names = {f"q{n}": query for n, query in enumerate(queries)}
        db.execute("SET plan_cache_mode = force_generic_plan")
        for name, query in self.names.items():
            db.execute(f"CREATE VIEW {name} AS {query}; PREPARE {name} AS TABLE {name}")
        self.check()

    def check(self, pushed=True):
        # Stock's answers come from a session of their own, so as to disturb no cached plan.
        with self.db.session() as stock:
            stock.set(OFF | {name: self.db.value(f"SHOW {name}") for name in (
                "TimeZone", "timezone_abbreviations", "lc_monetary")})
            for name, query in self.names.items():
                assert self.db.rows(f"EXECUTE {name}") == stock.rows(f"TABLE {name}"), query
                assert bool(self.db.explain(f"EXECUTE {name}").nodes("Partials")) == pushed, query


def where(*conditions):
    return [f"SELECT count(*), sum(id) FROM items WHERE {each}" for each in conditions]


def everywhere(cluster, sql):
    for db in cluster.coordinator, *cluster.shards:
        db.execute(sql)


def test_enum_labels(shop):
    prepared = Prepared(shop.coordinator, [
        *where("feeling = 'old'", "feeling <> 'old'", "feeling IN ('old', 'calm')",
               "temper::mood = 'old'", "feeling = 'old'::temper::mood",
               "feeling = ANY (CASE WHEN id > 4 THEN '{old}'::mood[] ELSE feelings END)",
               "CASE feeling WHEN 'old' THEN id > 2 END", "feeling::text = 'old'::mood::text",
               "level = 'low'", "level < 'high'", "level <@ '[low,low]'::kit.levels",
               "level = 'low' AND lower(word) > '' OR id = 1"),
        "SELECT count(*) FILTER (WHERE feeling = 'old') FROM items",
        """SELECT CASE WHEN id > 3 THEN 'old' ELSE feeling END, count(*) FROM items
           GROUP BY 1 ORDER BY 1"""])
    everywhere(shop, """ALTER TYPE mood RENAME VALUE 'old' TO 'new';
                        ALTER TYPE kit.level RENAME VALUE 'low' TO 'least'""")
    prepared.check()
    assert shop.coordinator.row("EXECUTE q0") == (4, 20)


@pytest.mark.parametrize("direct", ["off", "on"])
def test_an_extensions_names(shop, direct):
    shop.coordinator.set({"partials.direct_reads": direct, "search_path": "public, kit"})
    prepared = Prepared(shop.coordinator, [
        *where("kit.doubled(id) > 9", "tags OPERATOR(kit.->) 'a' = '1'", "level = 'low'",
               "level = ANY ('{low}')", "to_tsvector('kit.plain', word) @@ '1'::tsquery"),
        "SELECT sum(kit.doubled(id)) FROM items"])
    for change in ["ALTER FUNCTION kit.doubled RENAME TO twice",
                   "ALTER FUNCTION kit.twice SET SCHEMA attic",
                   "ALTER TYPE kit.level RENAME TO grade",
                   "ALTER TYPE kit.grade SET SCHEMA attic",
                   "ALTER TYPE kit.hstore RENAME TO pairs",
                   "ALTER OPERATOR kit.-> (kit.pairs, text) SET SCHEMA attic",
                   "ALTER TEXT SEARCH CONFIGURATION kit.plain RENAME TO bare",
                   "ALTER SCHEMA kit RENAME TO chest"]:
        everywhere(shop, change)
        prepared.check()


@pytest.mark.parametrize("change", [
    "ALTER FUNCTION kit.doubled STABLE", "ALTER SERVER shard0 OPTIONS (DROP extensions)"])
def test_a_function_that_may_no_longer_be_sent(shop, change):
    prepared = Prepared(shop.coordinator, where("kit.doubled(id) > 9"))
    shop.coordinator.execute(change)
    prepared.check(pushed=False)


def test_remote_names(shop):
    db = shop.coordinator
    prepared = Prepared(db, [
        *where("word <> ''"), "SELECT sum(id) FROM (TABLE items UNION ALL TABLE items_0) twice"])
    for change in ["OPTIONS (SET table_name 'few')",
                   "OPTIONS (SET table_name 'items', ADD schema_name 'attic')",
                   "ALTER id OPTIONS (column_name 'other')"]:
        db.execute(f"ALTER FOREIGN TABLE items_0 {change}")
        prepared.check()
    assert db.row("EXECUTE q0") == (4, -10)

    db.execute("ALTER FOREIGN TABLE items_0 OPTIONS (DROP table_name, DROP schema_name)")
    shop.shards[0].execute("ALTER TABLE items RENAME TO items_0")
    prepared.check()
    for change in "items_0 RENAME TO goods", "goods SET SCHEMA attic":
        everywhere(shop, f"ALTER TABLE {change}")
        prepared.check()
    db.execute("ALTER TABLE items RENAME word TO term")
    shop.shards[0].execute("ALTER TABLE attic.goods RENAME word TO term")
    prepared.check()


def test_a_domain_that_gains_a_constraint(shop):
    db = shop.coordinator
    Prepared(db, ["SELECT sum(id::small) FROM items", *where("id::small > 1")])
    db.execute("ALTER DOMAIN small ADD CHECK (VALUE < 5)")
    for name in "q0", "q1":
        assert db.error(f"EXECUTE {name}").sqlstate == "23514"


def test_zones_and_their_abbreviations(shop):
    db = shop.coordinator
    prepared = Prepared(db, [
        "SELECT min(at AT TIME ZONE 'IST'), max(at AT TIME ZONE 'EST') FROM items",
        "SELECT min(date_trunc('day', at, 'IST')), max(at::timestamp) FROM items"])
    for name, value in [("timezone_abbreviations", "India"), ("TimeZone", "Asia/Tokyo"),
                        ("timezone_abbreviations", "Australia")]:
        db.set({name: value})
        prepared.check()


def test_an_abbreviation_that_may_no_longer_be_sent(shop):
    db = shop.coordinator
    db.execute("SET TimeZone = UTC; PREPARE bystander AS SELECT timestamptz '2024-01-01 00:00'")
    midnight = db.value("EXECUTE bystander")
    prepared = Prepared(db, where("at AT TIME ZONE 'MSK' > now()::timestamp"))
    with db.settings({"TimeZone": "Asia/Tokyo", "timezone_abbreviations": "India"}):
        prepared.check(pushed=False)
        assert db.value("EXECUTE bystander") == midnight
    prepared.check()


def test_settings_that_spell_constants(shop):
    db = shop.coordinator
    prepared = Prepared(db, where("word = 'a\\1'", "at > '2012-06-01 15:00Z'", "cash > 4::money",
                                  "cash > '4.50'", "cash = ANY ('{1,2}')"))
    db.set({"standard_conforming_strings": "off", "DateStyle": "German", "array_nulls": "off"})
    prepared.check()
    # Money is spelled at each execution, under the lc_monetary of that moment.
    for name in "q3", "q4":
        (remote_sql,) = db.explain(f"EXECUTE {name}").remote_sql
        assert "$1::money" in remote_sql
